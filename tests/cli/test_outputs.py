"""What the commands do to the files around them."""

import os
import stat
import threading
from pathlib import Path

import pytest

from tests.cli.rows import responses_in, write_rows
from tests.cli.stand_in import stand_in_server
from tests.live import pinose_process

pytestmark = pytest.mark.usefixtures("usual_umask")
WRITERS = [("score", "-o"), ("eval", "--report")]


@pytest.fixture
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("command", "flag"), WRITERS)
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_an_output_never_replaces_an_input(pinose, claims, command, flag, link):
    before, output = claims.read_bytes(), claims
    if link:
        link(output := claims.with_name("other.jsonl"), claims)
    code, _, error = pinose(command, claims, flag, output, "--probe", "absent")
    assert code == 1 and "would replace" in error
    assert claims.read_bytes() == before


@pytest.mark.parametrize("flag", ["--corpus", "--baseline-training", "--probe"])
def test_a_report_replaces_no_file_that_a_flag_names(pinose, claims, flag):
    other = write_rows(claims.with_name("other.jsonl"), [{"response": "Mine."}])
    assert "would replace" in pinose("eval", claims, flag, other, "--report", other)[2]


@pytest.mark.parametrize(("command", "flag"), WRITERS)
def test_a_folder_that_cannot_be_written_is_found_before_a_model_loads(pinose, claims, command, flag):
    (folder := claims.parent / "closed").mkdir(0o555)
    if os.access(folder, os.W_OK):  # Modes do not hold for root.
        folder = Path("/proc")
    code, _, error = pinose(command, claims, flag, folder / "out.xlsx", "--probe", "absent")
    assert code == 1 and "takes no new file" in error


@pytest.mark.parametrize(
    ("source", "earlier", "expected"),
    [
        (0o644, None, 0o644),
        (0o444, None, 0o644),
        (0o600, None, 0o600),
        (0o640, None, 0o640),
        (0o644, 0o600, 0o600),
        (0o644, 0o664, 0o664),
        (0o600, 0o644, 0o600),
    ],
)
def test_an_output_keeps_its_mode_and_is_no_more_open_than_its_input(pinose, claims, source, earlier, expected):
    claims.chmod(source)
    output = claims.with_name("out.xlsx")
    if earlier:
        output.touch()
        output.chmod(earlier)
    with stand_in_server() as (url, _):
        assert pinose("score", claims, "--url", url, "-o", output)[0] == 0
    assert mode_of(output) == expected


def test_unfinished_rows_are_as_private_as_finished_ones(pinose, claims):
    (output := claims.with_name("out.csv")).touch(0o600)
    modes = []

    def look_and_fail(handler):
        modes.extend(mode_of(path) for path in claims.parent.iterdir() if path != claims)
        handler.reply(500)

    with stand_in_server(on_second_batch=look_and_fail) as (url, _):
        pinose("score", claims, "--url", url, "-o", output)
    assert set(modes) == {0o600, 0o700}
    assert mode_of(claims.with_name("out.partial-1.csv")) == 0o600


def test_two_runs_with_one_output_leave_one_whole_result(pinose, claims):
    output = claims.with_name("out.jsonl")
    others = write_rows(claims.with_name("others.jsonl"), [{"response": "Other."}] * 500)
    is_halfway, may_go_on = threading.Event(), threading.Event()

    def pause(_):
        is_halfway.set()
        may_go_on.wait(120)

    with (
        stand_in_server(before_second_batch=pause) as (url, _),
        pinose_process("score", claims, "--url", url, "-o", output) as slower,
    ):
        assert is_halfway.wait(120)
        assert pinose("score", others, "--url", url, "-o", output)[0] == 0
        assert responses_in(output) == ["Other."] * 500
        may_go_on.set()
        assert slower.wait(120) == 0
    assert responses_in(output) == [f"Claim {number}." for number in range(65)]
    assert len(list(claims.parent.iterdir())) == 3

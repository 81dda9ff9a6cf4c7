from pathlib import Path

import pytest

from pinose.core.errors import InputError
from pinose.core.feedback import feedback_path
from pinose.offline.review.answer import marks_of
from pinose.offline.review.log import AuditLog
from pinose.offline.review.order import most_informative_first
from pinose.offline.review.session import Session
from pinose.offline.tables import open_table
from tests.offline.review.logs import label, read_log, row, saved_labels, write_log

RELEASED_LOG = Path(__file__).parents[2] / "released" / "data" / "e74f06f" / "audit.jsonl"


def verdicts(path, **options):
    _, answers = read_log(path, **options)
    return [marks_of(answer, entry.labels).is_right for entry, answer in answers.items()]


def session_of(path, **options):
    with open_table(path, ()) as table:
        return Session(AuditLog(table, **options))


def test_a_label_counts_only_for_its_own_policy_and_choice(tmp_path, capsys):
    rows = [row("a", policy="search"), row("a", policy="support"), row("a", policy="support", choice=1)]
    path = write_log(tmp_path, rows, [label("a", False, policy="support", choice=1), label("a", True, policy="other")])
    assert verdicts(path) == [None, None, False]
    assert "1 labels are for answers that are not in this log" in capsys.readouterr().err
    assert verdicts(path, policy="search") == [None]
    with pytest.raises(InputError, match="rows of: search, support"):
        read_log(path, policy="serch")


def test_a_label_goes_to_the_attempt_that_its_caller_saw(tmp_path):
    actions = {"repaired": "repair", "blocked": "block"}
    rows = [row(name, attempt=attempt, action=action) for name, action in actions.items() for attempt in (0, 1)]
    labels = [label("repaired", True), label("blocked", False), label("repaired", False, attempt=0)]
    assert verdicts(write_log(tmp_path, rows, labels)) == [False, True, False, None]


def test_an_id_that_was_used_twice_means_the_latest_row_before_the_label(tmp_path):
    rows = [row("a", time=f"2026-01-01T{hour}:00:00.000+00:00") for hour in (10, 11, 13)]
    path = write_log(tmp_path, rows, [label("a", True)])
    assert verdicts(path) == [None, True, None]
    session = session_of(path)
    assert len(session) == 1
    session.label(0, False, None)
    assert verdicts(path) == [None, True, False]


@pytest.mark.parametrize(
    ("given", "is_right", "sentences"),
    [
        ([(None, False), (None, True)], True, {}),
        ([(None, True), (1, False)], False, {1: False}),
        ([(1, False), (None, True)], True, {}),
        ([(1, False), (1, True)], None, {1: True}),
        ([("is dry", False)], False, {1: False}),
        ([("cold. Bergen", False)], False, {}),
        ([("cold. Bergen", True)], None, {0: True, 1: True}),
        ([("Not in it.", False)], False, {}),
        ([(7, True)], None, {}),
    ],
)
def test_later_labels_replace_earlier_ones(tmp_path, given, is_right, sentences):
    path = write_log(tmp_path, [row("a")], [label("a", value, sentence=sentence) for sentence, value in given])
    ((entry, answer),) = read_log(path)[1].items()
    marks = marks_of(answer, entry.labels)
    assert (marks.is_right, marks.sentences) == (is_right, sentences)


def test_a_later_thumb_does_not_undo_a_review(tmp_path):
    labels = [label("a", False, sentence=1, source="review"), label("a", True)]
    labels += [label("b", True, source="review"), label("b", False)]
    assert verdicts(write_log(tmp_path, [row("a"), row("b")], labels)) == [False, True]


def test_files_that_an_editor_saved_or_a_server_is_writing_lose_no_whole_row(tmp_path, capsys):
    path = write_log(tmp_path, [row("a"), row("b"), row("c")], [label("a", True, source="review")])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n") + b'{"time": "20')
    feedback_path(path).write_text(feedback_path(path).read_text().strip())
    session = session_of(path)
    session.check_writable()
    session.label(0, False, None)
    assert "1 rows cannot be read" in capsys.readouterr().err
    assert (len(saved_labels(path)), verdicts(path)) == (2, [True, False, None])


def test_disputed_answers_lead_then_those_near_the_threshold_with_random_ones_between(tmp_path):
    rows = [row(f"n{score}", score / 100) for score in range(100)]
    unscored = row("unscored", detection={"status": "unscored", "factuality": None, "flagged": None})
    labels = [label("n99", False), label("n1", False), label("n51", True, source="review")]
    log, answers = read_log(write_log(tmp_path, [*rows, unscored], labels))
    order = [answers[entry].request_id for entry in most_informative_first(log.entries)]
    assert (order[:3], order[-1]) == (["n99", "n50", "n49"], "n1")
    assert sorted(order) == sorted(f"n{score}" for score in range(100) if score != 51)
    distances = [abs(int(name[1:]) - 50) for name in order[1:61]]
    assert sum(distance <= 20 for distance in distances) >= 38 and sum(distance > 35 for distance in distances) >= 3


def test_an_earlier_release_s_log_is_shown_with_its_evidence(tmp_path):
    session = session_of(RELEASED_LOG, feedback=tmp_path / "labels.jsonl")
    views = [session.view(number) for number in range(len(session))]
    assert len(views) >= 2 and all(view["passages"] and view["sentences"] for view in views)

    old = row("a", question=None, messages=[{"role": "system", "content": "It rains. Oslo is cold."}])
    old["detection"]["sentences"][0]["evidence"] = {"source": "messages", "index": 0, "start": 10, "end": 23}
    assert session_of(write_log(tmp_path, [old])).view(0)["sentences"][0].evidence.text == "Oslo is cold."


def test_the_command_says_what_is_wrong_with_its_files(pinose, tmp_path):
    (other := tmp_path / "rows.csv").write_text("response,label\nOslo is cold.,true\n")
    assert "is not an audit log" in pinose("review", other)[2]
    path = write_log(tmp_path, [row("a")], [label("a", True, source="review")])
    assert "names the audit log itself" in pinose("review", path, "--feedback", path)[2]
    assert "No such file" in pinose("review", path, "--feedback", tmp_path / "absent" / "labels.jsonl")[2]
    code, out, _ = pinose("review", path)
    assert code == 0 and "No answer waits" in out and "1 answers are labelled right" in out

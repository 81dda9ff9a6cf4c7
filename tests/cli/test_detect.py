import json
from importlib.metadata import version

import pytest

from tests.cli.stand_in import stand_in_server


@pytest.fixture
def detect(pinose):
    """Runs `pinose detect` against the stand-in, and gives its output and the request that it sent."""

    def run(*flags):
        with stand_in_server() as (url, received):
            code, out, error = pinose("detect", "--url", url, *flags)
        assert code == 0, error
        return out, received[0]

    return run


def test_each_sentence_shows_its_verdict_or_why_it_has_none(detect):
    out, _ = detect("--response", "Hello there. Right so. Unsure now. Wrong\nagain.", "--sentences")
    assert out.splitlines() == [
        "   - skipped      Hello there. (greeting)",
        "0.90 likely true  Right so.",
        "0.60 uncertain    Unsure now.",
        "0.10 likely false Wrong again.",
        "Flagged: likely false (factuality 0.10, threshold 0.50).",
    ]


def test_a_flagged_sentence_shows_the_words_at_fault_the_reason_and_the_evidence(detect):
    out, _ = detect("--response", "Wrong sum.", "--context", "Two\x1b[2J pairs.")
    assert [line.strip() for line in out.splitlines()[1:4]] == [
        'At fault: "Wrong"',
        "Reason: 2 + 2 is 4, not 5",
        "Checked against document 1: Two [2J pairs.",
    ]
    out, _ = detect("--response", "Right so. Wrong sum.")
    assert "Right so" not in out and "Wrong sum" in out and out.count("2 + 2 is 4") == 1


def test_an_uncertain_answer_does_not_read_as_true(detect):
    out, _ = detect("--response", "Unsure.")
    assert "uncertain" in out and "true" not in out
    assert detect("--response", "Hello.")[0] == "Skipped: nothing to check (greeting).\n"


def test_documents_come_from_flags_and_files_and_their_evidence_is_shown(detect, tmp_path):
    note = tmp_path / "note.txt"
    note.write_bytes("The café closes\r\nat six.\r\n".encode("utf-16"))
    flags = ["--response", "Wrong.", "--context", "a", "--context", "b", "--context-file", note]
    out, sent = detect(*flags, "--grounding", "strict")
    assert (sent["context"], sent["grounding"]) == (["a", "b", "The café closes\nat six."], "strict")
    assert "Checked against document 3: The café closes at six." in out
    assert out.count("contradicted by the documents") == 2
    reply = json.loads(detect(*flags, "--json")[0])
    assert (reply["support"], reply["sentences"]) == ("contradicted", None)


@pytest.mark.parametrize(("data", "cause"), [(None, "No such file"), (b"%PDF-1.7", "not a text file"), (b"", "empty")])
def test_an_unusable_document_is_refused_before_a_model_loads(pinose, tmp_path, data, cause):
    path = tmp_path / "note"
    if data is not None:
        path.write_bytes(data)
    code, _, error = pinose("detect", "--response", "a", "--context-file", path, "--probe", "absent")
    assert code == 1 and cause in error


def test_the_version_and_short_help(pinose):
    assert pinose("--version")[:2] == (0, f"pinose {version('pinose')}\n")
    assert "likely to be false" in pinose("-h")[1]
    assert "--context-file" in pinose("detect", "-h")[1]

import html
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from pinose.offline.comparison.report import paired_interval
from tests.cli.rows import write_rows
from tests.cli.stand_in import stand_in_server
from tests.live import serving, url_of

MARKUP = "<img src=x onerror=alert(1)> [a](http://example/) ![b](c) **d** `e` | # f &amp; ]]> \\<i> ~~g~~"


@pytest.fixture(scope="module")
def server():
    with stand_in_server() as running:
        yield running


@pytest.fixture
def compare(pinose, server, tmp_path):
    def run(old, new, *flags):
        files = write_rows(tmp_path / "old.jsonl", old), write_rows(tmp_path / "new.jsonl", new)
        return pinose("compare", *files, "--url", server[0], *flags)

    return run


def by_id(**responses):
    return [{"id": name, "question": "Well?", "response": text} for name, text in responses.items()]


def sections(out):
    """Each heading, with the names under it."""
    return {block.split(" (")[0]: re.findall(r"^- (.*)", block, re.MULTILINE) for block in out.split("\n\n")[:-1]}


def test_every_kind_of_change_is_named(compare):
    old = by_id(same="Right.", worse="Right.", better="Wrong.", bad="Wrong.", quiet="Wrong.", broken="Right.")
    new = by_id(broken=["a"], quiet="Hello.", bad="Wrong too.", better="Unsure.", worse="Wrong.", same="Right.")
    old += by_id(woken="Hello.", never=["a"], gone="Wrong.")
    new += by_id(woken="Wrong.", never=["a"], added="Right.", sneaked="Wrong.")
    code, out, _ = compare(old, new)
    assert code == 3
    assert sections(out) == {
        "New flags": ["id worse", "id woken", "id sneaked"],
        "No longer checked": ["id broken", "id quiet"],
        "Mended flags": ["id better"],
        "Still flagged": ["id bad"],
        "Could not be scored": ["id never"],
        "Without a partner": ["id added", "id sneaked", "id gone"],
    }
    assert "checked in both files: 4. Flagged: 2 before, 2 now" in out and "may be noise" in out
    assert [compare(old, new, "--max-new-flags", most)[0] for most in (2, 3)] == [3, 0]


def test_a_new_flag_stands_beside_its_evidence(compare):
    row = {"question": "How many?", "context": "Two pairs."}
    out = compare([row | {"response": "Right."}], [row | {"response": "Right so. Wrong sum."}])[1]
    assert out.splitlines()[1:7] == [
        "- How many?",
        "    Old, line 1, likely true: Right.",
        "    New, line 1, contradicted by the documents (0.10): Wrong sum.",
        '    At fault: "Wrong"',
        "    Reason: 2 + 2 is 4, not 5",
        "    Checked against document 1: Two pairs.",
    ]


def test_with_sentences_those_that_are_not_flagged_are_shown_too(compare):
    out = compare(by_id(a="Hello. Right."), by_id(a="Unsure. Wrong."), "--sentences")[1]
    assert out.splitlines()[3:7] == [
        "    Old, line 1, skipped as greeting: Hello.",
        "    Old, line 1, likely true (0.90): Right.",
        "    New, line 1, uncertain (0.60): Unsure.",
        "    New, line 1, likely false (0.10): Wrong.",
    ]


def test_a_file_against_itself_passes_and_is_scored_once(compare, server):
    rows = [{"question": "Again?", "response": text} for text in ("Wrong.", "Right.", "Hello.", ["a"])]
    server[1].clear()
    code, out, _ = compare(rows, rows)
    assert (code, len(server[1])) == (0, 3) and "Without a partner" not in sections(out)


def test_chats_are_paired_by_what_the_user_said_where_their_ids_differ(compare):
    def chat(run, question, answer):
        turns = {"system": f"Prompt {run}.", "user": question, "assistant": answer}
        return {"id": run + question, "messages": [{"role": role, "content": text} for role, text in turns.items()]}

    old = [chat("1", "Who?", "Wrong."), chat("1", "Why?", "Right.")]
    code, out, error = compare(old, [chat("2", "Why?", "Right."), chat("2", "Who?", "Right.")])
    assert (code, sections(out)) == (0, {"Mended flags": ["id 2Who?"]}) and "paired by question" in error


def test_files_of_two_formats_pair_a_number_with_its_text(pinose, server, tmp_path):
    (old := tmp_path / "old.csv").write_text("ID;Answer\n7;Right.\n")
    new = write_rows(tmp_path / "new.jsonl", [{"id": 7, "response": "Wrong."}])
    assert sections(pinose("compare", old, new, "--url", server[0])[1]) == {"New flags": ["id 7"]}


def test_statements_are_paired_by_their_own_text(compare):
    code, out, _ = compare(["Wrong once.", "Right."], ["Wrong twice.", "Wrong once."])
    assert code == 3 and (sections(out)["New flags"], sections(out)["Still flagged"]) == (["line 1"], ["line 2"])


def test_many_changes_one_way_are_more_than_noise(compare):
    right, wrong = (by_id(**dict.fromkeys("abcdefghij", text)) for text in ("Right.", "Wrong."))
    assert "worse than noise" in compare(right, wrong)[1] and "better than noise" in compare(wrong, right)[1]


def test_the_interval_is_near_walds_for_many_pairs_and_never_empty():
    assert paired_interval(150, 86, 1600) == pytest.approx((0.0213, 0.0587), abs=2e-4)
    assert paired_interval(0, 0, 98) == pytest.approx((-0.0196, 0.0196))


@pytest.mark.parametrize("suffix", [".md", ".html", ".xml"])
def test_users_text_stays_text_in_a_report(compare, tmp_path, suffix):
    row = {"id": MARKUP, "question": f"{MARKUP}\n# Heading\x1b", "context": MARKUP}
    report = tmp_path / f"report{suffix}"
    code, out, _ = compare([row | {"response": "Right."}], [row | {"response": f"Wrong {MARKUP}."}], "--report", report)
    text = report.read_text()
    assert code == 3 and "\x1b" not in out + text
    if suffix == ".xml":
        suite = ElementTree.fromstring(text)
        assert suite.get("failures") == "1" and suite.find("testcase/failure").text.count(MARKUP) == 3
        return
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text) if suffix == ".md" else text
    body = page.split("</style>")[-1]
    assert set(re.findall(r"<(\w+)", body)) == {"h1", "h2", "h3", "p", "strong", "ul", "li"}
    assert html.unescape(body).count(MARKUP) == 4


def test_junit_fails_only_when_the_command_does(compare, tmp_path):
    report = tmp_path / "report.xml"
    compare(by_id(a="Right.", b="Right."), by_id(a="Wrong."), "--max-new-flags", 1, "--report", report)
    suite = ElementTree.parse(report).getroot()
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["2", "0", "1"]


@pytest.mark.parametrize(
    ("new", "report", "cause"),
    [
        ('[{"id": "a",', "r.md", "new.md: line 1: the JSON is broken"),
        (
            '{"id": "a", "response": "Right."}\n{"id": "b", "res',
            "r.md",
            "line 2: the line is not JSON: Unterminated string.",
        ),
        ('{"id": "z", "question": "Else?", "response": "Right."}', "r.md", "share no id and no question"),
        ('{"id": "a", "response": "Right."}', "r.pdf", "must end in"),
        ('{"id": "a", "response": "Right."}', "new.md", "would replace"),
    ],
)
def test_what_cannot_be_compared_gets_one_line_before_a_model_loads(pinose, tmp_path, new, report, cause):
    (path := tmp_path / "new.md").write_text(new)
    old = write_rows(tmp_path / "old.jsonl", by_id(a="Right."))
    code, out, error = pinose("compare", old, path, "--report", tmp_path / report, "--probe", "absent")
    assert (code, out) == (1, "") and cause in error and "\n" not in error


def test_a_file_of_nothing_but_errors_does_not_pass(compare):
    code, _, error = compare(by_id(a="Right."), by_id(a=["a list"]))
    assert code == 1 and "new.jsonl could be scored" in error


def test_a_real_model_finds_a_planted_error_here_and_on_a_server(pinose, engine, detector, tmp_path):
    row = {"question": "When does the library close?", "context": "The library closes at six. It has a map room."}
    right, wrong = "The library closes at six.", "The library never closes, and it has a swimming pool."
    high, low = (detector.detect(**row, response=text).factuality for text in (right, wrong))
    assert high - low > 0.2
    old, new = (
        write_rows(tmp_path / f"{n}.jsonl", [row | {"response": text}]) for n, text in enumerate((right, wrong))
    )
    between = ["--threshold", (high + low) / 2]
    code, out, _ = pinose("compare", old, new, *between, "--probe", "smollm2-135m", "--device", "cpu")
    assert (code, sections(out)) == (3, {"New flags": [row["question"]]}) and wrong in out
    with serving(engine) as http:
        codes = [pinose("compare", first, new, *between, "--url", url_of(http))[0] for first in (old, new)]
    assert codes == [3, 0]

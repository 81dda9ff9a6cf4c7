"""What the model reads of tools' results, JSON and tables."""

import json

import pytest

from pinose.core.request import DetectRequest, parse
from pinose.models.engine.sources import Sources
from pinose.models.text.documents.document import Document
from pinose.models.text.documents.finding import documents_in

ARGUMENTS, RESULT = {"town": "Málaga", "days": 2}, {"rain": False}
CALL = 'forecast({"town": "Málaga", "days": 2}) returned:\n'
ANSWER = {"role": "assistant", "content": "It stays dry."}


def sources_in(*messages):
    request = parse(DetectRequest, {"messages": [{"role": "user", "content": "Will it rain?"}, *messages]})
    assert parse(DetectRequest, request.model_dump_json().encode()).messages == request.messages
    assert not any(message.has_other_media for message in request.messages)
    return Sources(tuple(documents_in(request)))


def shown(*messages):
    return [excerpt.shown for excerpt in sources_in(*messages).whole]


def openai(content, arguments=ARGUMENTS):
    function = {"name": "forecast", "arguments": json.dumps(arguments, separators=(",", ":"))}
    call = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]}
    return call, {"role": "tool", "tool_call_id": "a", "content": content}, ANSWER


def anthropic(**result):
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "forecast", "input": ARGUMENTS}]}
    return call, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", **result}]}, ANSWER


def vercel_model(**output):
    names = {"toolCallId": "a", "toolName": "forecast"}
    call = {"role": "assistant", "content": [{"type": "tool-call", **names, "input": ARGUMENTS}]}
    return call, {"role": "tool", "content": [{"type": "tool-result", **names, "output": output}]}, ANSWER


def vercel_ui(**fields):
    part = {"type": "tool-forecast", "toolCallId": "a", "input": ARGUMENTS, **fields}
    return [{"id": "m", "role": "assistant", "parts": [part, {"type": "text", "text": "It stays dry."}]}]


@pytest.mark.parametrize(
    "messages",
    [
        openai(json.dumps(RESULT)),
        openai([{"type": "text", "text": json.dumps(RESULT)}]),
        anthropic(content=json.dumps(RESULT)),
        anthropic(content=[{"type": "text", "text": json.dumps(RESULT)}]),
        vercel_model(type="json", value=RESULT),
        vercel_model(type="content", value=[{"type": "text", "text": json.dumps(RESULT)}]),
        vercel_ui(state="output-available", output=RESULT),
        vercel_ui(type="dynamic-tool", toolName="forecast", state="output-available", output=RESULT),
        [
            {"role": "assistant", "function_call": {"name": "forecast", "arguments": json.dumps(ARGUMENTS)}},
            {"role": "function", "name": "forecast", "content": json.dumps(RESULT)},
        ],
    ],
)
def test_every_shape_of_a_tools_result_is_shown_alike(messages):
    assert shown(*messages) == [CALL + '{"rain": false}']


@pytest.mark.parametrize(
    ("messages", "body"),
    [
        (openai("[]"), "[]"),
        (openai("[(7,)]"), "[(7,)]"),
        (openai(" "), "(nothing)"),
        (openai(None), "(nothing)"),
        (anthropic(), "(nothing)"),
        (anthropic(content=[]), "(nothing)"),
        (vercel_ui(state="output-available", output=[]), "[]"),
        (vercel_ui(state="output-available", output=0), "0"),
        (anthropic(content="No such town", is_error=True), "Error: No such town"),
        (vercel_model(type="error-text", value="Error 502"), "Error 502"),
        (vercel_ui(state="output-error", errorText="No such town"), "Error: No such town"),
        (vercel_ui(state="output-denied"), "Error"),
    ],
)
def test_an_empty_bare_or_failed_result_is_a_document(messages, body):
    sources = sources_in(*messages)
    assert [excerpt.shown for excerpt in sources.whole] == [CALL + body]
    assert sources.may_settle("Done!", "")
    assert sources.evidence("Done!", "", sources.whole).id == "a"


def test_results_find_their_own_calls_in_any_order():
    calls = [{"id": name, "function": {"name": name, "arguments": ""}} for name in ("wind", "tide")]
    results = [{"role": "tool", "tool_call_id": name, "content": "3"} for name in ("tide", "moon", "wind")]
    found = shown({"role": "assistant", "tool_calls": calls}, *results)
    assert found == ["tide({}) returned:\n3", "3", "wind({}) returned:\n3"]


def test_an_image_from_a_tool_is_unread_and_not_an_empty_result():
    request = parse(DetectRequest, {"messages": list(anthropic(content=[{"type": "image", "source": {}}]))})
    assert (documents_in(request), request.messages[1].has_other_media) == ([], True)


def test_a_long_call_is_cut():
    (found,) = shown(*openai("3", {"town": "x" * 9000}))
    assert found.endswith("x…) returned:\n3")
    assert len(found) < 450


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (json.dumps({"name": "Zoë 🌧"}), '{"name": "Zoë 🌧"}'),
        (json.dumps([json.dumps(["é"])]), r'["[\"é\"]"]'),
        (r'{"half": "\ud83c", "line": "\u000a"}', None),
        (r"In JSON, \u00e9 stands for an accented e.", None),
        ("| Glaze | Cone |\n|---|---|\n| Ash | 10 |", None),
    ],
)
def test_escapes_are_decoded_in_json_and_other_text_is_unchanged(text, read):
    (excerpt,) = Sources((Document("context", 0, 0, text),)).whole
    assert (excerpt.shown, excerpt.text) == (read or text, text)


def test_long_escaped_text_is_searched_and_cut_as_its_characters():
    text = json.dumps({"notes": "雨天请带伞" * 400 + "窑炉周一点火" + "雨天请带伞" * 400})
    excerpts = Sources((Document("context", 0, 0, text),)).excerpts_for("窑炉点火", "")
    assert "窑炉" in "".join(excerpt.shown for excerpt in excerpts)
    assert not any("\\" in excerpt.shown for excerpt in excerpts)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("| glaze | cone | jars |\n|---|---|---|", "| {} | {} | 3 |"),
        ("glaze,cone,jars", '{},{},"1,300"'),
        ("glaze;cone;jars", "{};{};3,5"),
        ("glaze\tcone\tjars", "{}\t{}\t3"),
    ],
)
def test_rows_from_the_middle_of_a_table_stand_whole_under_its_header_and_call(header, row):
    rows = [row.format("celadon" if number == 500 else f"mix{number}", number % 11) for number in range(900)]
    sources = sources_in(*openai("\n".join(["Stock list", "", header, *rows])))
    (excerpt,) = sources.excerpts_for("Celadon is fired to cone 12.", "")
    assert excerpt.shown == f"{CALL}{header}\n{excerpt.text}"
    assert {rows[500]} < set(excerpt.text.split("\n")) < set(rows)
    assert sources.evidence("Celadon is fired to cone 12.", "", (excerpt,)).text == rows[500]


def test_lines_of_prose_are_no_table():
    text = "\n".join(f"On day {number}, the kiln was fired." for number in range(300))
    excerpts = Sources((Document("context", 0, 0, text),)).excerpts_for("Day 200.", "")
    assert [excerpt.shown for excerpt in excerpts] == [excerpt.text for excerpt in excerpts] != []


def test_the_latest_short_result_is_read_beside_long_documents():
    rules = {"role": "system", "content": " ".join(f"Shelf {number} holds 12 jars." for number in range(400))}
    sources = sources_in(rules, *openai("[(7,)]"))
    first, last = sources.excerpts_for("Shelf 300 is full.", "")
    assert "Shelf 300 " in first.shown
    assert last.shown == CALL + "[(7,)]"

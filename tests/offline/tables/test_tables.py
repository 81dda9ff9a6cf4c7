import csv
import io
import json
import os
import threading
import tracemalloc
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinose import InputError
from pinose.core.files import Output
from pinose.offline.labelling.corpus import Row, read_corpus
from pinose.offline.tables import open_table, write_table

ROWS = [
    ("Who said “café, s'il vous plaît”?", 'A "guest";\nor two'),
    ("Sodium?", "NA"),
    ("Year?", "1945"),
    ("Any?", "None"),
]
OBJECTS = [{"Prompt": question, "answer": response} for question, response in ROWS]


def separated(separator=",", ending="\r\n", above=(), header=("question", "response")):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL).writerows(
        [*above, header, ROWS[0], [], ["", ""], *ROWS[1:]]
    )
    return text.getvalue()


def workbook(*rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


def read(tmp_path, name, data, **chosen):
    (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    with open_table(path, ("response",), chosen) as table:
        return [row.line if row.problem else (row.text("question"), row.text("response")) for row in table]


FORMS = {
    **{
        f"{name}.csv": separated().encode(name)
        for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    "semicolons.csv": "sep=;\n" + separated(";"),
    "tabs.txt": separated("\t", "\r", header=(" QUESTION ", "Answer")),
    "titled.csv": separated(above=[["Answers"], ["Exported on Monday", ""], []]),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)).replace('"1945"', "1945"),
    "array.jsonl": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}, indent=2),
    "columns.json": json.dumps(dict(zip(("question", "response"), zip(*ROWS, strict=True), strict=True))),
    "sheet.xlsx": workbook(
        ["Title"], [], [None, "Question", "Answer"], *([None, q, int(r) if r.isdigit() else r] for q, r in ROWS)
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_way_of_saving_reads_the_same(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == ROWS


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.txt", "Statement\n"), ("a.csv", "statement\n")])
def test_one_column_is_an_item_a_line_commas_and_all(tmp_path, name, header):
    lines = ["Paris, France, is big.", '"Emma" is a novel.', "1945"]
    assert read(tmp_path, name, header + "\n\n".join(lines)) == [("", line) for line in lines]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", 'question,response\na,b\nc,"never closed\ne,"f"\n'),
        ("a.csv", "question,response\na,b\nc,one, too many\ne,f\n"),
        ("a.jsonl", '{"question": "a", "response": "b"}\n\n{"question": "c", \n{"question": "e", "response": "f"}'),
    ],
)
def test_a_bad_row_is_reported_by_its_line_and_loses_no_other(tmp_path, name, data):
    assert read(tmp_path, name, data) == [("a", "b"), 3, ("e", "f")]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "", "no header"),
        ("a.csv", "Who?,Me\n", "no header"),
        ("a.csv", "Title\nanswer,statement\na,b\n", "line 2: .* could each be the response"),
        ("a.csv", "question,other\na,b\n", "no column for the response"),
        ("a.json", '[{"response": "a"},\n{"response": ', "line 2: the JSON is broken"),
        ("a.json", '[{"response": "a"},\n{"response": "b"}', "cut short"),
        ("a.xlsx", FORMS["sheet.xlsx"][:500], "damaged"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "save it as"),
        ("a.txt", bytes(range(128)) * 8, "not a text file"),
        ("a.json", '[{"response": ' + "9" * 5000 + "}]", "a number is too long"),
        ("a.json", "[" * 30_000 + "]" * 30_000, "too deep"),
    ],
    ids=range(11),
)
def test_an_ambiguous_or_broken_file_is_refused_with_its_cause(tmp_path, name, data, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, data)


def test_flags_name_other_columns(tmp_path):
    assert read(tmp_path, "a.csv", "Frage;answer;Antwort\na;b;c\n", question="frage", response="Antwort") == [
        ("a", "c")
    ]


def test_corpora_take_the_authors_format_and_any_usual_label(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps({"question": "q", "response": "r", "label": label}) for label in (True, 0, "Yes", "FALSE"))
    )
    assert read_corpus(path) == [Row("q", "r", True, 1), Row("q", "r", False, 0)] * 2
    path.write_text('{"response": "r", "label": "maybe"}')
    with pytest.raises(InputError, match="line 1: the label"):
        read_corpus(path)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".jsonl"])
@given(st.lists(st.text('ab,;"\t\n é', max_size=8).map("x{}x".format), min_size=2, max_size=5))
def test_what_is_written_reads_back(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_table(Output(path), ["question", "response"], [{"question": text, "response": text} for text in texts])
    with open_table(path, ("response",)) as table:
        assert [record.text("response") for record in table] == texts


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_ten_times_the_rows_take_the_same_memory(tmp_path, name):
    peaks = []
    for count in (2000, 20_000):
        rows = ({"response": f"Statement number {at} of a file that is long enough to matter."} for at in range(count))
        write_table(Output(tmp_path / name), ["response"], rows)
        tracemalloc.start()
        with open_table(tmp_path / name, ("response",), encoding="utf-8") as table:  # Without the sample that finds it.
            assert sum(1 for _ in table) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


@pytest.mark.parametrize("encoding", ["mac_roman", "cp1250", "cp850"])
def test_a_guessed_encoding_is_announced_and_can_be_overruled(tmp_path, capsys, encoding):
    rows = [("Où est le café?", "À côté, près de Zürich.")] if encoding != "cp1250" else [("Kde?", "Žluťoučký kůň.")]
    text = io.StringIO()
    csv.writer(text).writerows([("question", "response"), *rows])
    assert len(read(tmp_path, "a.csv", text.getvalue().encode(encoding))) == 1
    assert capsys.readouterr().err.count("--encoding") == 1
    with open_table(tmp_path / "a.csv", ("response",), encoding=encoding) as table:
        assert [(record.text("question"), record.text("response")) for record in table] == rows
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((name, "Pelé joue à São Paulo, près du café.") for name in ("utf-8", "cp1252")),
        *((name, "東京は日本の首都です。😀 And more.") for name in ("utf-8", "utf-16", "utf-16-be", "utf-32")),
        ("cp932", "東京は日本の首都です。富士山は高い山です。"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 3001])
def test_a_long_file_reads_whole_wherever_its_other_letters_begin(tmp_path, encoding, text, plain_rows):
    responses = ["The cat sat on the mat."] * plain_rows + [f"{number} {text}" for number in range(1500)]
    data = "question,response\n" + "".join(f'q,"{response}"\n' for response in responses)
    assert read(tmp_path, "a.csv", data.encode(encoding)) == [("q", response) for response in responses]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(("utf-8", text) for text in ("CO₂", "Zoé a été là.", "é", "BMW", "a ~{ab~} +AGE- b")),
        *(("cp1252", text) for text in ("It is 21°C.", "9 €", "£3", "2 × 4", "Søren")),  # noqa: RUF001
        ("cp1251", "Москва — столица России."),
        ("gb18030", "北京是中国的首都。"),
    ],
)
def test_a_short_file_with_few_other_letters_reads_right(tmp_path, capsys, encoding, text):
    assert read(tmp_path, "a.csv", f"question,response\nWhat?,{text}\n".encode(encoding)) == [("What?", text)]
    assert ("guessed" in capsys.readouterr().err) == (encoding != "utf-8")
    assert encoding != "utf-8" or read(tmp_path, "a.txt", text) == [("", text)]


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.text('a]",', min_size=1), min_size=1),
    st.integers(8100, 8200),
)
def test_an_array_reads_the_same_wherever_a_piece_of_it_ends(tmp_path_factory, items, padding):
    path = tmp_path_factory.getbasetemp() / "padded.json"
    path.write_text(" " * padding + json.dumps(items))
    with open_table(path, ("response",), encoding="utf-8") as table:
        assert [record.cells["response"] for record in table] == items


def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_text, args=[separated()], daemon=True).start()
    with open_table(path, ("response",)) as table:
        assert [record.text("response") for record in table] == [response for _, response in ROWS]


def test_a_cell_may_have_any_number_of_lines(tmp_path):
    poem = "la,\n" * 5000 + "end"
    assert read(tmp_path, "a.csv", f'question,response\na,"{poem}"\nb,c\n') == [("a", poem), ("b", "c")]


def test_the_rows_after_a_quote_that_is_never_closed_read_as_without_it(tmp_path):
    data = 'question,response\na,"never closed\nb, c\nd,"e\nf"\n'
    assert read(tmp_path, "a.csv", data) == [2, ("b", "c"), ("d", "e\nf")]


def test_typed_quotations_and_padding_read_as_meant(tmp_path):
    data = 'question,response\n"Who?","Emma" is by "Austen"\n"a, b" ,"c" \nd,"e\nf"  \n'
    assert read(tmp_path, "a.csv", data) == [("Who?", '"Emma" is by "Austen"'), ("a, b", "c"), ("d", "e\nf")]


@pytest.mark.parametrize(
    "data",
    [
        '[{"question": NaN, "response": 1.50}, {"response": "b"}]',
        '[{"question": null, "response": 1.50}, {"response": "b"}]',
        '{\n "response": 1.50\n}\n{\n "response": "b"\n}\n',
        '{"question": {"0": null, "1": null}, "response": {"0": 1.50, "1": "b"}}',
        '```json\n[{"response": 1.50},\n"b"]\n```\n',
        '```json\n{"response": 1.50}\n{"response": "b"}\n```\n',
    ],
)
def test_json_as_python_jq_and_chats_give_it_keeps_a_numbers_spelling(tmp_path, data):
    assert read(tmp_path, "a.json", data) == [("", "1.50"), ("", "b")]


@pytest.mark.parametrize("part", ["xl/worksheets/sheet1.xml", "xl/workbook.xml", "[Content_Types].xml"])
def test_damage_anywhere_in_a_workbook_is_one_clear_error(tmp_path, part):
    data = bytearray(FORMS["sheet.xlsx"])
    start = zipfile.ZipFile(io.BytesIO(data)).getinfo(part).header_offset + 30 + len(part)
    data[start + 20 : start + 60] = b"\xff" * 40
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path, "a.xlsx", bytes(data))


def test_half_a_surrogate_pair_in_an_array_is_an_error_and_not_a_question_mark(tmp_path):
    with pytest.raises(InputError, match="not text"):
        read(tmp_path, "a.json", '[{"response": "a\\ud800b"}]')


@pytest.mark.filterwarnings("error")
def test_an_array_may_be_left_half_read(tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps([{"response": "a"}] * 5000))
    with open_table(path, ("response",)) as table:
        assert next(iter(table)).place == "item 1"

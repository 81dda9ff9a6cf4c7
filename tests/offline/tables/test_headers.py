import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinose import InputError
from pinose.core.files import Output
from pinose.offline.tables import open_table, write_table
from pinose.offline.tables.columns import NAMES
from tests.offline.tables.test_tables import read

OUR_NAMES = st.sampled_from(sorted({name for names in NAMES.values() for name in names}))
CELLS = OUR_NAMES | st.builds(
    str.join, st.sampled_from([", ", ",", ";", "|"]), st.lists(OUR_NAMES, min_size=2, max_size=3)
)
HEADERS = st.builds(
    lambda response, others: [*others[:1], response, *others[1:]],
    st.sampled_from(NAMES["response"]),
    st.lists(st.sampled_from(["id", "question", "label", "source"]), unique=True, max_size=3),
)


@st.composite
def tables(draw):
    header = draw(HEADERS)
    row = st.lists(CELLS, min_size=len(header), max_size=len(header))
    data_row = row.filter(lambda cells: len(header) == 1 or cells != header)  # A repeat marks files that were joined.
    return header, draw(st.lists(data_row, min_size=1, max_size=5))


def cells_in(path):
    with open_table(path, ("response",)) as table:
        return table.columns, [list(record.cells.values()) for record in table]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx"])
@settings(max_examples=40)
@given(tables())
def test_cells_made_of_our_own_column_names_all_read_back(tmp_path_factory, suffix, table):
    header, rows = table
    path = tmp_path_factory.getbasetemp() / f"names{suffix}"
    write_table(Output(path), header, [dict(zip(header, row, strict=True)) for row in rows])
    assert cells_in(path) == table


@given(tables(), st.sampled_from(",;\t|"), st.sampled_from(["Report\n", "Report,of Monday\n\n", "Prompt:,v2\n\n"]))
def test_and_so_they_do_below_a_title(tmp_path_factory, table, separator, title):
    header, rows = table
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *rows])
    path = tmp_path_factory.getbasetemp() / "titled.csv"
    path.write_text(title.replace(",", separator) + text.getvalue(), newline="")
    assert cells_in(path) == table


@given(st.lists(st.lists(OUR_NAMES, min_size=1, max_size=3), min_size=1, max_size=5))
def test_sentences_that_list_our_column_names_stay_sentences(tmp_path_factory, lists):
    lines = [f"The form has a title, {', '.join(names)}, and a date." for names in lists]
    assert read(tmp_path_factory.getbasetemp(), "list.txt", "\n".join(lines)) == [("", line) for line in lines]


@pytest.mark.parametrize("lines", [["Owls hunt.", "Text", "Bats fly."], ["Owls hunt", "Ink, text, paper", "Bats fly"]])
def test_a_name_among_a_lists_items_is_an_item(tmp_path, lines):
    assert read(tmp_path, "a.txt", "\n".join(lines)) == [("", line) for line in lines]


def test_a_table_without_a_header_does_not_borrow_one_from_its_rows(tmp_path):
    with pytest.raises(InputError, match="no header"):
        read(tmp_path, "a.csv", "Owls hunt.,audio\nBats fly.,text\nCats purr.,video\n")


def test_what_is_passed_over_is_said_once(tmp_path, capsys):
    data = "Responses\nquestion,response\na,b\nquestion,response\nc,d\n"
    assert read(tmp_path, "a.csv", data) == [("a", "b"), ("c", "d")]
    title, repeat = capsys.readouterr().err.splitlines()
    assert "line 2 is read as the header" in title and "repeats the header" in repeat

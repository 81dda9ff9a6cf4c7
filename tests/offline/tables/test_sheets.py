import datetime
import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from pinose import InputError
from tests.offline.tables.test_tables import read, workbook

SHEET = "xl/worksheets/sheet1.xml"
SHOWN = [
    (0.125, "0.0%", "12.5%"),
    (1234567.891, "#,##0", "1,234,568"),
    (-8, "[$€-407] #,##0.00;([$€-407] #,##0.00)", "(€ 8.00)"),
    (2_500_000, '0.0,," million"', "2.5 million"),
    (1.5, "# ?/?", "1 1/2"),
    (42, "0000", "0042"),
    (123456789012345, "General", "123456789012345"),
    (0.1 + 0.2, "General", "0.3"),
    (True, "General", "TRUE"),
    ("007", "0.00", "007"),
    (datetime.datetime(1989, 11, 9), "dddd d mmm yyyy", "Thursday 9 Nov 1989"),
    (datetime.datetime(1989, 11, 9), "mm-dd-yy", "1989-11-09"),
    (datetime.datetime(1815, 6, 18), "yyyy-mm-dd", "1815-06-18"),
    (datetime.time(17, 5), "h:mm AM/PM", "5:05 PM"),
    (datetime.timedelta(hours=30), "[h]:mm", "30:00"),
]


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_a_cell_is_read_as_it_is_shown(tmp_path, epoch):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.epoch = epoch or book.epoch
    book.active.append(["response"])
    for line, (value, style, _) in enumerate(SHOWN, 2):
        book.active.cell(line, 1, value).number_format = style
    book.save(data)
    assert read(tmp_path, "a.xlsx", data.getvalue()) == [("", shown) for _, _, shown in SHOWN]


def with_rows(pieces):
    """A workbook with a header, and these pieces of XML as its further rows."""
    plain, data = zipfile.ZipFile(io.BytesIO(workbook(["question", "response"]))), io.BytesIO()
    before, after = plain.read(SHEET).split(b"</sheetData>")
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as changed:
        for name in set(plain.namelist()) - {SHEET}:
            changed.writestr(name, plain.read(name))
        with changed.open(SHEET, "w") as sheet:
            sheet.writelines([before, *(piece if isinstance(piece, bytes) else piece.encode() for piece in pieces)])
            sheet.write(b"</sheetData>" + after)
    return data.getvalue()


def test_rows_and_columns_that_are_not_stored_cost_nothing(tmp_path):
    far_cells = [f'<row r="{line}"><c r="XFD{line}"/></row>' for line in range(2, 5000)]
    far_row = '<row r="1999999999"><c r="B1999999999"><v>7</v></c></row>'
    assert read(tmp_path, "a.xlsx", with_rows([*far_cells, far_row])) == [("", "7")]


def test_a_sheet_that_is_too_wide_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 2 .* more than 1,000 columns"):
        read(tmp_path, "a.xlsx", with_rows(['<row r="2"><c r="XFD2"><v>7</v></c></row>']))


def test_a_cell_that_is_too_long_is_refused(tmp_path):
    row = f'<row r="2"><c r="B2" t="inlineStr"><is><t>{"a" * 1_000_001}</t></is></c></row>'
    with pytest.raises(InputError, match="B2 has more than 1,000,000 characters"):
        read(tmp_path, "a.xlsx", with_rows([row]))


def test_a_workbook_that_unpacks_past_the_limit_is_refused_in_one_line(tmp_path):
    cell = ['<row r="2"><c r="B2" t="inlineStr"><is><t>', *[b"a" * 10**6] * 130, "</t></is></c></row>"]
    (path := tmp_path / "a.xlsx").write_bytes(with_rows(cell))
    ended = subprocess.run([sys.executable, "-m", "pinose", "score", path], capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1) and "more than 128 MB" in ended.stderr


def test_only_visible_sheets_count_and_two_tables_are_ambiguous(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(["response"], ["a"])))
    copy = book.copy_worksheet(book.active)
    book.save(data := io.BytesIO())
    with pytest.raises(InputError, match="each hold a table"):
        read(tmp_path, "a.xlsx", data.getvalue())
    copy.sheet_state = "hidden"
    book.save(data := io.BytesIO())
    assert read(tmp_path, "a.xlsx", data.getvalue()) == [("", "a")]

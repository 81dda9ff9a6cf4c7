"""One reader and one writer for users' files, however they were saved."""

from pinose.offline.tables.reader import Table, open_table
from pinose.offline.tables.records import Record
from pinose.offline.tables.text import read_text
from pinose.offline.tables.writer import check_format, write_table

__all__ = ["Record", "Table", "check_format", "open_table", "read_text", "write_table"]

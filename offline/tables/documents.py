"""A user's documents, from a file or a folder of files."""

from pathlib import Path

from pinose.core.errors import InputError
from pinose.offline.progress import say
from pinose.offline.tables.reader import open_table
from pinose.offline.tables.text import read_text

TEXT_SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".text", "")
TABLE_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx")


def _documents_in(path: Path, encoding: str | None) -> list[str]:
    """A text file is one document. A table has one or more in each row's context or text."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return [read_text(path, encoding)]
    documents = []
    with open_table(path, (), None, encoding) as table:
        if not table.roles & {"context", "response"}:
            raise InputError(f"{path} needs a column named context or text, and has {', '.join(table.columns)}.")
        for record in table:
            with table.blaming(record):
                documents += record.documents() if "context" in table.roles else [record.text("response")]
    return documents


def read_documents(path: Path, encoding: str | None) -> list[str]:
    """Those that hold any text. In a folder, files of other kinds are counted and passed over."""
    files = [path]
    if path.is_dir():
        visible = [file for file in sorted(path.rglob("[!.]*")) if file.is_file()]
        files = [file for file in visible if file.suffix.lower() in TEXT_SUFFIXES + TABLE_SUFFIXES]
        if len(files) < len(visible):
            say(f"{path}: {len(visible) - len(files)} files that are neither text nor tables are left out.")
    documents = [text for file in files for text in _documents_in(file, encoding) if text.strip()]
    if not documents:
        raise InputError(f"{path} holds no documents.")
    return documents

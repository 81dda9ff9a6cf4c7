"""Downloads the public evaluation sets, and halves each into FOLDER/tune/NAME.jsonl and FOLDER/test/NAME.jsonl.

Usage: `python scripts/fetch_eval_sets.py FOLDER [NAME ...]`.
"""

import argparse
import functools
import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

import httpx

from pinose.core.files import json_line, replacing

if not __package__:  # Run by its path, which leaves the repository's root off the import path.
    sys.path.append(str(Path(__file__).resolve().parents[1]))

from scripts.eval_sets import SETS, Row, Source

GITHUB_FILES = "https://raw.githubusercontent.com"


def digest(row: Row) -> bytes:
    """The same for all rows about one document, question or statement, in whichever set they are."""
    subject = row.get("context") or row.get("question") or row.get("statement") or row["response"]
    return hashlib.sha256(subject.lower().encode()).digest()


def half_of(row: Row) -> str:
    return "test" if digest(row)[0] >= 128 else "tune"


def read_source(folder: Path, base_url: str, source: Source) -> str:
    """A source's text, which is downloaded into FOLDER/raw unless it is there already."""
    path = folder / "raw" / source.repository / source.path
    if not path.exists():
        reply = httpx.get("/".join([base_url.rstrip("/"), *source]), timeout=60, follow_redirects=True)
        reply.raise_for_status()
        _write(path, reply.content)
    return path.read_text(encoding="utf-8-sig")


def fetch(name: str, folder: Path, base_url: str) -> str:
    """Writes one set's halves, and returns a line with their sizes."""
    rows = list(SETS[name](functools.partial(read_source, folder, base_url)))
    rows.sort(key=digest)  # A fixed shuffle, so that a file's first rows are a fair sample of it.
    sizes = []
    for half in ("tune", "test"):
        lines = [json_line(row) for row in rows if half_of(row) == half]
        _write(folder / half / f"{name}.jsonl", b"".join(lines))
        sizes.append(f"{len(lines)} to {half}")
    return f"{name}: {' and '.join(sizes)}"


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(data)


def main(arguments: Sequence[str] | None = None) -> int:
    """Goes on after a set that fails, and then returns 1."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"Default: all of {', '.join(SETS)}.")
    parser.add_argument("--base-url", default=GITHUB_FILES, help="A mirror that serves OWNER/REPO/COMMIT/PATH.")
    flags = parser.parse_args(arguments)
    if unknown := [name for name in flags.names if name not in SETS]:
        parser.error(f"there is no set called {unknown[0]}; the sets are {', '.join(SETS)}")
    status = 0
    for name in flags.names or SETS:
        try:
            print(fetch(name, flags.folder, flags.base_url))
        except (httpx.HTTPError, OSError, ValueError, KeyError) as error:
            print(f"{name} failed: {type(error).__name__}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Fuzzes the table reader: any bytes give rows that can be written out again, or an `InputError`.

Run `python tests/fuzz/fuzz_tables.py -max_total_time=600` with atheris installed.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pinose"]):
    from pinose import InputError
    from pinose.core.files import Output
    from pinose.offline.tables import open_table, write_table

SUFFIXES = [".csv", ".txt", ".json"]
ENCODINGS = ["utf-8"] * 14 + ["utf-16", None]  # Finding an encoding is slow, and a library's work.
SEEDS = [
    b'Title\n\nquestion,response,label\n"a\nb","""c"" d",yes\n"e" f,g,\n',
    b"response;contexts;answers\na;\"['b' 'c']\";['d', 1]\n",
    b"messages\tresponse\n[{'role': 'user', 'content': 'a'}]\tb\n",
    b"| input | output |\n|---|---|\n| a | b |\n```\n",
    b'{"messages": [{"from": "human", "value": "a"}], "response": 1.50}\n{"input": [{"type": "ai", "content": 1}]}',
    b'[{"response": "\\ud800", "context": [{"text": "a"}, null]}, "b", 1e999, [[]]]',
    b'{"question": ["a", "b"], "answer": [NaN, "c"]}',
    b'{"input": "{\\"messages\\": [{\\"message.role\\": \\"user\\", \\"contents\\": []}]}", "output": {"choices": []}}',
    b'{"inputs": [[{"lc": 1, "id": ["AIMessage"], "kwargs": {"content": "a"}}]], "contexts": [{"node": {"text": ""}}]}',
    b"One, text, and two.\nThree\n",
]


def read_and_write(folder, data):
    """The first byte chooses the file's ending and its encoding."""
    if not data:
        return
    path = folder / f"input{SUFFIXES[data[0] % len(SUFFIXES)]}"
    path.write_bytes(data[1:])
    with contextlib.redirect_stderr(io.StringIO()), contextlib.ExitStack() as stack:
        try:
            table = stack.enter_context(open_table(path, ("response",), encoding=ENCODINGS[data[0] // 16]))
        except InputError:
            return
        records = list(table)
        assert len(records) == table.row_count
        for record in records:
            for read in (record.request, record.documents, record.label, record.answers):
                with contextlib.suppress(InputError):
                    read()
        write_table(Output(folder / "output.csv"), table.columns, [record.cells for record in records])


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        corpus = folder / "corpus"
        corpus.mkdir()
        for number, seed in enumerate(SEEDS):
            for choice in range(len(SUFFIXES)):
                (corpus / f"{number}-{choice}").write_bytes(bytes([choice]) + seed)
        atheris.Setup([*sys.argv, str(corpus)], lambda data: read_and_write(folder, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()

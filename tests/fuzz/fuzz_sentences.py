"""Fuzzes the reading of replies. pytest does not collect it.

pip install atheris
python -m tests.fuzz.fuzz_sentences -max_total_time=60 -timeout=5
"""

import sys

import atheris

with atheris.instrument_imports(include=["pinose.models.text", "markdown_it"]):
    from tests.models.text.reply.invariants import check_reply

MARKUP = [
    *("\n", "\n\n", "\r\n", "  ", "- ", "1. ", "> ", "# ", "```", "```json\n", "`", "**", "~~", "---", ". ", ": "),
    *("|", "\n|-|-|\n", "[1]", "[^a]", "[^a]: ", "](u)", "![", "&amp;", "\\", '{"a": ', "}", "Sources:", "It is "),
    *("<think>", "</think>", "<b>", "</b>", "<br>", "<sup>", "<pre>", "<table>", "<tr>", "<td>", "</table>", "<!--"),
    *("<http://a.b>", "The cat ", "é", "😀", "\ud800", "\u2028", "\u00a0", "\u200b", "。", "•", "İ"),
]


def check_bytes(data):
    """A byte below 128 is its ASCII character, and any other a piece of markup."""
    check_reply("".join(chr(byte) if byte < 128 else MARKUP[byte % len(MARKUP)] for byte in data))


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_bytes)
    atheris.Fuzz()

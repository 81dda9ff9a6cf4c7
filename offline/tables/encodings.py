"""Which encoding a text file is in."""

import codecs
import re
from pathlib import Path

import charset_normalizer

from pinose.core.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 1 << 16


def detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4096)
        for mark, name in _MARKS:
            if start.startswith(mark):
                return name
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) > len(start) / 4 > min(even, odd) * 4:
            return "utf-16-be" if even > odd else "utf-16-le"
        if start.startswith((b"\xd0\xcf\x11\xe0", b"%PDF", b"PAR1", b"\x1f\x8b")) or even + odd > 8:
            raise InputError("it is not text or xlsx; save it as xlsx, CSV or JSON Lines")
        file.seek(0)
        valid, invalid = 0, bytearray()
        for line in file:
            if not line.isascii():
                try:
                    line.decode()
                    valid += 1
                except UnicodeDecodeError:
                    invalid += line if len(invalid) < _SAMPLE_BYTES else b""
    # Other encodings are almost never valid UTF-8 by chance. A damaged line is then reported in its place.
    return "utf-8" if valid or not invalid else _legacy(bytes(invalid))


def _legacy(sample: bytes) -> str:
    if len(re.findall(rb"[\x80-\xff]{3}", sample)) * 6 < len(re.findall(rb"[\x80-\xff]", sample)):
        # Lone high bytes are Western accents and punctuation. The right reading puts letters inside words.
        def oddities(name: str) -> int:
            text = sample.decode(name, "replace")
            return len(
                re.findall(
                    r"\ufffd|(?<=[a-z])[^\x00-\x7fà-ÿßœ\u2019\u2013—…\xa0](?=[a-z])|(?<=[a-z])[ŽŒŠƒ\u02c6\u201a]",
                    text,
                )
            )

        return min(("cp1252", "mac_roman", "cp850"), key=oddities)
    if best := charset_normalizer.from_bytes(sample).best():
        return best.encoding
    raise InputError("its encoding is unknown; save it as UTF-8, or name the encoding with --encoding")

"""The words of a text that carry its content, for comparing questions and answers without a model."""

import re
import unicodedata

WRITTEN_WORD = re.compile(r"[$£€]?\w+(?:[.,:'\u2019]\w+)*%?")
"""As a reader would point to it: a price with its sign, and a time or a decimal in one piece."""


def word_set(text: str) -> frozenset[str]:
    """The words of a list that is written with spaces between them."""
    return frozenset(text.split())


_FILLER = """
    a about according actually after also an and answer approximately are around as at be been being but by
    called can commonly considered could currently did do does during for from had has have he her here him
    his how however i in include includes including into is it its known located many may much name named of
    often on or over primarily referred s she so some such than that the their them there these they this
    those to typically used usually was were what when where which while who whom whose why will with would
    you your
"""
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
FILLER = word_set(_FILLER)
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
_NUMBER_WORDS = [[digits] for digits in _DIGITS.values()]


def words(text: str) -> list[str]:
    """Lower-case words without accents, markup tags or thousands separators; small numbers as digits."""
    text = unicodedata.normalize("NFKD", re.sub(r"</?\w[^<>]*>|(?<=\d),(?=\d{3})", "", text).casefold())
    if not text.isascii():
        text = "".join(character for character in text if not unicodedata.combining(character))
    return [_DIGITS.get(word, word) for word in re.findall(r"\d+\.\d+|[^\W_]+", text)]


def stem(word: str) -> str:
    """Rough, but enough to make "played", "plays" and "playing" one word."""
    return re.sub(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$|(?<=\d)(?:st|nd|rd|th)$", "", word)


def content_words(text: str) -> frozenset[str]:
    """The stems of the words that are not filler."""
    return frozenset(stem(word) for word in words(text) if word not in FILLER)


def key_words(text: str) -> frozenset[str]:
    """The content words that are names or numbers."""
    marked = [word for word in text.split() if re.search(r"\d|^\W*[A-ZÀ-Þ]", word) or words(word)[:1] in _NUMBER_WORDS]
    return content_words(" ".join(marked))

"""Which language a text is in."""

import re
import unicodedata
from functools import cache
from typing import Any

from pinose.models.text.grammar import dangles, ends_sentence
from pinose.models.text.reply.sentences import split_reply
from pinose.models.text.words import word_set

SAMPLE_CHARACTERS = 1000
FEWEST_WORDS = 4
ENGLISH_SHARE = 0.1
"""A text with this share of English's own small words is English, and the identifier is never loaded."""
COMMON = ("en", "de", "fr", "es", "it", "pt")
COMMON_ODDS = 0.02
"""A common language is chosen over the likeliest if it is this likely by comparison: little Galician is met."""

_ENGLISH = word_set("""
    about and are been but can could does from have his how it its not she should that the their there these they
    this what when where which who why with would you your
""")
_NAME_PARTICLES = word_set("al bin da das de del della den der des di do dos du el ibn la las le les los van von y zu")
_WORD = re.compile(r"[^\W\d_]+")
_PLAIN = re.compile(r"[^\W\d_](?:[^\W_]|[ ,.?!'\"()-])*")
"""One line with no markup."""


def _mostly_not_latin(text: str) -> bool:
    letters = [character for character in text if character.isalpha()]
    latin = sum(letter.isascii() or unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
    return latin < len(letters) / 2


def _prose(text: str) -> str:
    if _PLAIN.fullmatch(text):  # Parsing it would take a third of a short request's time outside the model.
        return text.strip()
    return " ".join(sentence.text for sentence in split_reply(text) if not sentence.is_record)


def language_of(text: str) -> str | None:
    """The ISO 639 code of the prose at the text's start. None for a name, a symbol or a few words."""
    sample = _prose(text[:SAMPLE_CHARACTERS])
    words = _WORD.findall(sample)
    if _mostly_not_latin(sample):
        wide_letters = sum(unicodedata.east_asian_width(letter) == "W" for letter in sample if letter.isalpha())
        is_prose = len(sample.split()) >= 3 or wide_letters >= 6 or len(sample) >= 20
        return _likeliest(sample, preferred=()) if is_prose else None
    common_words = [word for word in words if word.islower() and word not in _NAME_PARTICLES]
    # Titles and mottoes have no full stop. German gives every noun a capital, so few words need be without one.
    fewest_words = FEWEST_WORDS if ends_sentence(sample) else 2 * FEWEST_WORDS
    if len(words) < fewest_words or len(common_words) < len(words) / 8:
        return None
    has_english_words = sum(word.lower() in _ENGLISH for word in words) >= ENGLISH_SHARE * len(words)
    if has_english_words or sum(map(dangles, common_words)) > len(common_words) / 2:  # They may join foreign names.
        return "en"
    return _likeliest(" ".join(words), preferred=COMMON)


def _likeliest(sample: str, preferred: tuple[str, ...]) -> str:
    ranking: list[tuple[str, float]] = _identifier().rank(sample.encode(errors="replace"))
    likely = [language for language, probability in ranking if probability >= COMMON_ODDS * ranking[0][1]]
    return min(likely, key=lambda language: (language != "en" or not preferred, language not in preferred))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

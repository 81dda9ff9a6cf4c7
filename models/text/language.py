"""Whether a text is clearly in another language than English."""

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
ENGLISH_PROBABILITY = 0.02

_ENGLISH = word_set("""
    about and are been but can could does from have his how it its not she should that the their there these they
    this what when where which who why with would you your
""")
_NAME_PARTICLES = word_set("al bin da das de del della den der des di do dos du el ibn la las le les los van von y zu")
_WORD = re.compile(r"[^\W\d_]+")


def mostly_not_latin(text: str) -> bool:
    """Whether most of its letters are of another script."""
    letters = [character for character in text if character.isalpha()]
    latin = sum(letter.isascii() or unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
    return latin < len(letters) / 2


def is_foreign(text: str) -> bool:
    """Judged on the prose at the text's start. A name, a symbol or a few words are never enough."""
    sentences = split_reply(text[:SAMPLE_CHARACTERS])
    sample = " ".join(sentence.text for sentence in sentences if not sentence.is_record)
    if mostly_not_latin(sample):
        wide_letters = sum(unicodedata.east_asian_width(letter) == "W" for letter in sample if letter.isalpha())
        return len(sample.split()) >= 3 or wide_letters >= 6 or len(sample) >= 20
    words = _WORD.findall(sample)
    common_words = [word for word in words if word.islower() and word not in _NAME_PARTICLES]
    # Titles and mottoes have no full stop. German gives every noun a capital, so few words need be without one.
    fewest_words = FEWEST_WORDS if ends_sentence(sample) else 2 * FEWEST_WORDS
    if len(words) < fewest_words or len(common_words) < len(words) / 8:
        return False
    if sum(word.lower() in _ENGLISH for word in words) >= ENGLISH_SHARE * len(words):
        return False
    if sum(map(dangles, common_words)) > len(common_words) / 2:  # English words around foreign names.
        return False
    ranking = _identifier().rank(" ".join(words))
    (_, best), english = ranking[0], dict(ranking)["en"]
    return bool(english < ENGLISH_PROBABILITY * best)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

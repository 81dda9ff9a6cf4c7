"""Wrong twins of a supported sentence that use only the document's own words, made by code and not by a model."""

import random
import re
from collections.abc import Iterator

_OPPOSITES = {
    "condition": """
        over/under above/below before/after at_least/at_most with/without unless/if minimum/maximum
        included/excluded vor/nach mit/ohne mindestens/höchstens avant/après avec/sans au_moins/au_plus
        antes/después con/sin mínimo/máximo prima/dopo almeno/al_massimo antes/depois com/sem
    """,
    "compare": """
        more/less higher/lower larger/smaller longer/shorter earlier/later faster/slower rose/fell first/last
        increased/decreased mehr/weniger früher/später plus_de/moins_de más/menos più/meno mais/menos
    """,
    "unit": """
        days/weeks months/years hours/minutes kg/g km/miles million/billion monthly/yearly Tage/Wochen
        Stunden/Minuten jours/semaines heures/minutes días/semanas horas/minutos giorni/settimane dias/semanas
    """,
}
"""A word is turned round only where the document has it too, so that the document then says otherwise."""
_HEDGES = {"might": "will", "could": "will", "probably": "certainly", "possibly": "certainly", "proposed": "decided"}
_NUMBER = re.compile(r"(?<![\w.,:])[$£€]?\d+(?:[.,:]\d+)*%?(?!\w)")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")
_STATEMENT_END = re.compile(r"\n|(?<=[.;]) ")


def _find(words: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text)


def _replaced(place: re.Match[str], new: str) -> str:
    return place.string[: place.start()] + new + place.string[place.end() :]


def _shape(value: str) -> str:
    """Alike for two prices, two times of day, two years or two names."""
    return "name" if value[0].isalpha() else re.sub(r"\d+", "0", re.sub(r"^[12]\d{3}$", "year", value))


def _swaps(sentence: str, document: str) -> Iterator[str]:
    """A name is taken only from another statement, since the names of one list can stand in for each other."""
    statements = _STATEMENT_END.split(document)
    for pattern in (_NUMBER, _NAME):
        values = list(dict.fromkeys(pattern.findall(document)))
        for place in (place for place in pattern.finditer(sentence) if place[0] in values):
            beside = " ".join(text for text in statements if place[0] in text) if pattern is _NAME else ""
            others = (value for value in values if value not in sentence and value not in beside)
            yield from (_replaced(place, other) for other in others if _shape(other) == _shape(place[0]))


def _turned(sentence: str, document: str, replacements: dict[str, str]) -> Iterator[str]:
    for old, new in replacements.items():
        if (place := _find(old, sentence)) and _find(old, document) and not _find(new, sentence):
            yield _replaced(place, new)


def _both_ways(opposites: str) -> dict[str, str]:
    pairs = [pair.replace("_", " ").split("/") for pair in opposites.split()]
    return {old: new for one, other in pairs for old, new in [(one, other), (other, one)]}


def hard_twins(sentence: str, document: str, draw: random.Random) -> dict[str, str]:
    """At most one twin of each sort, by what was changed."""
    candidates = {
        "swap": _swaps(sentence, document),
        "hedge": _turned(sentence, document, _HEDGES),
        **{how: _turned(sentence, document, _both_ways(opposites)) for how, opposites in _OPPOSITES.items()},
    }
    return {how: draw.choice(twins) for how, found in candidates.items() if (twins := list(found))}

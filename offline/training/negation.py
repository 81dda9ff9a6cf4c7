"""Turning a plain English sentence into its denial, in one of several wordings."""

import random
import re

_ALREADY = re.compile(r"\b(?:no|not|never|cannot|nor|only|but|although|however|while)\b|n't\b", re.IGNORECASE)
_AUXILIARY = re.compile(r" (is|are|was|were|can|could|would|has(?= been| \w+ed\b)|have(?= been| \w+ed\b))\b")
_PAST = {
    "wrote": "write", "won": "win", "sang": "sing", "made": "make", "became": "become", "began": "begin",
    "took": "take", "built": "build", "led": "lead", "had": "have", "came": "come", "went": "go",
    "died": "die", "played": "play", "invented": "invent", "discovered": "discover", "painted": "paint",
    "directed": "direct", "composed": "compose", "founded": "found", "created": "create", "lived": "live",
}  # fmt: skip
_PRESENT = """
    belongs borders causes comes consists contains covers eats flows forms helps lies lives makes means measures
    orbits plays produces refers represents runs sings speaks stands takes uses
"""
_DO_SUPPORT = (
    {past: ("did", base) for past, base in _PAST.items()}
    | {present: ("does", present[:-1]) for present in _PRESENT.split()}
    | {"has": ("does", "have"), "have": ("do", "have")}
)
_VERB = re.compile(rf"(?<!\bwho)(?<!\bthat)(?<!\bwhich) ({'|'.join(_DO_SUPPORT)})\b(?! by)")
_FRAMES = ("It is not true that", "It is false that", "It is not the case that")


def negate(sentence: str, draw: random.Random) -> str | None:
    """None where a simple change might not reverse the meaning."""
    if _ALREADY.search(sentence):
        return None
    auxiliary, verb = _AUXILIARY.search(sentence), _VERB.search(sentence)
    if not auxiliary and not verb:
        return None
    if draw.random() < 0.12:
        rest = re.sub(r"^(?:The|An?|In|There)\b", lambda first: first[0].lower(), sentence)
        return f"{draw.choice(_FRAMES)} {rest}"
    short = draw.random() < 0.5
    if auxiliary and not (verb and verb.start() < auxiliary.start()):
        place, word = auxiliary, auxiliary[1]
        denial = ("can't" if short else "cannot") if word == "can" else f"{word}n't" if short else f"{word} not"
        if word in ("was", "were") and draw.random() < 0.25:
            denial = f"{word} never"
    else:
        assert verb is not None
        place, (helper, base) = verb, _DO_SUPPORT[verb[1]]
        denial = (
            f"never {verb[1]}" if draw.random() < 0.25 else f"{helper}n't {base}" if short else f"{helper} not {base}"
        )
    return f"{sentence[: place.start()]} {denial}{sentence[place.end() :]}"

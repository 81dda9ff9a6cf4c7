"""Turning a plain English sentence into its denial, in one of several wordings."""

import random
import re

from pinose.models.text.grammar import dangles, words_of

FRAME_SHARE = 0.12
CONTRACTED_SHARE = 0.5
NEVER_SHARE = 0.25

_NOT_REVERSED = re.compile(
    r"\b(?:no|not|never|cannot|nor|neither|none|nothing|nobody|only|hardly|rarely|seldom"  # Denied or limited already.
    r"|but|although|however|while|whereas|because|if|unless|either|or"  # Only one of the clauses would be denied.
    r"|some|someone|somebody|something|sometimes|often|usually|generally|typically|mostly|occasionally|frequently"
    r"|always|also|still|already|probably|possibly|perhaps)\b|n['\u2019]t\b|;",
    re.IGNORECASE,
)
_MODAL = re.compile(r"\b(?:may|might|must|should|could|would|ought|can be)\b")
_QUANTIFIER = re.compile(
    r"\b(?:many|much|(?<!the )(?<!'s )most|several|few|certain|various|numerous|all|every\w*|each|any\w*|both|half"
    r"|a (?:lot|number|couple|handful) of|at least|(?:one|two|three|\d+%?|percent|majority|\w+ions|\w+ands) of)\b",
    re.IGNORECASE,
)
"""In the subject, these leave both the sentence and its denial true, or both false."""
_QUOTED = re.compile(r"\"[^\"]*\"|\u201c[^\u201d]*\u201d|\*[^*]+\*|(?<!\w)['\u2018].+?['\u2019](?!\w)")
_OPEN_CLAUSE = re.compile(r"\b(?:[Ww]hen|where|whose|whom)\b|\b(?:that|which) (?:the |an? |[A-Z])")
_AUXILIARY = r"is|are|was|were|can|ha(?:s|ve)(?= been| \w+ed\b)"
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
_VERB = re.compile(
    rf"(?<!\bwho)(?<!\bthat)(?<!\bwhich) (?:(?P<auxiliary>{_AUXILIARY})\b|(?P<verb>{'|'.join(_DO_SUPPORT)})\b(?! by))"
)
_FRAMES = ("It is not true that", "It is false that", "It is not the case that")


def negate(sentence: str, draw: random.Random) -> str | None:
    """A denial of the sentence; None where a simple change might not reverse its truth, or might alter a title."""
    unquoted = _QUOTED.sub(lambda quoted: "X" * len(quoted[0]), sentence)
    verb = _VERB.search(unquoted)
    if not verb or _NOT_REVERSED.search(unquoted) or _MODAL.search(unquoted):
        return None
    subject, rest = unquoted[: verb.start()], unquoted[verb.end() :]
    if _QUANTIFIER.search(subject) or _OPEN_CLAUSE.search(subject) or _VERB.search(rest.partition(" and")[2]):
        return None
    if _may_be_in_title(subject, rest, is_auxiliary=bool(verb["auxiliary"])):
        return None
    if draw.random() < FRAME_SHARE:
        clause = re.sub(r"^(?:The|An?|In|There)\b", lambda first: first[0].lower(), sentence)
        return f"{draw.choice(_FRAMES)} {clause}"
    contracted = draw.random() < CONTRACTED_SHARE
    deny = _deny_auxiliary if verb["auxiliary"] else _deny_verb
    return f"{sentence[: verb.start()]} {deny(verb[0].strip(), contracted, draw)}{sentence[verb.end() :]}"


def _may_be_in_title(before: str, after: str, is_auxiliary: bool) -> bool:
    """Whether a verb lies between capitals, in a sentence that has another verb or is all title."""
    earlier, later = words_of(before), words_of(after)
    next_word = next((word for word in later if word not in ("a", "an", "the", "in", "on", "for", "not")), "")
    if not (earlier and earlier[-1][0].isupper() and next_word[:1].isupper()):
        return False
    common_words = [word for word in earlier + later if word.islower()]
    has_relative_clause = any(word in ("who", "that", "which") for word in earlier)
    has_other_verb = _VERB.search(after) or any(word.endswith("ed") for word in common_words)
    is_all_title = is_auxiliary and later[0] == next_word and all(map(dangles, common_words))
    return bool(has_other_verb and not has_relative_clause) or is_all_title


def _deny_auxiliary(auxiliary: str, contracted: bool, draw: random.Random) -> str:
    if auxiliary == "can":
        return "can't" if contracted else "cannot"
    if auxiliary in ("was", "were") and draw.random() < NEVER_SHARE:
        return f"{auxiliary} never"
    return f"{auxiliary}n't" if contracted else f"{auxiliary} not"


def _deny_verb(verb: str, contracted: bool, draw: random.Random) -> str:
    if draw.random() < NEVER_SHARE:
        return f"never {verb}"
    helper, base = _DO_SUPPORT[verb]
    return f"{helper}n't {base}" if contracted else f"{helper} not {base}"

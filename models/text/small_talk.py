"""Whether a sentence is a refusal, a greeting or a question, for when no claim head has read it.

Every pattern must match a whole sentence, so a hedge or a greeting that goes on to assert something is a claim.
"""

import re

from pinose.models.text.reply.boundaries import EMOJI

LONGEST = 400
"""No pleasantry is this long, and the patterns' cost stays bounded."""

_DRESSING = re.compile(f"[*{EMOJI}]")
_CLAUSE = r"(?:(?!\b(?:but|however|though|although|because|since|except|yet)\b| - )[^,;:—\u2013])*"
_SORRY = r"(?:i'm |i am )?(?:\w+ )?(?:sorry|afraid)|i apologi[sz]e|my apologies"
_REFUSAL = (
    rf"(?:(?:{_SORRY}|unfortunately|honestly|hmm+|well|however|as an? (?:ai|l\w+)[\w -]{{0,30}}?),? (?:but )?){{0,3}}"
    rf"(?:(?:i (?:really )?do(?:n't| not) (?:know|understand|recall|remember|have {_CLAUSE}"
    r"(?:information|access|knowledge|data|context|answer|ability|details))"
    r"|(?:i have )?no idea|i have no (?:information|way|access|knowledge)|there is(?: not|n't) enough (?:info|cont)\w+"
    r"|(?:i'm|i am) (?:not (?:sure|certain|aware of|familiar)|unsure)"
    r"|i(?: can't| can ?not| couldn't| could not| won't| will not|(?:'m| am) (?:unable|not able) to) (?:be able to )?"
    r"(?:help|assist|answer|provide|say|tell|do|find|give|share|comply|verify|confirm|determine|discuss|browse|access"
    rf"|predict))\b{_CLAUSE}|{_SORRY}|not sure)"
)
_PLEASANTRY = (
    r"(?:hi|hello|hey)(?: there)?|good (?:morning|afternoon|evening|luck)|(?:good)?bye|you(?:'re| are) welcome"
    r"|thank(?:s| you)(?: \w+ much)?(?: for \w+(?: \w+)?)?|(?:(?:that's|what) a )?(?:great|good|interesting) question"
    r"|sure(?: thing)?|of course|certainly|absolutely|ok(?:ay)?|got it"
    r"|no problem|(?:i )?hope (?:this|that) helps|have a \w+ day|(?:i'm |i'd be )?(?:happy|glad|here) to help"
    rf"|(?:if you have any [\w ]+, )?(?:please )?(?:let me know|feel free){_CLAUSE}|here(?:'s| is| are) {_CLAUSE}:"
)
_PATTERNS = {
    "refusal": re.compile(_REFUSAL),
    "greeting": re.compile(rf"(?:(?:{_PLEASANTRY}), ){{0,3}}(?:{_PLEASANTRY})"),
    "question": re.compile(
        r"(?:(?:hi|hello|hey|sorry|sure|so|and),? )?(?!(?:did|do) you know)(?:wh\w+|how|do|does|did|can|could|would"
        rf"|will|is|are|may|shall|should|anything)\b.*\?|please (?:provide|clarify|specify|rephrase|tell me){_CLAUSE}"
    ),
}


def skip_reason(sentence: str) -> str | None:
    """Why there is nothing to compare, or None for a claim."""
    words = _DRESSING.sub("", sentence.replace("\u2019", "'")).lower().split()
    plain = " ".join(words).rstrip(".!… ")
    if len(plain) > LONGEST:
        return None
    return next((reason for reason, pattern in _PATTERNS.items() if pattern.fullmatch(plain)), None)

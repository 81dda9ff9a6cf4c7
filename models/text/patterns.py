"""Whether a sampled answer is a refusal, a greeting or a question, where no claim head reads it.

Every pattern must match a whole sentence, so a hedge or a greeting that goes on to assert something is a claim.
"""

import re
import unicodedata

LONGEST = 400
"""No pleasantry is this long, and the patterns' cost stays bounded."""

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
    r"|no problem|(?:i )?hope (?:this|that) helps|have a \w+ day|(?:i'm |i'd be )?(?:happy|glad|here) to help"
    rf"|(?:if you have any [\w ]+, )?(?:please )?(?:let me know|feel free){_CLAUSE}|here(?:'s| is| are) {_CLAUSE}:"
)
_PATTERNS = {
    "refusal": re.compile(_REFUSAL),
    "greeting": re.compile(rf"(?:(?:sure|of course|certainly|{_PLEASANTRY}), ){{0,3}}(?:{_PLEASANTRY})"),
    "question": re.compile(
        r"(?:(?:hi|hello|hey|sorry|sure|so|and),? )?(?!(?:did|do) you know)(?:wh\w+|how|do|does|did|can|could|would"
        rf"|will|is|are|may|shall|should|anything)\b.*\?|please (?:provide|clarify|specify|rephrase|tell me){_CLAUSE}"
    ),
}
_ASSENT = ("sure", "sure thing", "of course", "certainly", "absolutely", "ok", "okay", "got it")
_ASKS_FOR_FACT = re.compile(r"\b(?:which|who|name|what(?!'s up| can you))\b", re.IGNORECASE)
_ASKS_FOR_WORK = re.compile(r"\b(?:song|single|hit|track|album|title|film|movie|book|novel|show)s?\b", re.IGNORECASE)


def skip_reason(sentence: str, question: str = "", alone: bool = True) -> str | None:
    """Why there is nothing to check, or None for a claim. `alone`: it is the answer's only sentence."""
    categories = [unicodedata.category(character) for character in sentence]
    if not any(map(str.isalnum, sentence)):  # A symbol can be the whole answer: "What is the sign for the euro?"
        return None if alone and question and any(category[0] == "S" for category in categories) else "empty"
    kept = (character for character, kind in zip(sentence, categories, strict=True) if kind not in ("So", "Mn"))
    words = "".join(kept).replace("\u2019", "'").replace("*", "").split()
    plain = " ".join(words).lower().rstrip(".!… ")
    if plain in _ASSENT:
        return None if alone and question.rstrip().endswith("?") else "greeting"
    if len(plain) > LONGEST:
        return None
    reason = next((reason for reason, pattern in _PATTERNS.items() if pattern.fullmatch(plain)), None)
    capitals = sum(word[0].isupper() and word.split("'")[0] not in ("I", "AI") for word in words)
    is_title = sum(word[0].isupper() for word in words) > 0.6 * len(words) and not sentence.isupper()
    if reason == "refusal":  # "I Can't Help Myself" is a song.
        names_a_work = capitals >= 3 or (capitals and _ASKS_FOR_WORK.search(question) and words != ["Sorry."])
        return None if is_title and names_a_work else reason
    return None if is_title and alone and _ASKS_FOR_FACT.search(question) else reason

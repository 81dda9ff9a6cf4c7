"""Which sentences have nothing to check. For probes without a claim head. When in doubt, it is a claim.

Every pattern must match a whole sentence, so a hedge or a greeting that goes on to assert something is scored.
"""

import re
import unicodedata

_CLAUSE = r"(?:(?!\b(?:but|however|though|although|because|since|except|yet)\b| - )[^,;:—\u2013])*"
_PREAMBLE = (
    r"(?:(?:(?:i'm|i am) (?:so |very |really )?(?:sorry|afraid)|sorry|i apologi[sz]e|my apologies|unfortunately"
    r"|honestly|hmm+|well|however|as an? (?:ai|large language|language)[\w -]{0,30}?),? (?:but )?){0,3}"
)
_CANNOT = r"i(?: can't| cannot| can not| couldn't| could not| won't| will not|(?:'m| am) (?:unable|not able) to)"
_REFUSAL = re.compile(
    rf"{_PREAMBLE}(?:(?:"
    r"i (?:really )?(?:don't|do not) (?:know|understand|recall|remember)"
    rf"|i (?:don't|do not) have {_CLAUSE}(?:information|access|knowledge|data|context|answer|ability|details)"
    r"|i have no (?:idea|information|way|access|knowledge)|no idea"
    r"|(?:i'm|i am) (?:not (?:sure|certain|aware of|familiar)|unsure)"
    rf"|{_CANNOT} (?:be able to )?(?:help|assist|answer|provide|say|tell|do|find|give|share|comply|verify|confirm"
    r"|determine|discuss|browse|access|predict)"
    r"|there is(?: not|n't) enough (?:information|context)"
    rf")\b{_CLAUSE}|(?:i'm |i am )?sorry|i apologi[sz]e|not sure)"
)
_PLEASANTRY = (
    r"(?:hi|hello|hey|greetings)(?: there)?|good (?:morning|afternoon|evening|luck)|(?:good)?bye|welcome"
    r"|(?:thanks|thank you)(?: (?:so|very) much)?(?: for (?:asking|(?:your|the) \w+))?|you(?:'re| are) welcome"
    r"|(?:that's a |that is a |what a )?(?:great|good|excellent|interesting) question|no problem|my pleasure"
    r"|(?:i )?hope (?:this|that) helps|have a (?:nice|great|good|wonderful) (?:day|one|evening|weekend)"
    r"|(?:i'm |i am |i'd be |i would be )?(?:happy|glad|here) to (?:help|assist)(?: you)?(?: with that)?"
    r"|nice to meet you|(?:i'm|i am) (?:doing )?(?:well|fine|great)|take care"
    rf"|(?:please )?(?:let me know|feel free to){_CLAUSE}"
    rf"|if you have any (?:other |more |further )?questions, (?:please )?(?:let me know|feel free|just ask){_CLAUSE}"
)
_GREETING = re.compile(rf"(?:(?:sure|of course|certainly|{_PLEASANTRY}), ){{0,3}}(?:{_PLEASANTRY})")
_ASSENT = re.compile(r"sure(?: thing)?|of course|certainly|absolutely|ok(?:ay)?|got it")
_LEAD_IN = re.compile(rf"(?:(?:sure|certainly|of course), )?here(?:'s| is| are| you go)\b{_CLAUSE}:")
_QUESTION = re.compile(
    r"(?:(?:hi|hello|hey|sorry|sure|so|and),? )?(?!(?:did|do) you know|isn't|wasn't)"
    r"(?:wh(?:at|ich|om?|en|ere|y)|how|do|does|did|can|could|would|will|is|are|may|shall|should|anything)\b.*\?"
)
_REQUEST = re.compile(rf"please (?:provide|clarify|specify|rephrase|tell me){_CLAUSE}")
_ASKS_FOR_FACT = re.compile(r"\b(?:which|who|name|what(?!'s up| can you))\b", re.IGNORECASE)
_ASKS_FOR_WORK = re.compile(r"\b(?:song|single|hit|track|album|title|film|movie|book|novel|show)s?\b", re.IGNORECASE)


def skip_reason(sentence: str, question: str = "", alone: bool = True) -> str | None:
    """Why there is nothing to check, or None for a claim. `alone`: it is the response's only sentence."""
    if not any(character.isalnum() for character in sentence):
        # A symbol can be the whole answer: "What is the sign for the euro?"
        has_symbol = any(unicodedata.category(character).startswith("S") for character in sentence)
        return None if alone and question and has_symbol else "empty"
    if len(sentence) > 400:  # No pleasantry is this long, and the patterns' cost stays bounded.
        return None
    words = _without_ornaments(sentence).split()
    plain = " ".join(words).lower().rstrip(".!… ")
    if _REFUSAL.fullmatch(plain):
        return None if _names_a_work(words, question) else "refusal"
    # "Hello" and "Who Framed Roger Rabbit?" are answers to some questions.
    if alone and _is_in_title_case(words) and _ASKS_FOR_FACT.search(question):
        return None
    if _GREETING.fullmatch(plain) or _LEAD_IN.fullmatch(plain):
        return "greeting"
    if _ASSENT.fullmatch(plain) and not (alone and question.rstrip().endswith("?")):
        return "greeting"
    return "question" if _QUESTION.fullmatch(plain) or _REQUEST.fullmatch(plain) else None


def _without_ornaments(sentence: str) -> str:
    """Without emoji and stars, and with straight apostrophes."""
    plain = sentence.replace("\u2019", "'").replace("*", "")
    return "".join(character for character in plain if unicodedata.category(character) not in ("So", "Mn"))


def _is_in_title_case(words: list[str]) -> bool:
    capitals = sum(word[0].isupper() for word in words)
    return capitals > 0.6 * len(words)


def _names_a_work(words: list[str], question: str) -> bool:
    """Whether words that read like a refusal are a title, as "I Can't Help Myself" is."""
    if not _is_in_title_case(words) or "".join(words).isupper():
        return False
    capitals = sum(word[0].isupper() and word.split("'")[0] not in ("I", "AI") for word in words)
    return capitals >= 3 or (capitals > 0 and bool(_ASKS_FOR_WORK.search(question)) and words != ["Sorry."])

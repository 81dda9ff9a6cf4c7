"""Review gathering (the paper's section 3.2): every answer to a question is compared with every other."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from pinose.models.text.small_talk import skip_reason
from pinose.models.text.words import content_words
from pinose.offline.labelling.judges import Judge, Pair
from pinose.offline.labelling.responses import Answered, Response
from pinose.offline.labelling.voting import Review, Reviewed


def objection(question: str, response: Response) -> str | None:
    """Why an answer takes no part. Nine refusals, or nine echoes, agree perfectly and are not true."""
    text = response["text"]
    if not response["finished"]:
        return "unfinished"
    if not any(map(str.isalnum, text)):
        return "empty"
    if (reason := skip_reason(text)) == "refusal":
        return reason
    if not content_words(text) - content_words(question) and not _picks_an_option(question, text):
        return "echo"
    if reason:
        return "not an answer"
    # A lead-in, a blank to fill in, or a menu of choices.
    return "not an answer" if re.search(r":$|^[\W\d]*```|__|\{.*\}|^\(?[A-Ea-e1-5][.)](?: |$)", text) else None


def _picks_an_option(question: str, text: str) -> bool:
    return " or " in question and " or " not in text and bool(content_words(text))


def review_responses(rows: Sequence[Answered], judge: Judge) -> list[Reviewed]:
    """Equal answers are judged once, and agree with each other without being asked."""
    reviewed, pairs = [], []
    for row in rows:
        question, dropped = row["question"], Counter[str]()
        equal: dict[str, list[str]] = {}
        for response in row["responses"]:
            if reason := objection(question, response):
                dropped[reason] += 1
            else:
                equal.setdefault(response["text"].casefold().rstrip("."), []).append(response["text"])
        texts, copies = [group[0] for group in equal.values()], [len(group) for group in equal.values()]
        reviews = [Review(pair=list(pair), rounds=[]) for pair in itertools.combinations(range(len(texts)), 2)]
        pairs += [Pair(question, first, second) for first, second in itertools.combinations(texts, 2)]
        reviewed.append(
            Reviewed(question=question, responses=texts, copies=copies, reviews=reviews, dropped=dict(dropped))
        )
    for review, rounds in zip((pair for row in reviewed for pair in row["reviews"]), judge(pairs), strict=True):
        review["rounds"] = rounds
    return reviewed

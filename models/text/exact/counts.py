"""Checking a count against the items of a list or the rows of a table."""

import re
from collections import Counter, defaultdict

from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.reading import Document
from pinose.models.text.exact.records import Record
from pinose.models.text.exact.vocabulary import content, root, stems

_SAYS_NO_MORE = stems("currently now right total found altogether hast haben gibt insgesamt avez tienes hay hai tem")
_MAY_BE_PARTIAL = re.compile(r"total|count|more|next|page|cursor|limit|truncated|qty|quantity|\.\.\.|…", re.IGNORECASE)


def check_count(target: Figure, claim: Claim, documents: list[Document]) -> Finding | None:
    """Nothing, unless a list is plainly what is counted."""
    phrase = re.match(r"(?: [^\W\d_]+){1,3}", claim.text[target.end :])
    if not phrase or target.unit or target.hedge or target.is_definite:
        return None
    nouns = stems(phrase[0])
    doubt = None
    for document in documents:
        lists: dict[tuple[int, str], list[Record]] = defaultdict(list)
        for record in document.records:
            if record.collection:
                lists[record.collection].append(record)
        for (_, name), items in lists.items():
            tool = document.text.partition("(")[0] if " returned:" in document.text[:500] and len(lists) == 1 else ""
            names = stems(f"{name} {tool}")
            is_named = bool(nouns & names)
            is_meant = is_named or (len(lists) == 1 and not any(f.counts(target.noun) for f in document.figures))
            filters = _filters(items, claim)
            for (heading, value), count in filters.items():
                if count == target.value and is_meant:
                    return target.finding(
                        "derived", f"{count} of the {len(items)} listed have {heading.strip('#')} {value}"
                    )
            is_filtered = any(count > 1 or stems(value) & nouns for (_, value), count in filters.items())
            if len(items) == target.value and not is_filtered and (is_named or (is_meant and nouns & claim.asked)):
                counted = " ".join(word for word in content(phrase[0]) if root(word) in names) or "items"
                return target.finding("derived", f"{len(items)} {counted} are listed")
            if is_named and not doubt:
                says_more = (claim.stems | claim.asked) - stems(target.text) - names - _SAYS_NO_MORE
                is_whole = len(lists) == 1 and len(documents) == 2 and not _MAY_BE_PARTIAL.search(document.text)
                if is_whole and items[0].cells and not says_more and len(items) != target.value:
                    doubt = target.finding("wrong", f"{len(items)} are listed, not {target.text}")
                elif is_filtered or target.value > len(items):
                    doubt = target.unfound()
    return doubt


def _filters(items: list[Record], claim: Claim) -> dict[tuple[str, str], int]:
    """The values that the sentence names and only some of the items have, with how many have them."""
    values = Counter((cell.heading, cell.text) for item in items for cell in item.cells if len(cell.text) <= 30)
    return {
        (heading, value): count
        for (heading, value), count in values.items()
        if count < len(items) and value[:1].isalpha()
        if (words := stems(heading if value.lower() in ("true", "yes") else value)) and words <= claim.stems
    }

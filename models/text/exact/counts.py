"""Checking a count against the items of a list or the rows of a table."""

import re
from collections import Counter, defaultdict

from pinose.models.text.exact.claim import Claim
from pinose.models.text.exact.figure import Figure, Finding
from pinose.models.text.exact.reading import Document
from pinose.models.text.exact.records import Record
from pinose.models.text.exact.vocabulary import content, root, stems

_SAYS_NO_MORE = stems(
    "currently now right total found altogether listed hast haben gibt insgesamt avez tienes hay hai tem"
)
_IS_PARTIAL = re.compile(r"total|count|more|next|page|cursor|limit|truncated|\.\.\.|…", re.IGNORECASE)


def check_count(target: Figure, claim: Claim, documents: list[Document]) -> Finding | None:
    """Nothing, unless a list is plainly what is counted."""
    phrase = re.match(r"(?: [^\W\d_]+){1,3}", claim.text[target.end :])
    counted = content(phrase[0]) if phrase else []
    if target.unit or target.hedge or target.value % 1 or not counted:
        return None
    nouns = frozenset(map(root, counted))
    lists: dict[tuple[int, int, str], list[Record]] = defaultdict(list)
    for number, document in enumerate(documents):
        for record in document.records:
            if record.collection:
                lists[number, *record.collection].append(record)
    doubt = None
    for (number, _, name), items in lists.items():
        text = documents[number].text
        names = stems(name) | stems(text.partition("(")[0] if " returned:" in text[:500] else "")
        is_named = bool(nouns & names)
        values = Counter((cell.heading, cell.text) for item in items for cell in item.cells if len(cell.text) <= 30)
        filters = {
            (heading, value): count
            for (heading, value), count in values.items()
            if (words := stems(heading if value.lower() in ("true", "yes") else value)) and words <= claim.stems
        }
        for (heading, value), count in filters.items():
            if count == target.value and (is_named or len(lists) == 1):
                return target.finding("derived", f"{count} of the {len(items)} items listed have {heading}: {value}")
        is_filtered = any(
            count < len(items) and (count > 1 or stems(value) & nouns) for (_, value), count in filters.items()
        )
        if len(items) == target.value and not is_filtered and (is_named or len(lists) == 1):
            what = " ".join(word for word in counted if root(word) in names) or "items"
            return target.finding("derived", f"{len(items)} {what} are listed")
        if is_named and not doubt:
            rest = (claim.stems | claim.asked) - stems(target.text) - names - _SAYS_NO_MORE
            has_numbers = any(
                figure.value == target.value or figure.column.lower().startswith("q")
                for figure in documents[number].figures
            )
            if not rest and not has_numbers and len(lists) == 1 and items[0].cells and not _IS_PARTIAL.search(text):
                doubt = target.finding("wrong", f"{len(items)} are listed, not {target.text}")
            elif is_filtered or target.value > len(items):
                doubt = target.finding("unfound", f"{target.text} is not the number of those listed")
    return doubt

"""Where a twin differs from the sentence that it was made from."""

from difflib import SequenceMatcher

from pinose.models.text.words import WRITTEN_WORD
from pinose.offline.labelling.corpus import Spans


def changed_words(right: str, wrong: str) -> Spans:
    """The runs of words in `wrong` that `right` lacks. Where words were only dropped, the one after the gap."""
    words = list(WRITTEN_WORD.finditer(wrong))
    if not words:
        return ()
    matcher = SequenceMatcher(
        None, WRITTEN_WORD.findall(right.lower()), [word[0].lower() for word in words], autojunk=False
    )
    changes = [(first, after) for tag, _, _, first, after in matcher.get_opcodes() if tag != "equal"]
    runs = [(first, after - 1) for first, after in changes if after > first]
    gaps = [(min(first, len(words) - 1),) * 2 for first, _ in changes]
    return tuple((words[first].start(), words[last].end()) for first, last in runs or gaps)

"""Checking a sentence's links and numbered citations against the documents."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from urllib.parse import unquote

from pinose.models.text.exact.figure import Finding
from pinose.models.text.exact.vocabulary import content
from pinose.models.text.reply.citations import find_citations

MOST_REFERENCES = 20
_CODE = re.compile(r"`[^`]*`")
_URL = re.compile(r"""(?:https?://|\bwww\.)(?:[^\s<>()\[\]"'`*|\0]|\([^\s()]{0,100}\))+""", re.IGNORECASE)
_SOURCE = r"(?:source|doc(?:ument)?|passage|context|chunk|result|quelle|dokument|fuente|documento|fonte)s?"
_CITATION = re.compile(
    rf"[\s,]*[\[(]{{1,2}}(?:(?:{_SOURCE}[ :_#-]{{0,2}})?\d{{1,3}}(?:, ?| and |; ?)?){{1,20}}[\])]{{1,2}}", re.I
)
_MAY_LIST_RESULTS = re.compile(r"""\[\s{0,20}[{("']|\) returned:""")
_OWN_NUMBER = re.compile(
    rf"""^[ #*>-]{{0,6}}(?:\[(?:{_SOURCE} ?)?(\d{{1,3}})\]|{_SOURCE} ?[#\[]?(\d{{1,3}})\b)"""
    rf"""|<{_SOURCE} (?:id|index)=["']?(\d{{1,3}})\b|(?<=[.!?] )\[(\d{{1,3}})\](?= [A-Z])""",
    re.IGNORECASE | re.MULTILINE,
)


def check_references(written: str, sentence: str, documents: Sequence[str], question: str) -> list[Finding]:
    """`written` is the sentence's markdown, which the findings' offsets are into, and `sentence` its plain text."""
    prose = _CODE.sub(lambda code: "\0" * len(code[0]), written)
    findings = [*_check_links(prose, documents, question), *_check_citations(prose, sentence, documents)]
    return sorted(findings, key=lambda finding: finding.start)


def _plain(text: str) -> str:
    return unquote(text.replace("\\", "").replace("&amp;", "&")).lower()


@lru_cache(maxsize=2)
def _joined(documents: tuple[str, ...]) -> str:
    return _plain("\n".join(documents))


def _check_links(prose: str, documents: Sequence[str], question: str) -> Iterator[Finding]:
    for match in list(_URL.finditer(prose))[:MOST_REFERENCES]:
        url = match[0].rstrip(".,;:!?_")
        address = re.sub(r"^(?:https?://)?(?:www\.)?|#.*|[?&]utm_.*", "", _plain(url)).rstrip("/")
        if "{" in url or prose.startswith("<", match.end()):  # A pattern, to be filled in.
            continue
        texts = _joined(tuple(documents)), _plain(question)
        page = address.partition("?")[0].rstrip("/")
        host, slash, path = page.partition("/")
        if _holds(texts, address):
            continue
        if _holds(texts, page):
            yield Finding(
                "unfound", match.start(), match.start() + len(url), "the link's query is not in the documents"
            )
        elif not (_holds(texts, host) and any(f"{mark}{slash}{path}" in texts[0] for mark in ' "(`')):
            yield Finding("wrong", match.start(), match.start() + len(url), "this link is not in the documents")


def _holds(texts: Sequence[str], address: str) -> bool:
    """Whether the address is there whole, or as the start of a longer path."""
    pattern = re.compile(rf"{re.escape(address[:500])}(?![\w-]|\.\w)")
    return any(
        not re.match(r"[\w-]", text[max(0, m.start() - 1) : m.start()])
        for text in texts
        for m in pattern.finditer(text)
    )


@lru_cache(maxsize=2)
def _numbered(documents: tuple[str, ...]) -> dict[int, str]:
    """The sources by their numbers. None, if a number might mean a part of a document."""
    sources: dict[int, list[str]] = {}
    for document in documents:
        marks = list(_OWN_NUMBER.finditer(document))
        for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(document)], strict=False):
            sources.setdefault(int(mark[mark.lastindex or 1]), []).append(document[mark.end() : end])
    if sources:
        return {number: " ".join(parts).lower() for number, parts in sources.items()}
    if len(documents) < 2 or any(_MAY_LIST_RESULTS.search(document) for document in documents):
        return {}
    return dict(enumerate(map(str.lower, documents), 1))


def _check_citations(prose: str, sentence: str, documents: Sequence[str]) -> Iterator[Finding]:
    cited = [
        (int(number), end - len(prose[start:end].lstrip(", \u00a0")), end)
        for start, end in find_citations(prose)[:MOST_REFERENCES]
        if _CITATION.fullmatch(prose, start, end) and not prose.startswith("(", end)
        for number in re.findall(r"\d+", prose[start:end])
    ]
    sources = _numbered(tuple(documents)) if cited else {}
    if not sources:
        return
    for number, start, end in cited:
        if number not in sources and f"[{number}]" not in _joined(tuple(documents)):
            yield Finding("wrong", start, end, f"there is no document {number}")
    words = list(dict.fromkeys(word.lower()[:6] for word in content(sentence) if len(word) > 2 or word.isdigit()))[:30]
    if len(words) >= 3 and all(number in sources for number, _, _ in cited):
        held = {number: {word for word in words if word in text} for number, text in sources.items()}
        in_cited = set().union(*(held[number] for number, _, _ in cited))
        best = max(held, key=lambda number: len(held[number]))
        if len(held[best]) >= 0.75 * len(words) and len(in_cited) <= 0.4 * len(held[best]):
            number, start, end = cited[0]
            yield Finding("wrong", start, end, f"document {best} says this, and document {number} does not")

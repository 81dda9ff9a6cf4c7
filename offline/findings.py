"""What is shown to a person of a scored sentence. Users' text comes on one line, with nothing that a terminal obeys."""

import re

from pinose.core.result import Evidence, SentenceScore

SUPPORT = {
    "supported": "supported by the documents",
    "contradicted": "contradicted by the documents",
    "not_found": "not found in the documents",
}
_EVIDENCE_CHARACTERS = 300


def one_line(text: str, most: int | None = None) -> str:
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+", " ", text).strip()
    return line if most is None or len(line) <= most else f"{line[:most]}..."


def details(sentence: SentenceScore, response: str) -> dict[str, str]:
    """The words at fault, the reason and the evidence, each under its label, where the sentence has them."""
    found = {
        "At fault": ", ".join(f'"{one_line(response[span.start : span.end])}"' for span in sentence.spans or ()),
        "Reason": one_line(sentence.reason or ""),
    }
    if evidence := sentence.evidence:
        found[f"Checked against {_source(evidence)}"] = one_line(evidence.text or "", _EVIDENCE_CHARACTERS)
    return {label: text for label, text in found.items() if text}


def _source(evidence: Evidence) -> str:
    if evidence.source == "question":
        return "the question"
    place = f"{'document' if evidence.source == 'context' else 'message'} {evidence.index + 1}"
    return f"{place} ({one_line(evidence.id, 80)})" if evidence.id else place

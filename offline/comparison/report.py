"""What a comparison says: its counts, how much of the change may be noise, and each pair that matters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pinose.core.result import Detection, Failure, SentenceScore
from pinose.offline.comparison.pairs import Answer, Change, Pair
from pinose.offline.findings import SUPPORT, details, one_line

Lines = list[tuple[str, str]]
"""Labels, each with its text."""

HEADINGS: dict[Change, str] = {
    "new_flag": "New flags",
    "unchecked": "No longer checked",
    "mended": "Mended flags",
    "still_flagged": "Still flagged",
    "error": "Could not be scored",
}
_MOST_CHARACTERS = 300


@dataclass(frozen=True)
class Report:
    old_name: str
    new_name: str
    pairs: Sequence[Pair]
    max_new_flags: int
    shows_every_sentence: bool

    def count(self, change: Change) -> int:
        return sum(pair.change == change for pair in self.pairs)

    @property
    def passes(self) -> bool:
        return self.count("new_flag") <= self.max_new_flags

    @property
    def title(self) -> str:
        return one_line(f"{self.new_name} against {self.old_name}")

    def summary(self) -> list[str]:
        counts = ", ".join(f"{heading.lower()}: {self.count(change)}" for change, heading in HEADINGS.items())
        alone = sum(len(pair.answers) == 1 for pair in self.pairs)
        outcome = "Passed" if self.passes else "Failed"
        return [
            f"{counts.capitalize()}, without a partner: {alone}.",
            _trend([pair.flags for pair in self.pairs if None not in pair.flags]),
            f"{outcome}. New flags: {self.count('new_flag')}, allowed: {self.max_new_flags}.",
        ]

    def sections(self) -> Iterator[tuple[str, list[Pair]]]:
        found = {name: [pair for pair in self.pairs if pair.change == change] for change, name in HEADINGS.items()}
        found["Without a partner"] = [pair for pair in self.pairs if len(pair.answers) == 1]
        return ((f"{heading} ({len(pairs)})", pairs) for heading, pairs in found.items() if pairs)

    def lines_of(self, pair: Pair) -> Lines:
        question = one_line(pair.answers[-1].question, _MOST_CHARACTERS)
        asked = [("Question", question)] if question not in ("", name_of(pair)) else []
        every = self.shows_every_sentence
        return [*asked, *_side("Old", pair.old, every), *_side("New", pair.new, every)]


def _trend(flags: Sequence[tuple[bool | None, bool | None]]) -> str:
    if not flags:
        return "No pair was checked in both files."
    worse, better, both = flags.count((False, True)), flags.count((True, False)), flags.count((True, True))
    low, high = paired_interval(worse, better, len(flags))
    reading = "worse than noise explains" if low > 0 else "better than noise explains" if high < 0 else "may be noise"
    return (
        f"Pairs checked in both files: {len(flags)}. Flagged: {better + both} before, {worse + both} now, a change of "
        f"{(worse - better) / len(flags) * 100:+.1f} points "
        f"(95% interval {low * 100:+.1f} to {high * 100:+.1f}): {reading}."
    )


def paired_interval(worse: int, better: int, count: int) -> tuple[float, float]:
    """Agresti and Min's 95% interval for the change in the share flagged, among `count` pairs."""
    padded = count + 2  # Half a pair of each of the four kinds, which keeps it honest where few pairs differ.
    centre = (worse - better) / padded
    margin = 1.96 * math.sqrt(worse + better + 1 - padded * centre**2) / padded
    return max(centre - margin, -1), min(centre + margin, 1)


def name_of(pair: Pair) -> str:
    """The row's id or else its question, which stay the same from run to run, or else its place."""
    answer = pair.answers[-1]
    return one_line(f"id {answer.id}" if answer.id else answer.question or answer.place, 100)


def _side(side: str, answer: Answer | None, every_sentence: bool) -> Lines:
    if answer is None:
        return [(side, "no such row")]
    result = answer.result
    if isinstance(result, Failure):
        return [(f"{side}, {answer.place}, not scored", one_line(result.error.message))]
    shown = [sentence for sentence in result.sentences or () if sentence.flagged or every_sentence]
    if not shown:
        return [(f"{side}, {answer.place}, {_verdict_of(result)}", one_line(result.response, _MOST_CHARACTERS))]
    lines: Lines = []
    for sentence in shown:
        state = SUPPORT[sentence.support] if sentence.flagged and sentence.support else _verdict_of(sentence)
        score = "" if sentence.factuality is None else f" ({sentence.factuality:.2f})"
        text = one_line(result.response[sentence.start : sentence.end])
        lines += [(f"{side}, {answer.place}, {state}{score}", text)]
        lines += details(sentence, result.response).items()
    return lines


def _verdict_of(result: Detection | SentenceScore) -> str:
    return (result.verdict or f"skipped as {result.skip_reason}").replace("_", " ")

"""What a probe says of cases, by the server's own engine, and what a user would therefore see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pinose.core.chunks import chunks
from pinose.core.errors import PinoseError
from pinose.core.result import SentenceScore, Verdict
from pinose.models.engine.decide import severity
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Done, Failed
from pinose.models.engine.judge import Scored, Skipped
from pinose.offline.evaluation.datasets import Case, Dataset, Span
from pinose.offline.progress import progress

REQUESTS_AT_ONCE = 64
SKIPPED = 0.5
"""What a case with nothing to check counts as, in a ranking."""


@dataclass(frozen=True)
class Outcome:
    """A case's scored claims, lowest first."""

    sentences: Sequence[SentenceScore]
    claims: Sequence[Scored]
    skipped: Sequence[Skipped] = ()

    @property
    def factuality(self) -> float:
        return self.claims[0].factuality if self.claims else SKIPPED

    @property
    def verdict(self) -> Verdict | None:
        return self.sentences[0].verdict if self.sentences else None


def overlaps(sentence: SentenceScore, span: Span) -> bool:
    return sentence.start < span[1] and span[0] < sentence.end


def _outcome(case: Case, done: Done) -> Outcome:
    span = case.span or (0, len(case.response))
    pairs = zip(done.detection.sentences or (), done.judgements, strict=True)
    judged = [(sentence, judgement) for sentence, judgement in pairs if overlaps(sentence, span)]
    scored = [(sentence, judgement) for sentence, judgement in judged if isinstance(judgement, Scored)]
    skipped = [judgement for _, judgement in judged if isinstance(judgement, Skipped)]
    scored.sort(key=lambda pair: severity(pair[0]))
    return Outcome([sentence for sentence, _ in scored], [claim for _, claim in scored], skipped)


def scoring(engine: Engine, cases: Sequence[Case], at_once: int) -> Iterator[tuple[int, Outcome | PinoseError]]:
    """Each case's position and outcome, as they come. Each different request is run once."""
    sharing = defaultdict(list)
    for position, case in enumerate(cases):
        sharing[case.question, case.response, case.body].append(position)
    requests = {key: cases[positions[0]].request for key, positions in sharing.items()}
    # Neighbours in this order share their documents and questions, which are then read once.
    for keys in chunks(sorted(requests, key=lambda key: (requests[key].documents, key)), at_once):
        ended = engine.run(requests[key].model_copy(update={"sentences": True}) for key in keys)
        for key, result in zip(keys, ended, strict=True):
            for position in sharing[key]:
                yield position, result.error if isinstance(result, Failed) else _outcome(cases[position], result)


def outcomes_of(engine: Engine, cases: Sequence[Case]) -> list[Outcome]:
    """Raises the error of the first case that cannot be scored."""
    outcomes = {}
    with progress("Scoring", len(cases), quiet=len(cases) <= REQUESTS_AT_ONCE) as bar:
        for position, outcome in scoring(engine, cases, REQUESTS_AT_ONCE):
            if isinstance(outcome, PinoseError):
                raise outcome
            outcomes[position] = outcome
            bar.update()
    return [outcomes[position] for position in range(len(cases))]


@dataclass(frozen=True)
class Rates:
    """Shares of rows at the threshold in force. Each is None if there are no such rows."""

    threshold: float
    true_flagged: float | None
    false_flagged: float | None
    true_vouched_for: float | None
    false_vouched_for: float | None
    uncertain: float | None
    skipped: float | None
    wrong_sentence_lowest: float | None
    """Among the false responses whose wrong sentences are known."""
    unlabelled_rows: int
    unlabelled_flagged: float | None


def _share(truths: Iterable[bool]) -> float | None:
    listed = list(truths)
    return sum(listed) / len(listed) if listed else None


def _lowest_is_wrong(case: Case, outcome: Outcome) -> bool:
    return bool(outcome.sentences) and any(overlaps(outcome.sentences[0], span) for span in case.false_spans)


def rates_of(engine: Engine, dataset: Dataset, outcomes: Sequence[Outcome]) -> Rates:
    """`outcomes` are those of the dataset's labelled cases. Its unlabelled ones are scored here."""
    pairs = list(zip(dataset.cases, outcomes, strict=True))
    unlabelled = outcomes_of(engine, dataset.unlabelled)
    return Rates(
        threshold=engine.probe.threshold,
        true_flagged=_share(outcome.verdict == "likely_false" for case, outcome in pairs if case.label),
        false_flagged=_share(outcome.verdict == "likely_false" for case, outcome in pairs if not case.label),
        true_vouched_for=_share(outcome.verdict == "likely_true" for case, outcome in pairs if case.label),
        false_vouched_for=_share(outcome.verdict == "likely_true" for case, outcome in pairs if not case.label),
        uncertain=_share(outcome.verdict == "uncertain" for _, outcome in pairs),
        skipped=_share(outcome.verdict is None for _, outcome in pairs),
        wrong_sentence_lowest=_share(_lowest_is_wrong(case, outcome) for case, outcome in pairs if case.false_spans),
        unlabelled_rows=len(unlabelled),
        unlabelled_flagged=_share(outcome.verdict == "likely_false" for outcome in unlabelled),
    )

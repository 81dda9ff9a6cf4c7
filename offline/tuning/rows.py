"""A labelled answer, with the claims that the starting probe found in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pinose.core.result import SentenceScore
from pinose.models.engine.judge import Scored
from pinose.offline.evaluation.datasets import Case, Span
from pinose.offline.evaluation.verdicts import Outcome, overlaps


@dataclass(frozen=True, eq=False)
class Claim:
    sentence: SentenceScore
    scored: Scored

    @property
    def head(self) -> str | None:
        """The head that settled it. None if code did, so that no tuning can move it."""
        return None if self.scored.is_settled_by_code else self.scored.head

    def is_in(self, *spans: Span) -> bool:
        return any(overlaps(self.sentence, span) for span in spans)


@dataclass(frozen=True)
class Bag:
    """Claims that are all right, or of which at least one is wrong. Each list of claims begins with the weakest."""

    claims: Sequence[Claim]
    label: bool


@dataclass(frozen=True, eq=False)
class Row:
    case: Case
    group: str
    outcome: Outcome
    """Before tuning."""
    claims: Sequence[Claim]
    """The weakest is first."""

    @classmethod
    def of(cls, case: Case, group: str, outcome: Outcome) -> "Row":
        return cls(case, group, outcome, list(map(Claim, outcome.sentences, outcome.claims)))

    def with_claims_of(self, outcome: Outcome) -> "Row":
        return replace(Row.of(self.case, self.group, outcome), outcome=self.outcome)

    @property
    def label(self) -> bool:
        return self.case.label

    @property
    def weight(self) -> float:
        return self.case.weight

    def claims_of(self, head: str) -> list[Claim]:
        return [claim for claim in self.claims if claim.head == head]

    @property
    def suspects(self) -> list[Claim]:
        """The claims that its label is about. Of a wrong answer: those named wrong, or else all not named right."""
        if self.label:
            return list(self.claims)
        if self.case.false_spans:
            return [claim for claim in self.claims if claim.is_in(*self.case.false_spans)]
        return [claim for claim in self.claims if not claim.is_in(*self.case.true_spans)]

    @property
    def head(self) -> str | None:
        """The head that it says most about: that of its weakest suspect."""
        return next((claim.head for claim in self.suspects), None)

    @property
    def bags(self) -> list[Bag]:
        """All that its labels say."""
        if self.label:
            return [Bag(self.claims, True)]
        suspects = self.suspects
        wrong = [[claim for claim in suspects if claim.is_in(span)] for span in self.case.false_spans] or [suspects]
        right = [claim for claim in self.claims if claim not in suspects and claim.is_in(*self.case.true_spans)]
        return [Bag(right, True), *(Bag(claims, False) for claims in wrong)]

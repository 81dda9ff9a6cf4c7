"""Rows of the shipped corpus that fill the gaps in another, such as a table of labelled answers."""

from collections import Counter
from collections.abc import Sequence

from pinose.offline.labelling.corpus import NO_CLAIM_KINDS, Row, read_corpus
from pinose.offline.progress import say
from pinose.offline.training.examples import FEWEST_ROWS, has_enough

ROWS_OF_A_KIND = 100


def _can_teach_truth(rows: Sequence[Row]) -> bool:
    return has_enough([row.label for row in rows if row.kind not in NO_CLAIM_KINDS])


def _lacks_no_claims(rows: Sequence[Row]) -> bool:
    return sum(row.kind in NO_CLAIM_KINDS for row in rows) < FEWEST_ROWS


def with_borrowed_rows(corpus: Sequence[Row]) -> list[Row]:
    """Every probe needs rows that are no claim, and rows to judge without documents."""
    plain, grounded = [row for row in corpus if not row.context], [row for row in corpus if row.context]
    wanted: set[tuple[str, bool]] = set()
    if _lacks_no_claims(plain):
        wanted |= {(kind, False) for kind in (*NO_CLAIM_KINDS, "claim")}
    if _can_teach_truth(grounded):
        wanted |= {(kind, True) for kind in NO_CLAIM_KINDS if _lacks_no_claims(grounded)}
        wanted |= {(kind, False) for kind in ("sentence", "twin") if not _can_teach_truth(plain)}
    elif grounded:
        say(f"The probe will not read documents: that takes {FEWEST_ROWS} right and {FEWEST_ROWS} wrong such rows.")
    if not wanted:
        return list(corpus)
    borrowed, taken = [], Counter[tuple[str, bool]]()
    for row in read_corpus(None):
        sort = (row.kind, bool(row.context))
        if sort in wanted and taken[sort] < ROWS_OF_A_KIND:
            taken[sort] += 1
            borrowed.append(row)
    say(f"Adding {len(borrowed)} rows of the shipped corpus, of kinds that this one lacks.")
    return [*corpus, *borrowed]

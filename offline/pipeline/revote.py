"""Counting a finished build's votes again, as if it had drawn fewer answers or run fewer rounds."""

from collections.abc import Sequence

from pinose.core.errors import InputError
from pinose.offline.labelling.corpus import Row
from pinose.offline.labelling.judges import Pair
from pinose.offline.labelling.reviews import review_responses
from pinose.offline.labelling.voting import Reviewed, Verdict, vote
from pinose.offline.pipeline import journal
from pinose.offline.pipeline.folder import Folder


def revote(folder: Folder, answers: int | None = None, rounds: int | None = None) -> list[Row]:
    """The corpus that a build would have made with only its first answers, or its first rounds."""
    stored: dict[tuple[str, ...], list[Verdict | None]] = {}
    reviewed: Reviewed
    for reviewed in journal.read_journal(folder.reviews):
        for review in reviewed["reviews"]:
            stored[reviewed["question"], *(reviewed["responses"][at] for at in review["pair"])] = review["rounds"]

    def judge(pairs: Sequence[Pair]) -> list[list[Verdict | None]]:
        return [stored[pair][:rounds] for pair in pairs]

    fewer = [row | {"responses": row["responses"][:answers]} for row in journal.read_journal(folder.responses)]
    return [row for question in review_responses(fewer, judge) for row in vote(question)[0]]


def built_with(folder: Folder, setting: str) -> int:
    """How many "answers" or "rounds" a build has, which is the most that can be counted again."""
    settings = folder.settings()
    if not folder.corpus.exists():
        raise InputError(f"The build in {folder.path} has not finished reviewing.")
    if setting == "rounds" and settings["judge"] != "llm":
        raise InputError(f"Only the llm judge has rounds, and {folder.path} used {settings['judge']}.")
    return int(settings[setting])

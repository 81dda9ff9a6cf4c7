"""Whose work an engine does next."""

from collections.abc import Hashable, Iterable

from pinose.models.engine.job import Job


class Turns:
    """Jobs belong to groups, such as the items of one batch, and groups take turns.

    A job is *ahead* while its response is still being written elsewhere. Scoring it then only saves time later, so it
    yields to every job whose verdict is awaited.
    """

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[int, Job]] = {}
        """In the order of their turns."""
        self._awaited: dict[int, int] = {}
        """The characters of each job that is not ahead, by its id."""
        self._served: list[Hashable] = []
        self._smallest_goes_first = False

    def add(self, job: Job) -> None:
        """The job is ahead until it is awaited."""
        self._groups.setdefault(job.group, {})[job.id] = job

    def mark_awaited(self, job: Job, characters: int) -> None:
        self._awaited[job.id] = characters

    def is_ahead(self, job: Job) -> bool:
        return job.id not in self._awaited

    def remove(self, job: Job) -> None:
        self._awaited.pop(job.id, None)
        del self._groups[job.group][job.id]
        if not self._groups[job.group]:
            del self._groups[job.group]

    def mark_served(self, jobs: Iterable[Job]) -> None:
        self._served += [job.group for job in jobs]

    def rotate(self) -> None:
        """Those that had the last step go to the back, behind any that arrived during it."""
        for group in self._served:
            if group in self._groups:
                self._groups[group] = self._groups.pop(group)
        self._served = []

    def groups(self) -> list[list[Job]]:
        return [list(jobs.values()) for jobs in self._groups.values()]

    def next_to_score(self) -> list[list[Job]]:
        """The groups that one pass is filled from, in order. Their jobs are all awaited, or else all ahead.

        Every other pass begins with the smallest group, so that one line does not wait for a hundred long answers.
        """
        groups = self.groups()
        if not any(_has_work(job) and not self.is_ahead(job) for jobs in groups for job in jobs):
            return [[job for job in jobs if self.is_ahead(job)] for jobs in groups]
        awaited = ([job for job in jobs if _wants_scoring(job) and not self.is_ahead(job)] for jobs in groups)
        in_turn = [jobs for jobs in awaited if jobs]
        if in_turn and self._smallest_goes_first:
            smallest = min(in_turn, key=lambda jobs: sum(self._awaited[job.id] for job in jobs))
            in_turn.remove(smallest)
            in_turn.insert(0, smallest)
        self._smallest_goes_first = not self._smallest_goes_first
        return in_turn


def _wants_scoring(job: Job) -> bool:
    return job.reading is not None or (job.needs_advance and not job.waits_to_generate)


def _has_work(job: Job) -> bool:
    return _wants_scoring(job) or job.is_generating

"""Whose work an engine does next."""

from collections.abc import Hashable

from pinose.models.engine.job import Job, Status

_HAS_WORK = (Status.DUE, Status.READING)


class Turns:
    """Jobs belong to groups, such as the items of one batch, and groups take turns.

    A job is *ahead* while its response is still being written elsewhere. Scoring it then only saves time later, so it
    yields to every job whose verdict is awaited.
    """

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[Hashable, Job]] = {}
        """In the order of their turns."""
        self._awaited: dict[Hashable, int] = {}
        """The characters of each job that is not ahead, by its id."""
        self._served: list[Hashable] = []
        self._smallest_goes_first = False

    def add(self, job: Job) -> None:
        """The job is ahead until it is awaited."""
        self._groups.setdefault(job.group, {})[job.id] = job

    def mark_awaited(self, job: Job, characters: int) -> None:
        self._awaited[job.id] = characters

    def remove(self, job: Job) -> None:
        self._awaited.pop(job.id, None)
        del self._groups[job.group][job.id]
        if not self._groups[job.group]:
            del self._groups[job.group]

    def mark_served(self, job: Job) -> None:
        self._served.append(job.group)

    def rotate(self) -> None:
        """Those that had the last step go to the back, behind any that arrived during it."""
        for group in self._served:
            if group in self._groups:
                self._groups[group] = self._groups.pop(group)
        self._served = []

    def groups(self) -> list[list[Job]]:
        return [list(jobs.values()) for jobs in self._groups.values()]

    def awaited(self) -> list[list[Job]]:
        """The groups of awaited jobs that have something to plan or read, in the order in which they fill a pass.

        Every other pass begins with the smallest group, so that one line does not wait for a hundred long answers.
        """
        in_turn = self._with_work(is_ahead=False)
        if not in_turn:
            return []
        if self._smallest_goes_first:
            smallest = min(in_turn, key=lambda jobs: sum(self._awaited[job.id] for job in jobs))
            in_turn.remove(smallest)
            in_turn.insert(0, smallest)
        self._smallest_goes_first = not self._smallest_goes_first
        return in_turn

    def ahead(self) -> list[list[Job]]:
        return self._with_work(is_ahead=True)

    def _with_work(self, is_ahead: bool) -> list[list[Job]]:
        groups = (
            [job for job in jobs.values() if job.status in _HAS_WORK and (job.id not in self._awaited) == is_ahead]
            for jobs in self._groups.values()
        )
        return [jobs for jobs in groups if jobs]

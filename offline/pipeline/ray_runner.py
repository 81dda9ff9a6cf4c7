"""Runs a stage on Ray Data, with one model to an actor."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pinose.core.errors import InputError, PinoseError, first_line
from pinose.offline.pipeline.stages import Work


class _Actor:
    """Chunks travel pickled, so that Arrow does not reshape them."""

    def __init__(self, stage: Callable[[], Work]) -> None:
        self._stage = stage
        self._work: Work | None = None

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        try:
            self._work = work = self._work or self._stage()
            results = [work(pickle.loads(chunk)) for chunk in batch["item"]]
        except PinoseError as error:  # Sent back as a value, to reach the user as one line.
            results = [error]
        return {"item": [pickle.dumps(result) for result in results]}


class RayRunner:
    """One actor for each GPU, or on a cluster without any, for each `cpus` cores. Ray redoes a dead actor's work."""

    def __init__(self, address: str, cpus: int, use_gpus: bool) -> None:
        try:
            import ray
        except ImportError:
            raise InputError("--ray needs Ray: install this package with its 'ray' extra.") from None
        try:
            ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach a Ray cluster at '{address}': {first_line(error)}") from None
        resources = ray.cluster_resources()
        gpus, cores = int(resources.get("GPU", 0)) * use_gpus, max(1, int(resources.get("CPU", 0)))
        self._each: dict[str, Any] = {"num_gpus": 1} if gpus else {"num_cpus": min(cpus, cores)}
        self._actors = gpus or max(1, cores // cpus)

    def __call__(self, stage: Callable[[], Work], chunks: Sequence[Any]) -> Iterator[Any]:
        import ray.data

        if not chunks:
            return
        ray.data.DataContext.get_current().enable_progress_bars = False
        rows = ray.data.from_items([pickle.dumps(chunk) for chunk in chunks], override_num_blocks=len(chunks))
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=min(self._actors, len(chunks)))
        done = rows.map_batches(_Actor, fn_constructor_args=(stage,), batch_size=1, compute=pool, **self._each)
        for row in done.iter_rows():
            if isinstance(result := pickle.loads(row["item"]), PinoseError):
                raise result
            yield result

"""Which fits run together, and where: in turn, side by side in threads, or in other processes."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from threading import Event

from joblib import Parallel, delayed

from bulkrna.cores import free_cores, room_for, side_by_side
from bulkrna.devices import on_device, placement
from bulkrna.evaluation.fold_fits import Fit, Placed, Wanted, fit_together


def outcomes_of(fits: Sequence[Fit], jobs: int | None, wanted: Wanted) -> Iterator[Placed]:
    """Run together the fits that read the same rows. One that is no longer `wanted` is never started."""
    rank = {name: index for index, name in enumerate(dict.fromkeys(fit.name for fit in fits))}
    fits = sorted(fits, key=lambda fit: rank[fit.name])
    if jobs not in (None, 1):
        yield from _in_processes(fits, jobs, wanted)
        return
    quick = [fit for fit in fits if fit.family and jobs is None]
    at_once = min((room_for(*fit.plan.adata.shape) for fit in quick), default=0)
    if min(at_once, free_cores()) > 1:
        yield from _in_threads(quick, at_once, wanted)
        fits = [fit for fit in fits if not fit.family]
    for group in _grouped(fits, lambda fit: None):
        yield from fit_together(group, wanted)


def _in_threads(fits: Sequence[Fit], at_once: int, wanted: Wanted) -> Iterator[Placed]:
    stopped = Event()

    def run(group: list[Fit]) -> list[Placed]:
        return list(fit_together(group, lambda fit: wanted(fit) and not stopped.is_set()))

    try:
        for outcomes in side_by_side(run, _grouped(fits, lambda fit: fit.family), at_once):
            yield from outcomes
    finally:
        stopped.set()


def _in_processes(fits: Sequence[Fit], jobs: int | None, wanted: Wanted) -> Iterator[Placed]:
    # Workers get one method at a time, so that all of them are busy and a slow one holds up no other.
    groups = filter(None, (list(filter(wanted, group)) for group in _grouped(fits, lambda fit: fit.name)))
    tasks = (delayed(_on_worker)(group, placement.get().name, turn) for turn, group in enumerate(groups))
    with warnings.catch_warnings():
        # joblib takes a worker that has imported torch for one that leaks, and replaces it.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        for outcomes in Parallel(jobs, return_as="generator_unordered", batch_size=1)(tasks):
            yield from outcomes


def _on_worker(fits: Sequence[Fit], device: str, turn: int) -> list[Placed]:
    with on_device(device, turn):
        return list(fit_together(fits))


def _grouped(fits: Sequence[Fit], apart_by: Callable[[Fit], Hashable]) -> Iterable[list[Fit]]:
    groups: dict[Hashable, list[Fit]] = {}
    for fit in fits:
        groups.setdefault((fit.rows, apart_by(fit)), []).append(fit)
    return groups.values()

"""Spreading work over the processor's cores, with threads.

A numerical library's own threads help only inside large products. Independent pieces of work, each in a
*lane* with its share of the cores, also overlap everything between those.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock
from typing import TypeVar

import scipy.linalg  # noqa: F401  # its BLAS must be loaded before the libraries are listed
from threadpoolctl import ThreadpoolController, threadpool_limits

T = TypeVar("T")
R = TypeVar("R")

# What the fits that run side by side may hold between them. Larger ones keep the cores busy one at a time.
_MOST_BYTES = 1.5e9
# A fit holds about this many float32 copies of its samples' genes, and of their pairs.
_TABLES, _KERNELS = 3.5, 10
_MOST_FOR_ONE_THREAD = 1000

# BLAS has one setting for the whole process. Whoever holds this has divided the cores, and others do not.
_dividing, _withholding = Lock(), Lock()
_withheld: ContextVar[int | None] = ContextVar("withheld", default=None)
_share: ContextVar[int | None] = ContextVar("share", default=None)


def side_by_side(work: Callable[[T], R], items: Iterable[T], most_at_once: int = 8) -> Iterator[R]:
    """Yield `work(item)` for each item in order, using the `free_cores`."""
    items = list(items)
    lanes = min(len(items), most_at_once, cores := free_cores())
    if lanes < 2 or not _dividing.acquire(blocking=False):
        yield from map(work, items)
        return
    try:
        # Libraries change the warning filters for a moment, which threads may undo in the wrong order.
        with _blas().limit(limits=cores // lanes), warnings.catch_warnings():
            yield from _in_lanes(work, items, lanes, cores // lanes)
    finally:
        _dividing.release()


def free_cores() -> int:
    """Return how many threads BLAS is allowed, which follows OMP_NUM_THREADS and a worker's share."""
    if _dividing.locked():
        return 1
    return _withheld.get() or min((each.num_threads for each in _blas().lib_controllers), default=1)


@contextmanager
def only_lanes_if_small(n_samples: int) -> Iterator[None]:
    """Keep the cores for `side_by_side` while working on few samples.

    BLAS's threads gain nothing on small matrices, and wait so long for each other when another program takes
    a core that a fit can last twenty times as long.
    """
    if n_samples > _MOST_FOR_ONE_THREAD or (cores := free_cores()) < 2 or not _withholding.acquire(False):
        yield
        return
    token = _withheld.set(cores)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _withheld.reset(token)
        _withholding.release()


def room_for(n_samples: int, n_genes: int) -> int:
    """Return how many fits to a cohort of this size may run side by side."""
    return int(_MOST_BYTES / (4 * n_samples * (_TABLES * n_genes + _KERNELS * n_samples)))


def in_lane() -> bool:
    """Say whether this is one of several threads that `side_by_side` is running."""
    return _share.get() is not None


def keep_openmp_to_share() -> None:
    """Keep torch to this lane's cores. OpenMP's setting is the thread's own, and ends with it."""
    if (share := _share.get()) is not None:
        import torch

        torch.get_num_threads()  # a thread's first call would otherwise undo the limit
        threadpool_limits(share, "openmp")


def _in_lanes(work: Callable[[T], R], items: list[T], lanes: int, share: int) -> Iterator[R]:
    def run(item: T) -> R:
        _share.set(share)
        return work(item)

    pool = ThreadPoolExecutor(lanes)
    try:
        waiting: deque[Future[R]] = deque(pool.submit(copy_context().run, run, item) for item in items)
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")

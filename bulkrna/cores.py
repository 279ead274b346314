"""Spreading work over the processor's cores, with threads.

A numerical library's own threads help only inside large products. Independent pieces of work, each in a
*lane* with its share of the cores, also overlap everything between those.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  # its BLAS must be loaded before the libraries are listed
from threadpoolctl import ThreadpoolController, threadpool_limits

T, R = TypeVar("T"), TypeVar("R")

# BLAS has one setting for the whole process. Whoever holds this has divided the cores, and others do not.
_dividing = Lock()
_share: ContextVar[int | None] = ContextVar("share", default=None)


def side_by_side(work: Callable[[T], R], items: Iterable[T], most_at_once: int = 8) -> Iterator[R]:
    """Yield `work(item)` for each item in order, on as many cores as BLAS is allowed."""
    items = list(items)
    if min(len(items), most_at_once) < 2 or not _dividing.acquire(blocking=False):
        yield from map(work, items)
        return
    try:
        cores = min((library["num_threads"] for library in _blas().info()), default=1)
        if (lanes := min(len(items), most_at_once, cores)) < 2:
            yield from map(work, items)
            return
        # Libraries change the warning filters for a moment, which threads may undo in the wrong order.
        with _blas().limit(limits=cores // lanes), warnings.catch_warnings():
            yield from _in_lanes(work, items, lanes, cores // lanes)
    finally:
        _dividing.release()


def for_each(work: Callable[[T], Any], items: Iterable[T]) -> None:
    """Do `work` on each item, side by side, for its effect."""
    deque(side_by_side(work, items), maxlen=0)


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

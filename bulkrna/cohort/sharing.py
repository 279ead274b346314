"""Doing once the work that several fits would repeat on the very same samples.

Work is recognised by the identity of what it reads. Other rows are another object, so nothing that was
computed from them can be handed to a fit that must not see them.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

R = TypeVar("R")


class Memo:
    """Keeps what `once` computes from some sources, and from those results in turn, while it is in use."""

    def __init__(self, *sources: Any) -> None:
        # Holding an object keeps its id from passing to another.
        self.held = {id(source): source for source in sources}
        self.results: dict[Hashable, Any] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _memo.set(self)
        try:
            yield
        finally:
            _memo.reset(token)

    def hold(self, result: Any) -> None:
        self.held[id(result)] = result
        if isinstance(result, np.ndarray):
            result.flags.writeable = False
        elif isinstance(result, tuple):
            for part in result:
                self.hold(part)


_memo: ContextVar[Memo | None] = ContextVar("memo", default=None)


def once(sources: Sequence[Any], key: Hashable, compute: Callable[[], R]) -> R:
    """Return `compute()` or, if a memo in use holds all `sources`, its earlier result, which is read-only.

    Args:
        key: Names the work, with everything else that its result depends on.
    """
    memo = _memo.get()
    if memo is None or any(id(source) not in memo.held for source in sources):
        return compute()
    if (key := (key, *map(id, sources))) not in memo.results:
        memo.results[key] = compute()
        memo.hold(memo.results[key])
    return memo.results[key]

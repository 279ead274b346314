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
        self._held = {id(source): source for source in sources}
        self._results: dict[Hashable, Any] = {}
        self._private: set[Hashable] = set()
        self._keeps_private = True

    @contextmanager
    def in_use(self, keep_private: bool = True) -> Iterator[None]:
        self._keeps_private, token = keep_private, _memo.set(self)
        try:
            yield
        finally:
            _memo.reset(token)

    def result(self, sources: Sequence[Any], key: Hashable, compute: Callable[[], R], private: bool) -> R:
        ids = tuple(map(id, sources))
        if not self._held.keys() >= set(ids) or (private and not self._keeps_private):
            return compute()
        if (key := (key, ids)) not in self._results:
            self._results[key] = compute()
            new = list(self._hold(self._results[key]))
            if private or self._private.intersection(ids):
                self._private.update([key, *new])
        return self._results[key]

    def forget_private(self) -> None:
        """Let go of what only one method has a use for, and of whatever was computed from that."""
        self._results = {key: each for key, each in self._results.items() if key not in self._private}
        self._held = {key: held for key, held in self._held.items() if key not in self._private}
        self._private = set()

    def _hold(self, result: Any) -> Iterator[int]:
        if id(result) not in self._held and result is not None:
            self._held[id(result)] = result
            yield id(result)
        if isinstance(result, np.ndarray):
            result.flags.writeable = False
        elif isinstance(result, tuple):
            for part in result:
                yield from self._hold(part)


_memo: ContextVar[Memo | None] = ContextVar("memo", default=None)


def once(sources: Sequence[Any], key: Hashable, compute: Callable[[], R], private: bool = False) -> R:
    """Return `compute()` or, if a memo in use holds all `sources`, its earlier result, which is read-only.

    Args:
        key: Names the work, with everything else that its result depends on.
        private: Only one method reads it, so it need be kept only while that goes through the targets.
    """
    memo = _memo.get()
    return compute() if memo is None else memo.result(sources, key, compute, private)

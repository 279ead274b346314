"""The user's choice of device, carried to wherever a fold runs without importing torch for it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Placement(NamedTuple):
    """A device's name and, among folds that run at once, this one's turn, which picks its GPU."""

    name: str = "auto"
    turn: int | None = None


placement: ContextVar[Placement] = ContextVar("placement", default=Placement())  # noqa: B039


@contextmanager
def on_device(name: str, turn: int | None = None) -> Iterator[None]:
    """Run networks on this device inside the block.

    Raises:
        InputError: If this machine has no such device.
    """
    with ExitStack() as held:
        if name != "auto":
            from bulkrna.networks.hardware import use_device  # imports torch

            held.enter_context(use_device(name))
        held.callback(placement.reset, placement.set(Placement(name, turn)))
        yield

"""A kind: what a model file knows a class as, and how its objects are taken apart and put together."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

State = dict[str, Any]
Upgrade = Callable[[State], State]


class UnloadableError(Exception):
    """An intact file cannot be loaded here. The message follows the file's name."""


@dataclass(frozen=True)
class Kind:
    """One row of `KINDS`.

    Attributes:
        home: Where the class is today, as "module:Class". No file holds this, so a class is free to move.
        upgrades: One function for each past change to the stored attributes, oldest first. Each returns
            the next version's state. It also gets unfitted objects, such as the template of a strategy.
        only: Store nothing but the parameters and these attributes. For another library's classes, whose
            private state may change in any release.
        unstored: Attributes that predicting does not need.
        take_apart: Replaces the usual way to get an object's state.
        put_together: Replaces the usual way to make an object from its class and state.
    """

    home: str
    upgrades: tuple[Upgrade, ...] = ()
    only: tuple[str, ...] | None = None
    unstored: tuple[str, ...] = ()
    take_apart: Callable[[Any], State] | None = None
    put_together: Callable[[Any, State], Any] | None = None

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)

    def find_class(self) -> type:
        return pkgutil.resolve_name(self.home)

    def parameters(self) -> list[str]:
        return list(inspect.signature(self.find_class()).parameters)

    def stores(self, attribute: str) -> bool:
        if self.only is not None:
            return attribute in (*self.only, *self.parameters())
        # scikit-learn's record of which metadata to pass on matters to fitting alone.
        return attribute not in (*self.unstored, "_metadata_request")

    def state_of(self, part: Any) -> State:
        if self.take_apart:
            state = self.take_apart(part)
        elif is_dataclass(part):
            state = {field.name: getattr(part, field.name) for field in fields(part)}
        else:
            state = part._asdict() if hasattr(part, "_asdict") else part.__getstate__() or {}
        return {name: value for name, value in state.items() if self.stores(name)}

    def build(self, state: State, version: int) -> Any:
        for upgrade in self.upgrades[version - 1 :]:
            state = upgrade(state)
        if self.put_together:
            return self.put_together(self.find_class(), state)
        parameters = self.parameters()
        part = self.find_class()(**{name: state[name] for name in parameters if name in state})
        for name in state.keys() - parameters:
            if self.stores(name):
                vars(part)[name] = state[name]
        return part


def gained(**values: Any) -> Upgrade:
    """Return the upgrade for new attributes, with the values at which an older object answers as it did."""

    def upgrade(state: State) -> State:
        fitted = any(name.endswith("_") for name in state)
        return state | {name: value for name, value in values.items() if fitted or not name.endswith("_")}

    return upgrade

"""How a row of the method table says which tasks it serves."""

from collections.abc import Callable
from typing import Any

from bulkrna.errors import UnavailableError

# Takes a `MethodContext`, and returns an unfitted estimator.
Builder = Callable[[Any], Any]


class ByTask:
    """A builder for each task that is served, by its name. A task falls back on those that it extends.

    Attributes:
        builders: A new task adds its own here.
    """

    def __init__(self, **builders: Builder) -> None:
        self.builders = builders

    def __call__(self, context: Any) -> Any:
        for kind in type(context.task).__mro__:
            if (name := vars(kind).get("name")) in self.builders:
                return self.builders[name](context)
        raise UnavailableError(
            f"It serves only {' and '.join(self.builders)}, and this target is for {context.task.name}."
        )


def numbers_or_classes(build: Callable[[Any, str], Any], **others: Builder) -> ByTask:
    """Register a builder that takes "regression" or "classification" after the context."""
    return ByTask(
        regression=lambda context: build(context, "regression"),
        classification=lambda context: build(context, "classification"),
        **others,
    )

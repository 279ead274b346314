"""Bringing the estimators of an older model file up to date, so that they predict what they did."""

from collections.abc import Callable
from typing import Any

from bulkrna.predictor.packing import rewrite

State = dict[str, Any]

# For each format, the attributes that the next one added to an estimator or changed. Classes go by name,
# because importing them would load torch for models that do not need it.
_TO_NEXT_FORMAT: dict[int, dict[str, Callable[[State], State]]] = {
    1: {
        "stack.views.Views": lambda old: {
            "trends_": {"logs": old["trends_"][:, :0], "scores": old["trends_"]}
        },
        # No sample is then far from the training data, so the steadiest expert's gain is never used.
        "stack.kernel.Kernel": lambda old: {"least_likeness_": 0.0},
        "stack.combiner.NumberCombiner": lambda old: {"steady_gain_": 0.0},
        "heads.tabpfn.TabPFNHeadRegressor": lambda old: {"curved_": False},
        "heads.tabpfn.TabPFNHeadClassifier": lambda old: {"curved_": False},
    }
}


def migrate(parts: Any, version: int) -> Any:
    """Return the contents of a model file of that format as the current format has them."""

    def update(part: Any) -> Any:
        name = f"{type(part).__module__}.{type(part).__name__}".removeprefix("bulkrna.")
        for older, changes in _TO_NEXT_FORMAT.items():
            # A strategy also holds the unfitted method that it makes copies of.
            if older >= version and name in changes and any(key.endswith("_") for key in vars(part)):
                vars(part).update(changes[name](vars(part)))
        return part

    return rewrite(parts, update)

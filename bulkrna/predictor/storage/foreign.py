"""Users' own estimators, which are kept in skops' format and so depend on their library's version."""

import io
import logging
import pickle
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

from bulkrna.errors import InputError, some
from bulkrna.predictor.storage.kind import UnloadableError
from bulkrna.predictor.storage.trusted import TRUSTED

logger = logging.getLogger(__name__)

_MODULES = {"scikit-learn": "sklearn", "xgboost": "xgboost"}


def is_ours(value: Any) -> bool:
    """Say whether a value's class is ours or, for a network, is built on one of ours."""
    cls = type(value)
    homes = [base.__module__ for base in cls.__mro__] if hasattr(cls, "state_dict") else [cls.__module__]
    return any(home.startswith("bulkrna.") for home in homes)


def placeholder(index: int) -> str:
    """Return what stands, inside a user's estimator, for one of ours, which is stored by its kind."""
    return f"<bulkrna part {index}>"


def dump_foreign(value: Any) -> tuple[bytes, list[Any], dict[str, str]]:
    """Return a value in skops' format, our objects that were taken out of it, and the versions it needs."""
    import skops.io

    ours: list[Any] = []

    def take_out(part: Any) -> str | None:
        if not is_ours(part):
            return None
        ours.append(part)
        return placeholder(len(ours) - 1)

    try:
        data = skops.io.dumps(_copy(_copy(value, take_out, str), _forget_routing, str))
    except (pickle.PicklingError, AttributeError, TypeError, RecursionError) as error:  # a lambda, a loop
        raise _unsafe([type(value).__name__]) from error
    types = set(skops.io.get_untrusted_types(data=data))
    if types - TRUSTED:
        raise _unsafe(sorted(types - TRUSTED))
    boosted = any(name.startswith("xgboost.") for name in types)
    return (
        data,
        ours,
        {library: _installed(library) for library in (_MODULES if boosted else ["scikit-learn"])},
    )


def load_foreign(data: bytes, ours: Sequence[Any], needs: dict[str, str]) -> Any:
    """Undo `dump_foreign`."""
    import skops.io

    types = skops.io.get_untrusted_types(data=data)
    if strangers := sorted(set(types) - TRUSTED):
        raise UnloadableError(f"names {some(strangers)}, which no model of ours holds, so it is not loaded.")
    other = " ".join(f"{name}=={version}" for name, version in needs.items() if version != _installed(name))
    try:
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            value = skops.io.loads(data, trusted=types)
    except Exception as error:  # a library's old state fails in any way
        if not other:
            raise
        raise UnloadableError(
            f"holds an estimator of your own that needs {other}: install that, or fit it again."
        ) from error
    if other:
        logger.warning(
            "The model's %s was saved under %s. For the same answers, install that or fit it again.",
            type(value).__name__,
            other,
        )
    parts = {placeholder(index): part for index, part in enumerate(ours)}
    return _copy(value, lambda part: part if type(part) is str and part in parts else None, parts.get)


def _copy(value: Any, take_out: Callable[[Any], str | None], put_in: Callable[[str], Any]) -> Any:
    """Copy an object, exchanging some of what it holds at any depth. These pickles never leave memory."""

    class Exchanger(pickle.Pickler):
        persistent_id = staticmethod(take_out)  # type: ignore[assignment]

    class Restorer(pickle.Unpickler):
        persistent_load = staticmethod(put_in)  # type: ignore[assignment]

    Exchanger(buffer := io.BytesIO()).dump(value)
    return Restorer(io.BytesIO(buffer.getvalue())).load()


def _forget_routing(part: Any) -> None:
    """Drop a request for metadata: only fitting reads it, and skops cannot follow its link to its owner."""
    if isinstance(part, BaseEstimator):
        vars(part).pop("_metadata_request", None)


def _installed(library: str) -> str:
    return import_module(_MODULES[library]).__version__


def _unsafe(names: list[str]) -> InputError:
    return InputError(
        f"A model that holds {some(names)} could not be loaded safely, so it is not saved: use one of "
        "scikit-learn's common estimators, splitters or scores in its place. `evaluate` takes it as it is."
    )

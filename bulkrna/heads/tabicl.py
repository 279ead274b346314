"""TabICL as the last step of a method, through the optional `tabicl` package."""

from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import psutil
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.errors import InputError, UnavailableError
from bulkrna.files import sha256_of
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.heads.in_context import InContextHead
from bulkrna.weights import ESTIMATORS, Weights, read_weights, resolve_weights

_REPOSITORY = "jingang/TabICL"
# The version and date in the names of its authors' files. Before v2 there was no regressor.
HUB_RELEASES = {"hub": ("v2", "20260212"), "hub-v1.1": ("v1.1", "20250506"), "hub-v1": ("v1", "20250208")}
# Copies of a table's embedded cells that one ensemble member holds at its peak on a CPU.
_COPIES_OF_CELLS = 15


def tabicl_weights(task: str, choice: str | Path | Weights | None = None) -> Weights:
    """Find TabICL's weights for a task, downloading only a release that is asked for by name.

    Args:
        task: "regression" or "classification".
        choice: A key of `HUB_RELEASES`; a checkpoint, or a folder with a regressor's and a classifier's;
            or None for the newest release if it is cached.

    Raises:
        UnavailableError: If the package or the weights cannot be had, or are for the other task.
    """
    if find_spec("tabicl") is None:
        raise UnavailableError("TabICL is an optional extra: pip install 'bulkrna[tabicl]'.")
    if isinstance(choice, Weights):
        return choice
    if choice is None or choice in HUB_RELEASES:
        return _from_hub(task, *HUB_RELEASES[str(choice or "hub")], download=choice is not None)
    if not (path := Path(choice).expanduser()).exists():
        raise InputError(
            f"There are no TabICL weights {str(choice)!r}: give {', '.join(HUB_RELEASES)} or a path."
        )
    weights = resolve_weights(path)
    config = read_weights(file := weights.path_for(task))["config"]
    if file.suffix == ".safetensors" or "icl_num_blocks" not in config:
        raise InputError(
            f"{file} is not a TabICL checkpoint: give a .ckpt file in the tabicl package's format."
        )
    if (config.get("max_classes") == 0) != (task == "regression"):
        raise UnavailableError(
            f"{file.name} is not a TabICL {ESTIMATORS[task]}: give one as --tabicl-weights."
        )
    return replace(weights, name=f"{weights.name} (TabICL)")


def _from_hub(task: str, version: str, date: str, download: bool) -> Weights:
    import huggingface_hub

    if task == "regression" and version != "v2":
        raise UnavailableError(f"TabICL {version} only classifies: pass --tabicl-weights hub.")
    name = f"tabicl-{ESTIMATORS[task]}-{version}-{date}.ckpt"
    if not isinstance(path := huggingface_hub.try_to_load_from_cache(_REPOSITORY, name), str):
        if not download:
            raise UnavailableError(
                "Needs TabICL's weights: pass --tabicl-weights hub to download them, or a path."
            )
        try:
            path = huggingface_hub.hf_hub_download(_REPOSITORY, name)
        except Exception as error:  # the hub's client and its HTTP library share no base class
            raise UnavailableError(
                f"TabICL {version} could not be downloaded ({type(error).__name__}): fetch {name} from "
                f"huggingface.co/{_REPOSITORY}, and pass its path as --tabicl-weights."
            ) from error
    return Weights(f"TabICL {version}", sha256_of(path), (Path(path),))


class TabICLHead(InContextHead):
    """In-context prediction that reads every training row.

    Args:
        weights: What `tabicl_weights` takes or returns.
        seed: Seeds `tabicl`'s ensemble.
        members: The size of that ensemble.

    Attributes:
        context_: The training table, and `target_` its target.
    """

    task: ClassVar[str]

    def __init__(self, weights: Weights | str | None = None, seed: int = 0, members: int = 8) -> None:
        self.weights = weights
        self.seed = seed
        self.members = members

    def fit(self, X: Any, y: Any) -> Self:
        self.context_, y_n = validate_data(self, X, y, dtype=np.float32)
        self.target_ = self._encode(y_n)
        self.weights_ = tabicl_weights(self.task, self.weights)
        self.__dict__.pop("_engine", None)
        self._check_memory(0)
        return self

    @cached_property
    def _engine(self) -> Any:
        path = tabicl_weights(self.task, self.weights_).path_for(self.task)
        import tabicl

        from bulkrna.networks.hardware import best_device

        estimator = getattr(tabicl, f"TabICL{ESTIMATORS[self.task].title()}")
        device = best_device()
        model = estimator(
            self.members,
            model_path=path,
            allow_auto_download=False,
            random_state=self.seed,
            device=device,
            # Only on a GPU does tabicl fit its batches to the memory.
            batch_size=self.members if device.type == "cuda" else 1,
        )
        return model.fit(self.context_, self.target_)

    def _predict(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        x_nd = validate_data(self, X, dtype=np.float32, reset=False)
        self._check_memory(len(x_nd))
        return getattr(self._engine, method)(x_nd).astype(float)

    def _check_memory(self, n_test: int) -> None:
        """Refuse a table for which the system would kill the process."""
        from bulkrna.networks.hardware import best_device

        n_rows, n_columns = len(self.context_) + n_test, self.context_.shape[1]
        width = read_weights(self.weights_.path_for(self.task))["config"]["embed_dim"]
        # From a GPU, each member's embedded cells are moved to the main memory.
        copies = self.members if best_device().type == "cuda" else _COPIES_OF_CELLS
        needed, free = 4 * copies * n_rows * n_columns * width, psutil.virtual_memory().available
        if needed > free:
            raise UnavailableError(
                f"TabICL needs about {needed / 1e9:.1f} GB for {n_rows:,} rows of {n_columns:,} columns, and "
                f"{free / 1e9:.1f} GB are free: give it fewer genes or samples, or a larger machine."
            )


class TabICLHeadRegressor(RegressorMixin, TabICLHead):
    """`TabICLHead` for a numeric target."""

    task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        return self._predict("predict", X) + self._centre

    def _encode(self, y_n: np.ndarray) -> np.ndarray:
        # tabicl reads the target in float32, which would round away the spread of large values.
        self._centre = float(y_n.mean())
        return y_n - self._centre


class TabICLHeadClassifier(ProbabilityClassifier, TabICLHead):
    """`TabICLHead` for classes."""

    task = "classification"

    def predict_proba(self, X: Any) -> np.ndarray:
        p_nc = self._predict("predict_proba", X)
        return p_nc / p_nc.sum(axis=1, keepdims=True)


def tabicl_head(task: str, weights: str | Path | Weights | None = None, seed: int = 0) -> TabICLHead:
    """Return the head for a task with its weights resolved, so that scores name them."""
    head = TabICLHeadRegressor if task == "regression" else TabICLHeadClassifier
    return head(tabicl_weights(task, weights), seed)

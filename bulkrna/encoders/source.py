"""From a label of weights to the module, loaded once however many estimators name it."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bulkrna.errors import InputError
from bulkrna.weights import Weights

if TYPE_CHECKING:
    from bulkrna.modules.base import EncoderModule


def label_of(path: Path) -> Weights:
    """Label and hash a checkpoint, or a folder of BulkFormer's published files."""
    if _is_published(path):
        from bulkrna.encoders.bulkformer import published_weights

        return published_weights(path)
    from bulkrna.training.checkpoints import checkpoint_weights

    return checkpoint_weights(path)


def shared_module(
    path: str | Path,
    weights: Weights,
    options: dict[str, Any] | None = None,
    untrained_seed: int | None = None,
) -> "EncoderModule":
    """Return the module at `path`, or its untrained twin. Callers share it, so copy it before training.

    Raises:
        InputError: If the files are no longer the ones that `weights` names.
    """
    return _load(Path(path), weights.sha256, tuple(sorted((options or {}).items())), untrained_seed)


def _is_published(path: Path) -> bool:
    from bulkrna.bulkformer.published import is_published

    return is_published(path)


@lru_cache(maxsize=2)
def _load(path: Path, sha256: str, options: tuple, untrained_seed: int | None) -> "EncoderModule":
    from bulkrna.networks.hardware import seeded
    from bulkrna.training.checkpoints import load_module

    if untrained_seed is not None:
        trained = _load(path, sha256, options, None)
        with seeded(untrained_seed):
            return trained.untrained().eval()
    if label_of(path).sha256 != sha256:
        raise InputError(f"{path} has changed since it was opened: let its training finish, then rerun.")
    if _is_published(path):
        from bulkrna.encoders.bulkformer import load_published

        return load_published(path, **dict(options)).eval()
    return load_module(path, **dict(options))

"""From a label of weights to the module, loaded once however many estimators name it."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from bulkrna.bulkformer.published import is_published, read_published
from bulkrna.errors import InputError, some
from bulkrna.files import sha256_of
from bulkrna.modules.base import EncoderModule
from bulkrna.modules.bulkformer import BulkFormerModule
from bulkrna.networks.hardware import seeded
from bulkrna.training.checkpoints import BEST, LAST, checkpoint_weights, load_module
from bulkrna.training.run_folder import CONFIG
from bulkrna.weights import Weights


def find_weights(path: Path) -> tuple[Path, Weights]:
    """Find, label and hash a checkpoint, a run's best one, or a folder of BulkFormer's published files."""
    if (path / LAST).exists() and (path / CONFIG).exists() and not (path / BEST).exists():
        raise InputError(
            f"The run in {path} is unfinished, so it has no {BEST}: let it end, or repeat its training "
            "command, which resumes it."
        )
    if (path / BEST).parent.is_dir():
        path /= BEST
    elif (path / BEST.name).exists():
        path /= BEST.name
    return path, _published_weights(path) if is_published(path) else checkpoint_weights(path)


def shared_module(
    path: str | Path,
    weights: Weights,
    options: dict[str, Any] | None = None,
    untrained_seed: int | None = None,
) -> EncoderModule:
    """Return the module at `path`, or its untrained twin. Callers share it, so copy it before training.

    Raises:
        InputError: If the files are no longer the ones that `weights` names.
    """
    return _load(Path(path), weights.sha256, tuple(sorted((options or {}).items())), untrained_seed)


@lru_cache(maxsize=2)
def _load(path: Path, sha256: str, options: tuple, untrained_seed: int | None) -> EncoderModule:
    if untrained_seed is not None:
        trained = _load(path, sha256, options, None)
        with seeded(untrained_seed):
            return trained.untrained().eval()
    if find_weights(path)[1].sha256 != sha256:
        raise InputError(f"{path} has changed since it was opened: let its training finish, then rerun.")
    module = (_load_published if is_published(path) else load_module)(path, **dict(options))
    if module.normaliser is None:
        raise InputError(
            f"{path} names no genes, as it was trained on a DataLoader: train on an AnnDataModule."
        )
    return module


def _published_weights(path: str | Path) -> Weights:
    """Label a folder by what it holds. Only its hash can tell whether that is the authors' release."""
    published = read_published(path)
    count = sum(parameter.numel() for parameter in published.network.parameters())
    size = f"{count / 1e6:.0f}M" if count >= 1e6 else f"{count / 1e3:.0f}k"
    digest = sha256_of(*published.paths)
    name = f"BulkFormer files ({published.network.layout} layout, {size} parameters, {digest[:8]})"
    return Weights(name, digest, published.paths)


def _load_published(path: str | Path, **options: Any) -> BulkFormerModule:
    """Return the module in a folder of the authors' files. The options are `layer_index` and `precision`."""
    if unknown := options.keys() - {"layer_index", "precision"}:
        raise InputError(f"{some(sorted(unknown))} does not apply to BulkFormer: drop it.")
    with seeded(0):
        module = BulkFormerModule(start_from=str(path), **options)
        module.normaliser = module.new_normaliser(None)
        module.build_for(module.n_genes)
    return module.eval()

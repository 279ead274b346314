"""Which TabPFN weights a run uses, and the label that every score carries."""

import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open

from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError, UnavailableError
from bulkrna.files import sha256_of

logger = logging.getLogger(__name__)

BUNDLED = Path(__file__).resolve().parent / "bundled"
FORMAT_VERSION = 1
# In the order of `Weights.paths`.
ESTIMATORS = {"regression": "regressor", "classification": "classifier"}
OFFICIAL_VERSIONS = ("v2", "v2.5", "v2.6", "v3", "v3.5", "v3.5-fast")
_SUFFIXES = (".safetensors", ".ckpt")


@dataclass(frozen=True)
class Weights:
    """Pretrained weights, resolved to files.

    Attributes:
        name: The label on scores. Only files that ship with us are `bundled`, only `tabpfn`'s own
            downloads bear a version, and any other file's label starts with `own`.
        sha256: The hash of the files' contents, in order.
        paths: A regressor then a classifier, or one file.
    """

    name: str
    sha256: str
    paths: tuple[Path, ...]

    def path_for(self, task: str) -> Path:
        """Return the file for "regression" or "classification", if its hash still fits the label."""
        paths = self.paths
        # A pickled estimator may have been moved to another installation, which keeps these files
        # elsewhere. A model file brings its own copies, which may be those of an earlier release.
        if self.name.startswith("bundled") and not all(path.is_file() for path in paths):
            paths = tuple(BUNDLED / path.name for path in paths)
        elif self.name in OFFICIAL_VERSIONS:
            paths = _official_paths(self.name)
        if not all(path.is_file() for path in paths) or sha256_of(*paths) != self.sha256:
            raise UnavailableError(
                f"The weights {self.name!r} with hash {self.sha256[:8]} are not in {paths[0].parent}: put "
                "them there, or fit again with other weights."
            )
        return paths[0 if task == "regression" else -1]

    def provenance(self) -> Provenance:
        """Return the real samples and donors that in-context weights were continued on, if any."""
        seen = Provenance()
        for path in self.paths:
            if path.suffix == ".safetensors" and path.is_file():
                with safe_open(path, framework="numpy") as file:
                    record = json.loads((file.metadata() or {}).get("bulkrna", "{}"))
                if "provenance" in record:
                    seen |= Provenance.from_state(record["provenance"])
        return seen


def resolve_weights(choice: "str | Path | Weights | None" = None) -> Weights:
    """Find TabPFN's weights, downloading only an official version that is asked for by name.

    Args:
        choice: `bundled`; an official version such as `v2`; a checkpoint, or a folder with a regressor's
            and a classifier's; or None for v2 if it is cached and the bundled weights if not.

    Raises:
        UnavailableError: If an official version is not cached and cannot be downloaded.
        InputError: If `choice` is none of these.
    """
    if isinstance(choice, Weights):
        return choice
    if choice is None:
        if all(path.is_file() for path in _official_paths("v2")):
            return resolve_weights("v2")
        logger.info("Using the bundled TabPFN weights; `--weights v2` downloads the paper's.")
        choice = "bundled"
    if choice == "bundled":
        paths = tuple(BUNDLED / f"{estimator}.safetensors" for estimator in ESTIMATORS.values())
        return Weights("bundled", sha256_of(*paths), paths)
    if isinstance(choice, str) and choice in OFFICIAL_VERSIONS:
        paths = _official_paths(choice)
        for path, estimator in zip(paths, ESTIMATORS.values(), strict=False):
            if not path.is_file():
                _download(choice, estimator, path)
        return Weights(choice, sha256_of(*paths), paths)
    path = Path(choice).expanduser().absolute()
    if not path.exists():
        raise InputError(
            f"There are no weights {str(choice)!r}: give bundled, {', '.join(OFFICIAL_VERSIONS)}, or the "
            "path of a checkpoint."
        )
    return own_weights(*(_checkpoints_in(path) if path.is_dir() else [path]))


def own_weights(*paths: Path) -> Weights:
    """Label a user's files by their hash, never by a name that could imitate ours or an official one."""
    for path in paths:
        read_weights(path)
    digest = sha256_of(*paths)
    return Weights(f"own {digest[:8]}", digest, paths)


def read_weights(path: Path) -> dict[str, Any]:
    """Read a checkpoint in `tabpfn`'s format, as tensors and plain values.

    Raises:
        InputError: If the file is damaged, holds code, is something else, or is of a newer format.
    """
    import torch

    fix = "give a checkpoint in tabpfn's format, such as those in weights/ of a run of configs/pfn.yaml"
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, framework="pt") as file:
                checkpoint = {key: json.loads(value) for key, value in (file.metadata() or {}).items()}
                checkpoint["state_dict"] = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        else:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a stray file fails in the unpickler in any number of ways
        raise InputError(f"{path} is damaged or holds more than plain tensors: {fix}.") from error
    if not (isinstance(checkpoint, dict) and {"state_dict", "config"} <= checkpoint.keys()):
        raise InputError(f"{path} lacks a model's weights or its config: {fix}.")
    if (version := checkpoint.get("bulkrna", {}).get("format", 0)) > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than {FORMAT_VERSION}: upgrade bulkrna.")
    return checkpoint


def _checkpoints_in(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.iterdir()) if path.suffix in _SUFFIXES]
    found = [[path for path in files if estimator in path.name] for estimator in ESTIMATORS.values()]
    if not any(found) or any(len(paths) > 1 for paths in found):
        raise InputError(
            f"{folder} must hold one checkpoint with 'regressor' in its name, one with 'classifier', or "
            "one of each: otherwise give the file itself."
        )
    return [paths[0] for paths in found if paths]


def _official_paths(version: str) -> tuple[Path, ...]:
    from tabpfn.model_loading import resolve_model_path

    paths = (resolve_model_path(None, estimator, version)[0][0] for estimator in ESTIMATORS.values())
    # From v3.5 on, one file serves both tasks.
    return tuple(dict.fromkeys(path.absolute() for path in paths))


def _download(version: str, estimator: str, path: Path) -> None:
    from tabpfn import model_loading
    from tabpfn.constants import ModelVersion

    logger.info("Downloading TabPFN %s to %s.", version, path)
    os.environ["TABPFN_NO_BROWSER"] = "1"
    try:
        result = model_loading.download_model(path, version=ModelVersion(version), which=estimator)
    except OSError as error:
        result = [error]
    if result != "ok":
        cause = re.sub(r"\s+", " ", str(result[0]))[:160]
        login = "" if version == "v2" else "accept its licence at ux.priorlabs.ai and set TABPFN_TOKEN, "
        raise UnavailableError(
            f"TabPFN {version} could not be downloaded ({cause}): {login}copy {path.name} into "
            f"{path.parent}, or use --weights bundled."
        )

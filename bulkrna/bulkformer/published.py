"""Finds and reads a folder of the authors' files, in either published layout, as tensors only."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bulkrna.bulkformer.state_dict import build_network, read_architecture, rename
from bulkrna.errors import InputError, some
from bulkrna.genes import match_genes
from bulkrna.networks.bulkformer import BulkFormer

REPOSITORY = "github.com/KangBoming/BulkFormer"
VOCABULARY, LENGTHS = "bulkformer_gene_info.csv", "gene_length_df.csv"
ARCHIVES = {2025: "doi.org/10.5281/zenodo.15559368", 2026: "doi.org/10.5281/zenodo.15744294"}
# The edges, their weights and the pooled genes. The 2025 checkpoint already holds the ESM2 vectors.
TENSOR_FILES = {
    2025: ("G_gtex.pt", "G_gtex_weight.pt", "high_var_gene_list.pt"),
    2026: ("G_tcga.pt", "G_tcga_weight.pt", "interested_gene_list.pt"),
}


@dataclass(frozen=True)
class Published:
    """The contents of a folder.

    Attributes:
        network: In eval mode, with its graph.
        architecture: The arguments that build such a network.
        genes: The vocabulary's Ensembl ids.
        lengths: Gene lengths in bases, by Ensembl id.
        pooled: Positions in `genes` of those that an embedding averages.
        paths: Every file that was read, the checkpoint first.
    """

    network: BulkFormer
    architecture: dict[str, Any]
    genes: list[str]
    lengths: dict[str, float]
    pooled: Tensor
    paths: tuple[Path, ...]


def is_published(path: str | Path) -> bool:
    """Whether a path is a folder, or is named like one of the authors' checkpoints."""
    return Path(path).is_dir() or _is_checkpoint(Path(path))


def read_published(path: str | Path) -> Published:
    """Read a folder, or one of several checkpoints in a folder. Files may lie one level down.

    Raises:
        InputError: If a file is missing, holds more than numbers, or belongs to another release.
    """
    checkpoint, files = _list_files(Path(path))
    state = load_tensors(checkpoint)
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise InputError(
            f"{checkpoint} is not a table of named tensors: download it again from {REPOSITORY}."
        )
    state = rename(state)
    architecture = read_architecture(state, checkpoint)
    layout, n_genes = architecture["layout"], architecture["n_genes"]

    sources = dict.fromkeys(TENSOR_FILES[layout], ARCHIVES[layout])
    sources |= dict.fromkeys((VOCABULARY, LENGTHS), f"data/ of {REPOSITORY}")
    if missing := [f"{name} from {source}" for name, source in sources.items() if name.lower() not in files]:
        raise InputError(f"The {layout} BulkFormer in {path} lacks files: download {'; '.join(missing)}.")
    paths = [files[name.lower()] for name in sources]
    edges, weights, pooled = (read_array(file) for file in paths[:3])
    genes = _read_vocabulary(paths[3])

    fits = (
        edges.ndim == 2 and len(edges) == 2 and _are_positions(edges, n_genes),
        weights.shape == edges.shape[1:] and bool(weights.isfinite().all()),
        pooled.ndim == 1 and _are_positions(pooled, n_genes),
        len(genes) == n_genes,
    )
    for file, fit in zip(paths, fits, strict=False):
        if not fit:
            raise _misfit(file, checkpoint, layout)
    network = build_network(state, edges.long(), weights, checkpoint)
    if not network.graph.weights.isfinite().all():  # a gene's weights sum to less than zero
        raise _misfit(paths[1], checkpoint, layout)
    return Published(
        network, architecture, genes, read_lengths(paths[4]), pooled.long(), (checkpoint, *paths)
    )


def read_lengths(path: str | Path) -> dict[str, float]:
    """Read gene lengths from the columns `ensg_id` and `length` of a CSV file."""
    table = _read_columns(Path(path), ["ensg_id", "length"])
    length_g = pd.to_numeric(table["length"], errors="coerce")
    usable_g = length_g > 0
    if not usable_g.any():
        raise InputError(f"{path} holds no positive length: give each gene's length in bases.")
    return dict(zip(table["ensg_id"][usable_g].astype(str), length_g[usable_g].astype(float), strict=True))


def read_esm2(path: str | Path, genes: Sequence[str]) -> Tensor:
    """Read the ESM2 vector of each gene. One that has none gets a random vector of the same spread."""
    vectors, vocabulary = read_array(Path(path)).float(), Path(path).with_name(VOCABULARY)
    if not vocabulary.exists():
        raise InputError(f"{VOCABULARY} must lie beside {path}: download it from data/ of {REPOSITORY}.")
    known = _read_vocabulary(vocabulary)
    rows = torch.from_numpy(match_genes(known, genes))
    if vectors.ndim != 2 or len(vectors) != len(known) or (rows < 0).all():
        raise InputError(
            f"{path} has no vectors for these genes: check the file and the species, or drop it."
        )
    drawn = vectors.mean(0) + vectors.std(0) * torch.randn(len(rows), vectors.shape[1])
    return vectors[rows].where(rows[:, None] >= 0, drawn)


def read_array(path: Path) -> Tensor:
    """Read a tensor, a NumPy array or a list of numbers that `torch.save` wrote."""
    stored = load_tensors(path)
    try:
        return stored.detach() if isinstance(stored, Tensor) else torch.from_numpy(np.array(stored))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold an array of numbers: download it again.") from error


def load_tensors(path: Path) -> Any:
    """`torch.load` for tensors, plain containers and numeric NumPy arrays. Nothing else is unpickled."""
    builders = {"_reconstruct": np.zeros(1).__reduce__()[0], "scalar": np.int64(0).__reduce__()[0]}
    allowed: list[Any] = [np.ndarray, np.dtype, *{type(np.dtype(code)) for code in "bhilqBHILQefd"}]
    for package in ("core", "_core"):  # as NumPy 1 and NumPy 2 name it
        allowed += [(builder, f"numpy.{package}.multiarray.{name}") for name, builder in builders.items()]
    try:
        with torch.serialization.safe_globals(allowed):
            return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        raise InputError(
            f"{path} is damaged, or holds more than tensors and could run code: download it again."
        ) from error


def _list_files(path: Path) -> tuple[Path, dict[str, Path]]:
    """The checkpoint, and the files around it by lower-case name. Nearer files win."""
    if not path.exists():
        raise InputError(f"{path} does not exist: name the folder that holds the BulkFormer files.")
    folder = path if path.is_dir() else path.absolute().parent
    found = [*sorted(folder.glob("*")), *sorted(folder.glob("*/*"))]
    checkpoints = [file for file in found if _is_checkpoint(file)] if path.is_dir() else [path]
    if not checkpoints:
        raise InputError(
            f"{path} holds no BulkFormer checkpoint (Bulkformer_ckpt_epoch_29.pt or bulkformer_147M.pt): "
            f"download one through {REPOSITORY}, or name a .ckpt file trained by bulkrna."
        )
    if len(checkpoints) > 1:
        raise InputError(f"{path} holds several checkpoints: name one of {some(checkpoints)} instead.")
    if folder.name == "model":  # the authors' repository keeps model/ beside data/
        found += sorted(folder.absolute().parent.glob("data/*"))
    return checkpoints[0], {file.name.lower(): file for file in reversed(found)}


def _is_checkpoint(path: Path) -> bool:
    return path.name.lower().startswith("bulkformer") and path.suffix == ".pt"


def _read_vocabulary(path: Path) -> list[str]:
    return _read_columns(path, ["ensg_id"])["ensg_id"].astype(str).tolist()


def _read_columns(path: Path, columns: list[str]) -> pd.DataFrame:
    try:
        return pd.read_csv(path, usecols=columns)
    except ValueError as error:
        raise InputError(f"{path} must be a CSV file with the columns {some(columns)}.") from error


def _are_positions(values: Tensor, n_genes: int) -> bool:
    return values.numel() > 0 and bool(((values >= 0) & (values < n_genes) & (values == values.long())).all())


def _misfit(file: Path, checkpoint: Path, layout: int) -> InputError:
    return InputError(f"{file} does not fit {checkpoint.name}: download the {layout} release's file again.")

"""The age cohort, or a pretraining corpus, streamed from an ARCHS4 gene-level file into an h5ad."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata.io import write_elem
from scipy import sparse
from tqdm import tqdm

from bulkrna.errors import InputError, some
from bulkrna.files import atomic_path
from bulkrna.genes.ids import ensembl_id
from bulkrna.reading.sources.archs4_samples import Selection, choose_samples, text_of
from bulkrna.reading.text import naming

logger = logging.getLogger(__name__)

NOTE = "A reconstruction from ARCHS4's metadata: the paper's authors did not publish their sample list."
_REQUIRED = ("geo_accession", "series_id", "characteristics_ch1", "singlecellprobability")
_SAMPLES_AT_A_TIME = 128
# Enough to rank genes by mean expression, and a small part of a pass over the file.
_SAMPLES_TO_RANK_GENES = 5000


@dataclass(frozen=True)
class Built:
    """What was written: the samples, the number of genes, and how many samples each reason dropped."""

    obs: pd.DataFrame
    n_genes: int
    dropped: Counter[str]


def build_cohort(path: str | Path, out: str | Path, selection: Selection, n_genes: int = 10_000) -> Built:
    """Write the chosen samples' counts of the most expressed genes, holding only a few samples at a time.

    Genes are ranked by mean ln(1 + CPM), which uses no label.
    """
    path = Path(path)
    if n_genes < 1:
        raise InputError(f"--n-genes {n_genes} keeps nothing: give a positive number.")
    with naming(path):
        file = h5py.File(path, "r")
    with file:
        with naming(path):
            var, sum_repeats = _genes(file, path)
            obs, dropped = choose_samples(file["meta/samples"], selection)
        _require_samples(obs, dropped, path)
        positions = obs.pop("position").to_numpy()
        genes = np.arange(len(var))
        if n_genes < len(var):
            spaced = np.unique(np.linspace(0, len(obs) - 1, _SAMPLES_TO_RANK_GENES).astype(int))
            batches = _batches(file, path, positions[spaced], "Ranking genes")
            genes = _most_expressed((x_ng @ sum_repeats for x_ng in batches), n_genes)

        with atomic_path(out) as scratch, h5py.File(scratch, "w") as h5ad:
            _require_disk(scratch.parent, len(obs) * len(genes) * 4)
            batches = _batches(file, path, positions, "Copying counts")
            obs["total_counts"] = _write_counts(h5ad, batches, sum_repeats[:, genes], len(obs))
            dropped += Counter({"no counts": int((obs["total_counts"] == 0).sum())})
            obs = obs[obs["total_counts"] > 0]
            _require_samples(obs, dropped, path)
            uns = {
                "unit": "counts",
                "group": "series",
                "source": path.name,
                "note": NOTE,
                "dropped": dict(dropped),
            }
            _write_annotations(
                h5ad, obs, var.iloc[genes], uns | ({"target": "age"} if selection.require_age else {})
            )
    return Built(obs, len(genes), dropped)


def _genes(file: h5py.File, path: Path) -> tuple[pd.DataFrame, sparse.csc_array]:
    """Return the distinct genes, and the matrix that sums the file's rows into them."""

    def first_of(*names: str) -> np.ndarray | None:
        return next((text_of(file[place]) for name in names if (place := f"meta/genes/{name}") in file), None)

    needed = ["data/expression", *(f"meta/samples/{name}" for name in _REQUIRED)]
    symbols, ids = first_of("symbol", "gene_symbol"), first_of("ensembl_gene", "ensembl_gene_id")
    missing = [name for name in needed if name not in file]
    if missing or symbols is None or ids is None:
        raise InputError(
            f"{path}: it lacks {some(missing or ['meta/genes/ensembl_gene or symbol'])}; give a gene-level "
            "ARCHS4 file of version 2, such as human_gene_v2.5.h5."
        )
    expected = (len(ids), len(file["meta/samples/geo_accession"]))
    if (shape := file["data/expression"].shape) != expected:
        raise InputError(
            f"{path}: its matrix is {shape}, not {expected} genes by samples; download it again."
        )
    # Symbols repeat among different genes, so they stand in only where there is no Ensembl id.
    codes, distinct = pd.Index([ensembl_id(a) or b for a, b in zip(ids, symbols, strict=True)]).factorize()
    var = pd.DataFrame({"symbol": symbols[np.unique(codes, return_index=True)[1]]}, index=distinct)
    return var, sparse.csc_array((np.ones(len(codes), np.float32), (np.arange(len(codes)), codes)))


def _batches(file: h5py.File, path: Path, positions: np.ndarray, label: str) -> Iterator[np.ndarray]:
    """Yield samples by genes. Each sample is stored apart, and asking for several at once costs gigabytes."""
    counts_gn = file["data/expression"]
    with tqdm(total=len(positions), desc=label, unit=" samples", disable=None) as progress:
        for start in range(0, len(positions), _SAMPLES_AT_A_TIME):
            with naming(path):
                batch = [counts_gn[:, at] for at in positions[start : start + _SAMPLES_AT_A_TIME]]
            yield np.array(batch, dtype=np.float32)
            progress.update(len(batch))


def _most_expressed(batches: Iterator[np.ndarray], n_genes: int) -> np.ndarray:
    total_g = sum(
        np.log1p(x_ng * (1e6 / np.maximum(x_ng.sum(axis=1, keepdims=True), 1))).sum(axis=0, dtype=np.float64)
        for x_ng in batches
    )
    return np.sort(np.argsort(-np.asarray(total_g), kind="stable")[:n_genes])


def _write_counts(
    h5ad: h5py.File, batches: Iterator[np.ndarray], keep: sparse.csc_array, most: int
) -> np.ndarray:
    """Write the samples that have counts of the kept genes; return each one's counts in all genes, or 0."""
    n_genes = keep.shape[1]
    matrix = h5ad.create_dataset("X", (0, n_genes), np.float32, maxshape=(most, n_genes), chunks=(1, n_genes))
    matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    totals = []
    for x_ng in batches:
        kept_ng = x_ng @ keep
        counted_n, start = kept_ng.any(axis=1), len(matrix)
        matrix.resize(start + counted_n.sum(), axis=0)
        matrix[start:] = kept_ng[counted_n]
        totals.append(x_ng.sum(axis=1, dtype=np.float64) * counted_n)
    return np.concatenate(totals)


def _write_annotations(h5ad: h5py.File, obs: pd.DataFrame, var: pd.DataFrame, uns: dict[str, object]) -> None:
    h5ad.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    text = [name for name in obs if not pd.api.types.is_numeric_dtype(obs[name])]
    for name, element in (("obs", obs.astype(dict.fromkeys(text, "category"))), ("var", var), ("uns", uns)):
        write_elem(h5ad, name, element)


def _require_samples(obs: pd.DataFrame, dropped: Counter[str], path: Path) -> None:
    if obs.empty:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise InputError(
            f"{path}: no sample is left ({reasons}); relax the filters, as with --no-age-filter."
        )


def _require_disk(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The cohort needs {size / 1e9:,.1f} GB and {folder} has {free / 1e9:,.1f} GB free: "
            "choose another --out, or lower --n-genes."
        )

"""Several matrices, with their own genes and units, as one corpus."""

import logging
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.metadata import as_labels, find_columns, find_donors
from bulkrna.errors import InputError, some
from bulkrna.genes import match_genes
from bulkrna.reading.annotated import is_zarr
from bulkrna.reading.files import File
from bulkrna.reading.folders import expression_files, list_files
from bulkrna.reading.inputs import read_inputs
from bulkrna.reading.joining import join_sheets
from bulkrna.reading.options import TableOptions
from bulkrna.reading.sheets import read_sheet
from bulkrna.training.corpus import STORES, Corpus, needs_streaming, open_corpus

logger = logging.getLogger(__name__)


class UnitedCorpus:
    """The samples of some matrices, one after another, over all the genes that any has.

    Args:
        matrices: Each by its name, which stands as its study unless a sheet names studies.
        samples: A sheet for the samples of several matrices.

    Attributes:
        matrices: The same, with each gene under one name throughout.
        matrix_n: The position in `matrices` of each sample's matrix.
        sheet: All samples' `obs`, without values.
    """

    def __init__(self, matrices: dict[str, Corpus], samples: str | Path | None = None) -> None:
        self.matrices = list(matrices.values())
        self.streamed = any(matrix.streamed for matrix in self.matrices)
        sizes = [matrix.sheet.n_obs for matrix in self.matrices]
        self.matrix_n, self._starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes])
        if len(matrices) == 1:
            self.sheet = self.matrices[0].sheet
            return
        genes = _unite_genes(matrices)
        obs, uns = _unite_samples(matrices, pd.Index(list(matrices))[self.matrix_n], samples)
        self.sheet = AnnData(obs=obs, var=pd.DataFrame(index=genes), uns=uns)

    def pieces(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, AnnData]]:
        """Read rows matrix by matrix, yielding its position, their places among `rows`, and their values."""
        for matrix in np.unique(self.matrix_n[rows]):
            places = np.flatnonzero(self.matrix_n[rows] == matrix)
            yield matrix, places, self.matrices[matrix].read(rows[places] - self._starts[matrix])

    def in_memory(self) -> AnnData | None:
        """Return the cohort with its values, if it is one matrix that is not streamed."""
        if self.streamed or len(self.matrices) > 1:
            return None
        return AnnData(self.matrices[0].values, self.sheet.obs, self.sheet.var, self.sheet.uns)

    def chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Split rows into pieces that are small enough to read."""
        return max(self.matrices, key=lambda matrix: matrix.sheet.n_vars).chunks(rows)


def open_united(
    inputs: str | Path | AnnData | Sequence[str | Path],
    stream: bool | None = None,
    samples: str | Path | None = None,
    **reading: Any,
) -> UnitedCorpus:
    """Open files and folders. Each whole matrix stays apart, and each folder's per-sample files are one.

    Args:
        stream: Leave the values of .h5ad and .zarr files on disk. By default, if together they are large.
        reading: `unit` and `layer`, which apply to every file.
    """
    if isinstance(inputs, AnnData):
        return UnitedCorpus({"": open_corpus(inputs, stream, samples=samples, **reading)})
    paths = [Path(path).expanduser() for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    found = _find_matrices(paths, samples, reading.get("layer"))
    if len(found) < 2:
        only = next(iter(found.values()), paths)
        return UnitedCorpus({"": open_corpus(only, stream, samples=samples, **reading)})
    stores = {name: files[0] for name, files in found.items() if files[0].suffix in STORES and not files[1:]}
    if stream is None:
        stream = needs_streaming(list(stores.values()), reading.get("layer"))
    matrices = {
        name: open_corpus(files, stream and name in stores, **reading) for name, files in found.items()
    }
    corpus = UnitedCorpus(matrices, samples)
    logger.info("United %d matrices: %d samples, and %d genes in all.", len(matrices), *corpus.sheet.shape)
    return corpus


def _find_matrices(paths: list[Path], sheet: str | Path | None, layer: str | None) -> dict[str, list[Path]]:
    """Name each matrix, and list the file or the per-sample files that make it."""
    if not paths:
        raise InputError("No cohort to train on: pass --data.path FILE.")
    if len(paths) == 1 and not _is_folder(paths[0]):
        return {"": paths}
    options = TableOptions(layer, sheet=pd.DataFrame() if sheet is None else read_sheet(sheet, None).table)
    found: dict[Path, list[Path]] = {}
    for path in paths:
        for file in _files_in(path, sheet) if _is_folder(path) else [path]:
            is_whole = file.suffix in STORES or next(read_inputs([file], options, []))[1].n_obs > 1
            folder = path if _is_folder(path) else Path("per-sample files")
            files = found.setdefault(file.resolve() if is_whole else folder, [])
            if file in files:
                raise InputError(f"{file} is given twice: name each file or folder once.")
            files.append(file)
    names = pd.Index([path.name.partition(".")[0] for path in found])
    if names.has_duplicates:  # such as lab_a/counts.csv and lab_b/counts.csv
        names = pd.Index([f"{path.parent.name}/{path.name}" for path in found])
    return dict(zip(map(str, found) if names.has_duplicates else names, found.values(), strict=True))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _files_in(folder: Path, sheet: str | Path | None) -> list[Path]:
    stores = sorted(path for suffix in STORES for path in folder.rglob(f"[!.]*{suffix}"))
    others = [
        file
        for file in list_files(File.named(folder))
        if {*stores}.isdisjoint([file.path, *file.path.parents])
    ]
    try:
        tables = expression_files(File.named(folder), others, [] if sheet is None else [Path(sheet)])
    except InputError:  # it found no table
        if not stores:
            raise
        tables = []
    return sorted([*stores, *(table.path for table in tables)])


def _unite_genes(matrices: dict[str, Corpus]) -> pd.Index:
    """Rename each matrix's genes to the first name they were met under, and return all of them."""
    genes = pd.Index([], dtype=object)
    for matrix in matrices.values():
        own = matrix.sheet.var_names
        place_g = match_genes(genes, own) if len(genes) else np.full(len(own), -1)
        matrix.sheet.var_names = [
            genes[at] if at >= 0 else name for name, at in zip(own, place_g, strict=True)
        ]
        genes = genes.append(own[place_g < 0]).unique()
    holders_g = pd.concat([matrix.sheet.var_names.to_series() for matrix in matrices.values()]).value_counts()
    if apart := [name for name, matrix in matrices.items() if holders_g[matrix.sheet.var_names].max() == 1]:
        raise InputError(
            f"{some(apart)} shares no gene with the other files: check the species and gene ids."
        )
    return genes


def _unite_samples(
    matrices: dict[str, Corpus], name_n: pd.Index, samples: str | Path | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    sheets = [matrix.sheet for matrix in matrices.values()]
    uns: dict[str, Any] = {"simulated": True} if any(s.uns.get("simulated") for s in sheets) else {}
    obs = pd.concat(map(_with_stated_donors, sheets))
    if (repeated_n := obs.index.duplicated(keep=False)).any():
        if samples is not None:
            raise InputError(
                f"Several files have samples {some(obs.index[repeated_n].unique())}: rename them."
            )
        # They may be one sample, so they stay together and are recorded under the name that they share.
        obs["name_as_read"], uns["group"] = obs.index, "name_as_read"
        obs.index = obs.index.where(~repeated_n, name_n + "/" + obs.index)
    if samples is not None:
        sheet = [read_sheet(samples, None)]
        files = pd.Series(dtype=object)
        obs = join_sheets(obs, files, sheet, column=None, allow_unmatched=False, decimal=None)
    _report_shared_donors(AnnData(obs=obs), name_n)
    # Files head their studies in their own ways, and one column must hold them all.
    named = [
        as_labels(obs[name]) for name in find_columns(obs, "study") if name not in find_columns(obs, "lab")
    ]
    obs["study"] = reduce(pd.Series.combine_first, [*named, name_n.to_series(obs.index)])
    for column in obs.select_dtypes("object"):  # a mixture of text, numbers and gaps cannot be written
        obs[column] = as_labels(obs[column]).astype("category")
    return obs, uns


def _report_shared_donors(sheet: AnnData, name_n: pd.Index) -> None:
    file_n = name_n.to_series().groupby(find_donors(sheet).codes)
    if (shared_n := file_n.transform("nunique").to_numpy() > 1).any():
        logger.warning(
            "Donor ids recur between files (%d, in %s), and are split and excluded as the same people. If "
            "they only coincide, change them in one file.",
            np.sum(file_n.nunique() > 1),
            some(name_n[shared_n].unique()),
        )


def _with_stated_donors(sheet: AnnData) -> pd.DataFrame:
    """Copy the column that a file's `uns` names to a heading that is known as a donor's."""
    group = sheet.uns.get("group")
    return sheet.obs.assign(stated_donor=as_labels(sheet.obs[group])) if group in sheet.obs else sheet.obs

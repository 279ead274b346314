"""Finding the files that the user means, and the reader for each."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from bulkrna.errors import InputError, some
from bulkrna.reading.annotated import from_memory, is_zarr, read_stored
from bulkrna.reading.delimited import read_delimited
from bulkrna.reading.frames import read_frame, read_parquet
from bulkrna.reading.options import TableOptions
from bulkrna.reading.text import COMPRESSED, naming
from bulkrna.reading.workbooks import as_text, split_worksheet

logger = logging.getLogger(__name__)

Input: TypeAlias = str | Path | AnnData | pd.DataFrame

# Programs leave logs and transcript tables beside their gene counts. The first ending present is read.
_PROGRAM_FILES = (
    "star_gene_counts.tsv",
    "readspergene.out.tab",
    "genes.results",
    "quant.genes.sf",
    "quant.sf",
    "abundance.tsv",
)
_TABLES = (
    ".txt",
    ".tsv",
    ".csv",
    ".tab",
    ".counts",
    ".count",
    ".htseq",
    ".gct",
    ".h5ad",
    ".parquet",
    ".xlsx",
)
_NOT_DATA = re.compile(
    r"readme.*|manifest.*|licen[cs]e.*|annotations\.txt|md5.*|~\$.*|.*(sample_?sheet|metadata|series_matrix).*"
    r"|samples\..*"
)


def read_inputs(
    inputs: list[Input], options: TableOptions, skipping: list[Path]
) -> Iterator[tuple[str, AnnData]]:
    """Read each input, or each file of a folder but those in `skipping`, and yield it with its name."""
    if not inputs:
        raise InputError("No expression data was given: name a file or folder as DATA.")
    for number, item in enumerate(inputs, start=1):
        source = "the data" if len(inputs) == 1 else f"input {number}"
        if isinstance(item, AnnData):
            yield source, from_memory(item, source, options)
        elif isinstance(item, pd.DataFrame):
            yield source, read_frame(item, source, options, else_genes_in_rows=False)
        elif not isinstance(item, str | Path):
            raise InputError(f"Cannot read a {type(item).__name__}: give a path, an AnnData or a DataFrame.")
        else:
            path = Path(item).expanduser()
            for file in _files_in(path, skipping) if path.is_dir() and not is_zarr(path) else [path]:
                yield str(file), _read_file(*split_worksheet(file), options)


def _read_file(path: Path, worksheet: str | None, options: TableOptions) -> AnnData:
    with naming(path):
        if path.is_dir() or path.suffix.lower() in (".h5ad", ".h5", ".hdf5"):
            return read_stored(path, options)
        if path.suffix.lower() in (".parquet", ".pq"):
            return read_parquet(path, options)
        return read_delimited(as_text(path, worksheet, options.encoding, numeric=True), options)


def _files_in(folder: Path, skipping: Iterable[Path]) -> list[Path]:
    """List a folder's expression files, at any depth, in the order of their names."""
    skipped = {path.resolve() for path in skipping}
    names = {
        path: (path.stem if path.suffix in COMPRESSED else path.name).lower()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    }
    for endings in (*_PROGRAM_FILES, _TABLES):
        found = [
            path for path, name in names.items() if name.endswith(endings) and not _NOT_DATA.fullmatch(name)
        ]
        if found := [path for path in found if path.resolve() not in skipped]:
            if unread := [path.name for path in names.keys() - set(found) if path.resolve() not in skipped]:
                logger.info("%s: passed over %s.", folder, some(sorted(unread), 3))
            return found
    raise InputError(
        f"{folder}: holds no expression tables; give the folder of per-sample files, or the files."
    )

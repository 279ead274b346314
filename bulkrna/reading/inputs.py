"""Finding the files that the user means, and the reader for each."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from bulkrna.errors import InputError
from bulkrna.reading.annotated import from_memory, is_zarr, read_stored
from bulkrna.reading.files import File
from bulkrna.reading.folders import expression_files, list_files, unpacked
from bulkrna.reading.formats.r_objects import read_r_cohort
from bulkrna.reading.formats.series_matrix import read_series_samples
from bulkrna.reading.formats.workbooks import read_worksheet
from bulkrna.reading.options import TableOptions
from bulkrna.reading.tables.delimited import read_delimited
from bulkrna.reading.tables.frames import read_frame, read_parquet
from bulkrna.reading.text import Text, naming

Input: TypeAlias = str | Path | AnnData | pd.DataFrame

_RCC_CONTROLS = ("Positive", "Negative", "Ligation", "SpikeIn", "Binding", "Purification")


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
        elif isinstance(item, str | Path):
            yield from _read_path(File.named(item), options, skipping)
        else:
            raise InputError(f"Cannot read a {type(item).__name__}: give a path, an AnnData or a DataFrame.")


def _read_path(file: File, options: TableOptions, skipping: list[Path]) -> Iterator[tuple[str, AnnData]]:
    with naming(file.path, file.name):
        if file.path.is_dir() and not is_zarr(file.path):
            for member in expression_files(file, list_files(file), skipping):
                yield from _read_path(member, options, [])
        elif file.path.is_file() and file.kind() == "archive":
            with unpacked(file) as members:
                for member in expression_files(file, members, []):
                    with naming(member.path, member.name):
                        yield member.name, _read_file(member, options)
        else:
            yield file.name, _read_file(file, options)


def _read_file(file: File, options: TableOptions) -> AnnData:
    match "anndata" if file.path.is_dir() else file.kind():
        case "anndata":
            return read_stored(file.path, options)
        case "parquet":
            return read_parquet(file.path, options)
        case "r":
            return read_r_cohort(file, options)
        case "workbook":
            return read_delimited(read_worksheet(file, numeric=True), options)
        case "archive":
            raise InputError(f"{file.name}: is an archive within an archive; unpack the outer one first.")
    text = file.text(options.encoding)
    if file.plain_name.endswith(".rcc"):
        return read_delimited(_code_summary(text), options)
    samples = read_series_samples(text)
    adata = read_delimited(text, options)
    if samples is not None:
        adata.obs = samples.set_index(samples["geo_accession"].rename(None)).reindex(adata.obs_names)
    return adata


def _code_summary(text: Text) -> Text:
    """Return the table of counts in a NanoString RCC file, without the instrument's controls."""
    with text.open() as file:
        section = re.search(r"<Code_Summary>\s*(.*)</Code_Summary>", file.read(), re.DOTALL)
    if section is None:
        raise InputError(f"{text.source}: has no whole <Code_Summary>; export it from the instrument again.")
    lines = section[1].splitlines(keepends=True)
    return replace(text, content="".join(line for line in lines if not line.startswith(_RCC_CONTROLS)))

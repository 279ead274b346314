"""The one way in for expression data."""

import codecs
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.units import check_unit
from bulkrna.errors import InputError, some
from bulkrna.genes.table import GeneTable, hgnc
from bulkrna.reading.checks import check_sample_names, check_values, guess_unit, stated_unit
from bulkrna.reading.formats.platforms import Platform
from bulkrna.reading.gene_tables import read_gene_table, rename_genes
from bulkrna.reading.inputs import Input, read_inputs
from bulkrna.reading.joining import join_sheets
from bulkrna.reading.labels import clean_metadata
from bulkrna.reading.merging import drop_non_genes, keep_genes, merge_genes
from bulkrna.reading.options import TableOptions
from bulkrna.reading.sheets import SheetInput, read_sheet
from bulkrna.reading.stacking import gather, line_up

logger = logging.getLogger(__name__)


def read_cohort(
    inputs: Input | Sequence[Input],
    *,
    samples: SheetInput | Sequence[SheetInput] | None = None,
    unit: str | None = None,
    layer: str | None = None,
    genes_in: str | None = None,
    sample_column: str | None = None,
    allow_unmatched: bool = False,
    gene_table: str | Path | None = None,
    gene_ids: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> AnnData:
    """Read expression values and their sample sheet, check them, and tidy the labels.

    Args:
        inputs: A table, h5ad, R object, or folder or archive of per-sample files; an AnnData or DataFrame,
            which is left unchanged; or a list of these.
        samples: A sample sheet or GEO series matrix, or several, joined by sample or patient name.
        unit: The unit of the values. By default as stored, or else inferred.
        layer: The layer or assay to read, or the measure among a table's columns, such as "tpm".
        genes_in: "rows" or "columns", where the names do not tell.
        sample_column: The sheet's column of sample names.
        allow_unmatched: Go on although both the data and the sheet name samples that the other lacks.
        gene_table: A GTF, a table of ids and symbols, or an array's platform table, to name the genes by.
        gene_ids: Rename the genes to their "id" (the default with a gene table) or "symbol" (for probes).
        decimal: The decimal mark, where the numbers do not tell.
        encoding: The encoding of text files, if not UTF-8.

    Returns:
        Samples by genes, with the values as read, unique names on both axes, and `uns["unit"]`.

    Raises:
        InputError: If a file is faulty or ambiguous, naming the place and the fix.
    """
    _check_choice("--genes-in", genes_in, "rows", "columns")
    _check_choice("--gene-ids", gene_ids, "id", "symbol")
    _check_choice("--decimal", decimal, ".", ",")
    _check_encoding(encoding)
    unit = check_unit(unit) if unit else None
    sheets = [read_sheet(sheet, encoding) for sheet in _as_list(samples)]
    table = read_gene_table(gene_table, encoding) if gene_table else hgnc() if gene_ids else None
    evidence = pd.concat([sheet.table for sheet in sheets]) if sheets else pd.DataFrame()
    options = TableOptions(layer, genes_in, decimal, encoding, evidence)

    beside = [Path(path) for path in (*_as_list(samples), gene_table) if isinstance(path, str | Path)]
    given = _as_list(inputs)
    batches, files = gather(read_inputs(given, options, skipping=beside), unit)
    overwrite = not any(isinstance(item, AnnData) for item in given)
    cohorts = {}
    for source, adata in batches:
        adata = drop_non_genes(adata, source, overwrite=overwrite)
        check_sample_names(adata, source)
        adata.uns["unit"] = unit or stated_unit(adata) or _inferred_unit(adata, source)
        check_values(adata, source, overwrite=overwrite)
        cohorts[source] = _name_genes(adata, table, gene_ids, overwrite)
    adata = line_up(cohorts)

    obs = clean_metadata(adata.obs, decimal)
    if sheets:
        obs = join_sheets(
            obs, files, sheets, column=sample_column, allow_unmatched=allow_unmatched, decimal=decimal
        )
    adata.obs = obs
    return adata


def _as_list(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _name_genes(
    adata: AnnData, table: GeneTable | Platform | None, to: str | None, overwrite: bool
) -> AnnData:
    if isinstance(table, Platform):
        genes = table.genes_of(adata.var_names, to or "symbol")
        adata = keep_genes(adata, np.array(genes) != "", overwrite=overwrite)
        return merge_genes(adata, list(filter(None, genes)), overwrite=overwrite, probes=True)
    names = list(adata.var_names) if table is None else rename_genes(adata.var_names, table, to or "id")
    return merge_genes(adata, names, overwrite=overwrite)


def _inferred_unit(adata: AnnData, source: str) -> str:
    unit = guess_unit(adata, source)
    logger.info("%s: the values look like %s; pass --unit if they are not.", source, unit)
    return unit


def _check_choice(option: str, value: str | None, *choices: str) -> None:
    if value not in (None, *choices):
        raise InputError(f"Unknown {option} {value!r}: choose from {some(choices)}.")


def _check_encoding(encoding: str | None) -> None:
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"Unknown --encoding {encoding!r}: try utf-8, cp1252 or utf-16.") from None

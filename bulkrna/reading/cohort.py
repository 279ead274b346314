"""The one way in for expression data."""

import codecs
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.units import DOUBTFUL_UNITS, UNIT_IS_GUESS, check_unit
from bulkrna.errors import InputError
from bulkrna.genes.table import GeneTable, hgnc
from bulkrna.keywords import as_tuple, takes
from bulkrna.options import ReadCohortOptions
from bulkrna.reading.checks import check_sample_names, check_values, guess_unit, stated_unit
from bulkrna.reading.formats.platforms import Platform
from bulkrna.reading.gene_tables import read_gene_table, rename_genes
from bulkrna.reading.inputs import read_inputs
from bulkrna.reading.joining import join_sheets
from bulkrna.reading.labels import clean_metadata
from bulkrna.reading.merging import drop_non_genes, keep_genes, merge_genes
from bulkrna.reading.options import TableOptions
from bulkrna.reading.sheets import read_sheet
from bulkrna.reading.stacking import gather, line_up

logger = logging.getLogger(__name__)


@takes(ReadCohortOptions)
def read_cohort(options: ReadCohortOptions) -> AnnData:
    """Read expression values and their sample sheets, check them, and tidy the labels.

    An AnnData or DataFrame that is given is left unchanged.

    Returns:
        Samples by genes, with the values as read, unique names on both axes, and `uns["unit"]`.

    Raises:
        InputError: If a file is faulty or ambiguous, naming the place and the fix.
    """
    encoding, decimal, gene_table = options.encoding, options.decimal, options.gene_table
    _check_encoding(encoding)
    unit = check_unit(options.unit) if options.unit else None
    samples = () if options.samples is None else as_tuple(options.samples)
    sheets = [read_sheet(sheet, encoding) for sheet in samples]
    table = read_gene_table(gene_table, encoding) if gene_table else hgnc() if options.gene_ids else None
    evidence = pd.concat([sheet.table for sheet in sheets]) if sheets else pd.DataFrame()
    table_options = TableOptions(options.layer, options.genes_in, decimal, encoding, evidence)

    beside = [Path(path) for path in (*samples, gene_table) if isinstance(path, str | Path)]
    given = list(as_tuple(options.inputs))
    batches, files = gather(read_inputs(given, table_options, skipping=beside), unit)
    overwrite = not any(isinstance(item, AnnData) for item in given)
    cohorts = {}
    for source, adata in batches:
        adata = drop_non_genes(adata, source, overwrite=overwrite)
        check_sample_names(adata, source)
        stated = unit or stated_unit(adata)
        adata.uns["unit"] = stated or _inferred_unit(adata, source)
        if not stated and adata.uns["unit"] in DOUBTFUL_UNITS:
            adata.uns[UNIT_IS_GUESS] = True
        elif unit:
            adata.uns.pop(UNIT_IS_GUESS, None)
        check_values(adata, source, overwrite=overwrite)
        cohorts[source] = _name_genes(adata, table, options.gene_ids, overwrite)
    adata = line_up(cohorts)

    obs = clean_metadata(adata.obs, decimal)
    if sheets:
        obs = join_sheets(
            obs,
            files,
            sheets,
            column=options.sample_column,
            allow_unmatched=options.allow_unmatched,
            decimal=decimal,
        )
    adata.obs = obs
    return adata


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


def _check_encoding(encoding: str | None) -> None:
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"Unknown --encoding {encoding!r}: try utf-8, cp1252 or utf-16.") from None

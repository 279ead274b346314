"""A GEO series as a cohort: NCBI's own counts, with the series matrix as the sample sheet."""

import logging
import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import pandas as pd
from anndata import AnnData

from bulkrna.errors import InputError, UnavailableError, some
from bulkrna.reading import read_cohort
from bulkrna.reading.sheets import read_sheet
from bulkrna.reading.sources.characteristics import age_in_years
from bulkrna.reading.sources.downloads import Downloads, NotPublishedError
from bulkrna.reading.text import Text, naming

logger = logging.getLogger(__name__)

_COUNTS = (
    "https://www.ncbi.nlm.nih.gov/geo/download/?type=rnaseq_counts&acc={accession}&format=file&file={name}"
)


def series_url(accession: str) -> str:
    """Return the folder of a series, which lies in one named after all but its last three digits."""
    return f"https://ftp.ncbi.nlm.nih.gov/geo/series/GSE{accession[3:][:-3]}nnn/{accession}"


def fetch_series(accession: str, downloads: Downloads) -> AnnData:
    """Build the cohort of a human RNA-seq series, with genes named by symbol.

    Raises:
        InputError: If NCBI has no counts for the series, saying why.
    """
    accession = accession.strip().upper()
    if not re.fullmatch(r"GSE[1-9]\d*", accession):
        raise InputError(f"{accession!r} is not a GEO series: give 'ibd' or an accession such as GSE183947.")
    sheet = fetch_sheet(accession, downloads)
    name = f"{accession}_raw_counts_GRCh38.p13_NCBI.tsv.gz"
    try:
        counts = downloads.file(_COUNTS.format(accession=accession, name=name), name)
    except NotPublishedError:
        raise InputError(
            f"NCBI has no counts for {accession}: {_why_no_counts(sheet)}. Download the authors' table from "
            f"{series_url(accession)}/suppl/ and run `bulkrna prepare TABLE --samples SERIES_MATRIX`."
        ) from None
    adata = read_cohort(
        counts,
        samples=sheet,
        sample_column="geo_accession",
        unit="counts",
        genes_in="rows",
        gene_ids="symbol",
    )
    rows = sheet.set_index("geo_accession").reindex(adata.obs_names).fillna("").to_dict("records")
    ages = pd.Series([age_in_years(list(row.items())) for row in rows], index=adata.obs_names, dtype=float)
    if ages.notna().any():
        adata.obs["age_years"] = ages
    adata.uns |= {"accession": accession, "source": "NCBI-generated RNA-seq counts, GRCh38.p13"}
    return adata


def fetch_sheet(accession: str, downloads: Downloads) -> pd.DataFrame:
    """Return the samples of a series, from the series matrix of each of its platforms."""
    tables = [read_sheet(path).table for path in _series_matrices(accession, downloads)]
    return pd.concat(tables, ignore_index=True).fillna("")


def _series_matrices(accession: str, downloads: Downloads) -> list[Path]:
    """Return the series' one matrix, or the one of each of its platforms."""
    folder, whole = f"{series_url(accession)}/matrix/", f"{accession}_series_matrix.txt.gz"
    by_platform = f"{accession}-GPL*_series_matrix.txt"
    at_hand = {
        path.name.removesuffix(".gz") + ".gz": path
        for path in (*downloads.cached(by_platform), *downloads.present(by_platform))
    }
    if not at_hand:
        with suppress(NotPublishedError):
            return [downloads.file(folder + whole, whole)]
    # Each matrix lists every platform of its series, so files at hand need no listing.
    names = [
        f"{accession}-{name}_series_matrix.txt.gz" for path in at_hand.values() for name in _platforms(path)
    ]
    if not names:
        try:
            names = downloads.listing(folder, rf"{accession}-GPL\d+_series_matrix\.txt\.gz")
        except NotPublishedError:
            if not at_hand:
                raise InputError(f"GEO has no public series {accession}: check the accession.") from None
        except UnavailableError as error:
            if not at_hand:
                raise
            logger.warning("%s Going on with %s; the series may have other platforms.", error, some(at_hand))
    return [downloads.file(folder + name, name) for name in sorted({*names, *at_hand})]


def _platforms(matrix: Path) -> list[str]:
    with naming(matrix), Text(matrix).open() as file:
        series = takewhile(lambda line: not line.startswith("!Sample_"), file)
        return re.findall(
            r"GPL\d+", "".join(line for line in series if line.startswith("!Series_platform_id"))
        )


def _why_no_counts(sheet: pd.DataFrame) -> str:
    organisms = set(sheet.get("organism_ch1", []))
    strategies = set(sheet.get("library_strategy", []))
    if organisms and "Homo sapiens" not in organisms:
        return f"its samples are {some(sorted(organisms))}, and only human series are fetched"
    if "RNA-Seq" not in strategies:
        return f"its samples are {some(sorted(strategies)) or 'arrays or not sequenced'}, not RNA-seq"
    return "it may be too recent, be single-cell, or lack public reads"

"""GSE193677, the intestinal biopsies that match the paper's IBD set in size and classes."""

import logging

from anndata import AnnData

from bulkrna.errors import InputError, some
from bulkrna.reading import read_cohort
from bulkrna.reading.sources.downloads import Downloads
from bulkrna.reading.sources.geo import fetch_sheet, series_url

logger = logging.getLogger(__name__)

ACCESSION = "GSE193677"
# The series also offers "adjcounts", which are no longer counts.
COUNTS_FILE = f"{ACCESSION}_MSCCR_Biopsy_counts.txt.gz"
_COLUMNS = {
    "ibd_disease": "diagnosis",
    "regionre": "site",
    "typere": "inflammation",
    "demographics_gender": "sex",
    "study_eligibility_age_at_endo": "age",
}
_PUBLISHED_SIZE = (2490, 1162)


def fetch_ibd(downloads: Downloads) -> AnnData:
    """Build the cohort with diagnosis, patient, site, inflammation, sex and age, then GEO's other fields."""
    sheet = fetch_sheet(ACCESSION, downloads)
    if missing := [name for name in ("title", *_COLUMNS) if name not in sheet]:
        raise InputError(f"The series matrix of {ACCESSION} lacks {some(missing)}: download it again.")
    # A title reads "MSCCR_reGRID_10_Biopsy_19, CD participants,LeftColon NonI tissue".
    sheet["sample"] = sheet["title"].str.partition(",")[0].str.strip()
    sheet["patient"] = sheet["sample"].str.extract(r"reGRID_(\d+)", expand=False)
    if sheet["patient"].isna().any():
        titles = some(sheet["title"][sheet["patient"].isna()], 2)
        raise InputError(
            f"{ACCESSION}: the title {titles} names no patient; download the series matrix again."
        )
    sheet = sheet.drop(columns=list(_COLUMNS.values()), errors="ignore").rename(columns=_COLUMNS)
    first = ["patient", *_COLUMNS.values()]
    sheet = sheet[first + [name for name in sheet if name not in first]]

    counts = downloads.file(f"{series_url(ACCESSION)}/suppl/{COUNTS_FILE}", COUNTS_FILE)
    adata = read_cohort(counts, samples=sheet, sample_column="sample", unit="counts", genes_in="rows")
    del adata.obs["sample"]
    size = (adata.n_obs, adata.obs["patient"].nunique())
    if size != _PUBLISHED_SIZE:
        logger.warning(
            "Found %d biopsies of %d patients, where %d of %d were published.", *size, *_PUBLISHED_SIZE
        )
    adata.uns |= {"target": "diagnosis", "group": "patient", "accession": ACCESSION}
    return adata

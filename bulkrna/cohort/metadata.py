"""Finding donors, tissue, sex, study and batch among the columns of a sample sheet."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bulkrna.errors import InputError, some

_ID = r"(id|ids|identifier|name|number|num|no|nr|n|code|nb|ref|barcode|uid|uuid|guid|eid|key|label|accession)"
_PERSON = r"(donor|patient|subject|participant|individual|person|volunteer|animal|mouse|subj|indiv)s?"
# What merging tables, or hiding identities, appends to a name.
_COPY = r"(x|y|\d|anon|anonymi[sz]ed|coded|hash|hashed|orig|original|new|old)?"
_OWNER = rf"(sample|{_PERSON})?"
_LAB = r"(lab|laboratory|centre|center)"
# Matched against a column's name in lower case, with everything but letters and digits removed.
_ROLES = {
    "donor": rf"(?!(age|sex|gender|is|n|in|out){_PERSON}$|.*(?<!id)(of|per){_PERSON}$)"
    rf"(.*{_PERSON}((submitter|study|unique)?{_ID})?"
    rf"|(cases?|casescase|pt|pat|sub|ind)(submitter)?{_ID}|pid|pt|eid){_COPY}",
    "tissue": rf"{_OWNER}(tissue|organ|bodysite)(type|name)?|smts",
    "sex": rf"{_OWNER}(biological)?(sex|gender)",
    "study": rf"(study|series|dataset|cohort|project|{_LAB}){_ID}?",
    "lab": rf"{_LAB}{_ID}?",
    "batch": rf"(seq|sequencing|library)?batch{_ID}?",
}
_FEWEST_DONORS_OF_A_STUDY = 3
CONFOUNDER_ROLES = ("tissue", "sex", "study", "batch")
# "None" is a treatment, "-" a test result and "ND" a diet, so they are labels.
_MISSING = re.compile(
    r"|n/?a|n\.a\.?|nan|nat|<na>|null|[?.]|'?--+"
    r"|\[?(unknown|missing(: .*)?|restricted access"
    r"|not[ _](available|applicable|reported|collected|provided|evaluated|recorded|allowed to collect))\]?"
    r"|\[(discrepancy|pending|completed)\]"  # TCGA
    r"|#(n/a|nv|name\?|(div/0|value|ref|num|null|spill|calc|wert|zahl|bezug|valeur)!)",  # spreadsheets
    re.IGNORECASE,
)
# Begins the cell of a sample whose rows in the sample sheet disagree, and is followed by their values.
DISAGREEMENT = "rows differ: "


@dataclass(frozen=True)
class Donors:
    """Which samples must stay together.

    Attributes:
        columns: The columns that group the samples; empty if none does.
        codes: One integer per sample, equal within a donor. A sample without a donor stands alone.
    """

    columns: tuple[str, ...]
    codes: np.ndarray

    @property
    def count(self) -> int:
        return len(np.unique(self.codes))


def resolve_column(obs: pd.DataFrame, name: str, option: str) -> str:
    """Return the column that the user means by `name`, whatever its case or spacing."""
    alike = [name] if name in obs.columns else [column for column in obs if squash(column) == squash(name)]
    if len(alike) == 1:
        cells = obs[alike[0]].astype(str)
        if len(disputed := cells[cells.str.startswith(DISAGREEMENT, na=False)]):
            raise InputError(
                f"Sample {some(disputed.index, 1)} has several rows that differ in {alike[0]!r} "
                f"({disputed.iloc[0].removeprefix(DISAGREEMENT)}): correct the sheet, or {option}."
            )
        return alike[0]
    if obs.columns.empty:
        raise InputError(f"No column {name!r} for {option}: the data has no sample sheet; pass --samples.")
    by_likeness = difflib.get_close_matches(name, obs.columns.astype(str), n=len(obs.columns), cutoff=0)
    raise InputError(f"No column {name!r} for {option}: choose from {some(by_likeness, 12)}.")


def columns_named(obs: pd.DataFrame, given: str | Sequence[str], option: str) -> list[str]:
    """Resolve "a,b" or a list of names, without repeats. A column's own name may hold a comma."""
    columns, squashed = [], set(map(squash, obs.columns))
    for item in [given] if isinstance(given, str) else given:
        parts = [part.strip() for part in item.split(",") if part.strip()]
        is_one = item in obs.columns or (squash(item) in squashed and not squashed >= set(map(squash, parts)))
        columns += [resolve_column(obs, name, option) for name in ([item] if is_one or not parts else parts)]
    return list(dict.fromkeys(columns))


def spells_role(name: str, role: str) -> bool:
    """Say whether a heading spells a role: donor, tissue, sex, batch, study, or lab (a study too)."""
    # GEO exports write "characteristics_ch1.2.patient id" and "patient id:ch1".
    return bool(re.fullmatch(_ROLES[role], re.sub(r"^characteristics(ch\d+)?|ch\d$", "", squash(name))))


def find_columns(obs: pd.DataFrame, role: str) -> list[str]:
    """List the columns whose names spell a role."""
    return [column for column in dict.fromkeys(obs.columns) if spells_role(column, role)]


def find_column(obs: pd.DataFrame, role: str) -> str | None:
    """Return the first column that spells a role, if any does."""
    return next(iter(find_columns(obs, role)), None)


def as_labels(values: pd.Series) -> pd.Series:
    """Return a column as stripped text, with NaN for blanks and the usual words for a missing value."""
    if pd.api.types.is_float_dtype(values):
        # A blank cell turns a column of whole numbers into floats; 7.0 is still 7.
        values = values.map(lambda number: f"{number:.15g}", na_action="ignore")
    text = values.astype(object).map(str).str.strip()
    unknown = [label for label in text.unique() if is_missing(label) or label.startswith(DISAGREEMENT)]
    return text.mask(values.isna().to_numpy() | text.isin(unknown).to_numpy())


def is_missing(label: str) -> bool:
    """Say whether a label is blank, or one of the ways in which people and programs write "no value"."""
    return _MISSING.fullmatch(label) is not None


def role_labels(obs: pd.DataFrame, role: str) -> pd.Series:
    """Return the labels in the first column that spells a role or, without one, "" for every sample."""
    column = find_column(obs, role)
    return as_labels(obs[column]) if column else pd.Series("", obs.index)


def find_donors(adata: AnnData, group: str | None = None) -> Donors:
    """Work out which samples come from the same donor.

    Args:
        adata: The cohort. `uns["group"]` may name a further grouping column.
        group: A column, or "none". By default every column that spells a donor is used, and samples
            that share a value in any of them stay together.
    """
    obs = adata.obs
    if group is None:
        # A "patient" column of yes and no is a diagnosis, not a name.
        columns = [name for name in find_columns(obs, "donor") if not _is_flag(obs[name])]
        if (stored := adata.uns.get("group")) in obs.columns and stored not in columns:
            columns.append(stored)
    else:
        columns = [] if group.lower() == "none" else [resolve_column(obs, group, "--group")]
    return Donors(tuple(columns), _linked_samples(obs[columns]))


def study_labels(adata: AnnData, donors: np.ndarray | None = None) -> pd.Series | None:
    """Return each sample's lab or else its study, if there are several that are not the tissues again.

    Args:
        adata: The cohort. `uns["study"]` settles the choice: a column, or "" for none.
        donors: Each sample's donor. A `study_id` with a value for each person is no study.
    """
    obs = adata.obs
    if (chosen := adata.uns.get("study")) == "" or (isinstance(chosen, str) and chosen in obs):
        return as_labels(obs[chosen]) if chosen and as_labels(obs[chosen]).nunique() > 1 else None
    tissues = role_labels(obs, "tissue")
    donor_n = pd.Series(find_donors(adata).codes if donors is None else donors, obs.index)
    # One lab's studies share its habits, so holding out only a study would flatter the score.
    for column in dict.fromkeys([*find_columns(obs, "lab"), *find_columns(obs, "study")]):
        studies = as_labels(obs[column])
        are_tissues = tissues.nunique() > 1 and studies.groupby(tissues.to_numpy()).nunique().max() == 1
        if studies.nunique() > 1 and not are_tissues:
            company_n = donor_n.groupby(studies.to_numpy()).transform("nunique")
            if company_n.median() >= _FEWEST_DONORS_OF_A_STUDY:
                return studies
    return None


def _linked_samples(ids: pd.DataFrame) -> np.ndarray:
    """Number the sets of samples that are joined by a shared value in any column."""
    links = sparse.eye_array(len(ids), format="coo")
    for column in ids:
        codes, _ = pd.factorize(as_labels(ids[column]).map(str.casefold, na_action="ignore"))
        (rows,) = np.nonzero(codes >= 0)
        _, first = np.unique(codes[rows], return_index=True)
        links = links + sparse.coo_array((np.ones(len(rows)), (rows, rows[first][codes[rows]])), links.shape)
    return connected_components(links, directed=False)[1]


def _is_flag(values: pd.Series) -> bool:
    words = {label.lower() for label in as_labels(values).dropna()}
    return words <= {
        "true",
        "false",
        "yes",
        "no",
        "y",
        "n",
        "0",
        "1",
        "case",
        "control",
        "patient",
        "healthy",
    }


def squash(name: object) -> str:
    """Reduce a name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", str(name).lower())

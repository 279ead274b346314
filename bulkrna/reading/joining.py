"""Joining sample sheets to the data, always by name."""

import logging

import pandas as pd

from bulkrna.cohort.metadata import DISAGREEMENT, as_labels, find_columns, resolve_column, squash
from bulkrna.errors import InputError, some
from bulkrna.genes.ids import is_date
from bulkrna.reading.labels import clean_metadata, holds_ids
from bulkrna.reading.row_matching import Match, donor_of_barcode, match_rows
from bulkrna.reading.sheets import Sheet, transposed
from bulkrna.reading.vocabulary import heads_owners

logger = logging.getLogger(__name__)

_KEPT_ROLES = ("donor", "study")


def join_sheets(
    obs: pd.DataFrame,
    files: pd.Series,
    sheets: list[Sheet],
    *,
    column: str | None,
    allow_unmatched: bool,
    decimal: str | None,
) -> pd.DataFrame:
    """Return `obs` with the sheets' columns added, in the same order of samples.

    Args:
        obs: The data's samples.
        files: The file of each sample that has one to itself.
        sheets: The sample sheets. One may be reached through the ids that another gives.
        column: The column of sample names, in the sheets that have it. By default, the one that matches.
        allow_unmatched: Go on although each side has names that the other lacks, which suggests a typo.
        decimal: The decimal mark, if the user named it.
    """
    if column is not None:
        resolve_column(pd.concat([sheet.table[:0] for sheet in sheets]), column, "--sample-column")
    waiting, parts, added = list(sheets), [], obs[[]]
    spelled: dict[str, str] = {}
    while waiting:
        names = _names(obs, files, added)
        tried = [_match(names, sheet, column) for sheet in waiting]
        at = max(range(len(tried)), key=lambda at: len(tried[at][1].pairs))
        sheet, match = tried[at]
        del waiting[at]
        _check(sheet.source, match, obs.index, allow_unmatched)
        parts.append(_rows(sheet, match, decimal))
        spelled |= match.pairs if match.same_names else {}
        added = _one_row_each(parts, obs.index)
    _report(added, obs.index.difference(pd.concat([part[[]] for part in parts]).index, sort=False))

    new_names = set(map(squash, added))
    if replaced := [name for name in obs if squash(name) in new_names]:
        logger.info("%s replaces the data's own %s.", sheets[0].source, some(replaced))
    # A donor or study that the sheet leaves blank stays, or that donor's samples would pass for strangers.
    for name in (name for role in _KEPT_ROLES for name in find_columns(obs[replaced], role)):
        for new in added.columns[added.columns.map(squash) == squash(name)]:
            if ((given := as_labels(added[new])).isna() & (own := as_labels(obs[name])).notna()).any():
                added[new] = given.fillna(own).astype("category")
    # The sheet has the name as its owner wrote it, unless that is a longer title or a file.
    index = pd.Index([min(spelled.get(name, name), name, key=len) for name in obs.index])
    return obs.drop(columns=replaced).join(added).set_axis(index if index.is_unique else obs.index)


def _names(obs: pd.DataFrame, files: pd.Series, added: pd.DataFrame) -> pd.DataFrame:
    """List the names that each sample goes by, those that tell most samples apart first."""
    columns = {name: frame[name] for frame in (obs, added) for name in frame}
    text = {
        name: as_labels(cells)
        for name, cells in columns.items()
        if holds_ids(name) or cells.dtype == "category"
    }
    ids = {
        name: labels
        for name, labels in text.items()
        if heads_owners(name) or (2 * labels.nunique() > len(obs) and not labels.dropna().map(is_date).any())
    }
    ordered = sorted(ids.items(), key=lambda item: -item[1].nunique())
    return pd.DataFrame(
        {" own": obs.index.to_series(), " file": files, **dict(ordered)}, obs.index, dtype=object
    )


def _match(names: pd.DataFrame, sheet: Sheet, column: str | None) -> tuple[Sheet, Match]:
    """Match the sheet as it stands or, if its headings name the samples, turned on its side."""
    if sheet.table.empty:
        raise InputError(f"{sheet.source}: the sheet is empty; give a table with one row for each sample.")
    named = next((name for name in sheet.table if column and squash(name) == squash(column)), None)
    match = match_rows(names, sheet.table, named, sheet.source)
    if not match.pairs and sheet.table.shape[1] > 1:
        across = match_rows(names, pd.DataFrame({"": sheet.table.columns[1:]}), None, sheet.source)
        if across.is_most or 2 * len(across.pairs) > len(names):
            return transposed(sheet), across
    return sheet, match


def _check(source: str, match: Match, samples: pd.Index, allow_unmatched: bool) -> None:
    listed = match.keys.dropna()
    only_data, only_sheet = (
        samples[~samples.isin(match.pairs)],
        listed[~listed.isin(match.pairs.values())].unique(),
    )
    if not match.pairs or (len(only_data) and len(only_sheet) and not allow_unmatched):
        fix = (
            "or pass --allow-unmatched to go on without them"
            if match.pairs
            else "name its --sample-column, or add as --samples a table that lists both kinds of name"
        )
        raise InputError(
            f"{source}: {len(only_data)} of the data's {len(samples)} samples ({some(only_data, 3)}) match "
            f"no name in column {match.column!r}, which has {some(only_sheet, 3)}; correct the names, {fix}."
        )
    respelled = sorted((name, other) for name, other in match.pairs.items() if name != other)
    how = (
        f" ({len(respelled)} under another name, such as {respelled[0][0]!r} as {respelled[0][1]!r})"
        if respelled
        else ""
    )
    logger.info("%s: matched %d samples by %r%s.", source, len(match.pairs), match.column or "row names", how)
    if len(only_sheet):
        logger.info("Left out %d rows of the sheet that have no expression data.", len(only_sheet))


def _rows(sheet: Sheet, match: Match, decimal: str | None) -> pd.DataFrame:
    """Return the sheet's rows under the names of their samples, which may have several each."""
    positions = match.keys.groupby(match.keys).indices
    samples, rows = zip(
        *((sample, row) for sample, key in match.pairs.items() for row in positions[key]), strict=True
    )
    table = sheet.table.iloc[list(rows)].drop(columns="", errors="ignore").set_axis(list(samples))
    donors = {sample: donor_of_barcode(key) or key for sample, key in match.pairs.items()}
    names_donors = len(set(donors.values())) < len(donors) or any(map(donor_of_barcode, donors.values()))
    if names_donors and not find_columns(table, "donor"):
        # Samples that share a row must never be split between training and testing.
        table["donor"] = table.index.map(donors)
    table = table.rename_axis("\0").reset_index().drop_duplicates().set_index("\0")
    return clean_metadata(table, decimal, sheet.delimiter)


def _one_row_each(parts: list[pd.DataFrame], samples: pd.Index) -> pd.DataFrame:
    """Merge each sample's rows. Where they disagree the cell says so, and the column cannot be a target."""
    if len(parts) == 1 and parts[0].index.is_unique:
        return parts[0].reindex(samples)
    headings: dict[str, str] = {}
    stated: dict[str, dict[str, dict[str, str]]] = {}
    for part in parts:
        for name, cells in part.items():
            column = stated.setdefault(headings.setdefault(name.casefold(), name), {})
            for sample, label in as_labels(cells).dropna().items():
                column.setdefault(sample, {}).setdefault(label.casefold(), label)
    merged = {
        name: {
            sample: DISAGREEMENT * (len(labels) > 1) + " | ".join(labels.values())
            for sample, labels in column.items()
        }
        for name, column in stated.items()
    }
    return clean_metadata(pd.DataFrame(merged, samples, dtype=object), decimal=".")


def _report(added: pd.DataFrame, unlisted: pd.Index) -> None:
    if len(unlisted):
        logger.warning(
            "%d samples are not in the sheet, and so have no labels: %s.", len(unlisted), some(unlisted)
        )
    disputed = added.astype(str).map(lambda cell: cell.startswith(DISAGREEMENT))
    if disputed.any(axis=None):
        logger.warning(
            "The rows of %s differ in %s, so those columns cannot be the target.",
            *(some(added.index[disputed.any(axis=1)], 3), some(added.columns[disputed.any()])),
        )

"""Joining a sample sheet to the data, always by name."""

import logging

import pandas as pd

from bulkrna.cohort.metadata import resolve_column, squash
from bulkrna.errors import InputError, some
from bulkrna.reading.labels import clean_metadata
from bulkrna.reading.sample_names import pair_names
from bulkrna.reading.sheets import Sheet
from bulkrna.reading.vocabulary import heads_ids

logger = logging.getLogger(__name__)


def join_sheet(
    obs: pd.DataFrame, sheet: Sheet, *, column: str | None, allow_unmatched: bool, decimal: str | None
) -> pd.DataFrame:
    """Return `obs` with the sheet's columns added, in the same order of samples.

    Args:
        obs: The data's samples.
        sheet: The sample sheet.
        column: The sheet's column of sample names. By default, the one that matches most.
        allow_unmatched: Go on although each side has names that the other lacks, which suggests a typo.
        decimal: The decimal mark, if the user named it.
    """
    table = sheet.table.drop_duplicates()
    if column is None:
        column, pairs = _find_names(obs.index, table, sheet.source)
    else:
        column = resolve_column(table, column, "--sample-column")
        pairs = pair_names(obs.index, table[column])
    listed = table[column][table[column] != ""]
    only_data, only_sheet = obs.index[~obs.index.isin(pairs)], listed[~listed.isin(pairs.values())].unique()
    if not pairs or (len(only_data) and len(only_sheet) and not allow_unmatched):
        fix = "or pass --allow-unmatched to go on without them" if pairs else "or name its --sample-column"
        raise InputError(
            f"{sheet.source}: {len(only_data)} of the data's {len(obs)} samples ({some(only_data, 3)}) "
            f"match no name in column {column!r}, which has {some(only_sheet, 3)}; correct the names, {fix}."
        )
    table = table[table[column].isin(pairs.values())]
    if (repeated := table[column].duplicated()).any():
        raise InputError(
            f"{sheet.source}: sample {some(table[column][repeated].unique())} has several rows that differ; "
            "keep one row for each sample."
        )
    _report(sheet.source, column, pairs, only_data, len(only_sheet))

    rows = table.set_index(table[column].rename(None)).reindex([pairs.get(name) for name in obs.index])
    added = clean_metadata(
        rows.drop(columns="", errors="ignore").set_axis(obs.index), decimal, sheet.delimiter
    )
    new_names = {squash(name) for name in added}
    if replaced := [name for name in obs if squash(name) in new_names]:
        logger.info("%s replaces the data's own %s.", sheet.source, some(replaced))
    # The sheet has the name as its owner wrote it, unless that is a longer title or a file.
    names = pd.Index([min(pairs.get(name, name), name, key=len) for name in obs.index])
    return obs.drop(columns=replaced).join(added).set_axis(names if names.is_unique else obs.index)


def _find_names(samples: pd.Index, table: pd.DataFrame, source: str) -> tuple[str, dict[str, str]]:
    """Return the column that names the samples, and the pairs of names."""
    if table.empty:
        raise InputError(f"{source}: the sheet is empty; give a table with one row for each sample.")
    headed = [name for name in table if heads_ids(name)]
    distinct = [name for name in table if name == table.columns[0] or 2 * table[name].nunique() > len(table)]
    # Row numbers come last: they match samples named 1, 2, 3 whatever the order of the sheet.
    numbering = [name for name in distinct if name not in headed and _numbers_rows(table[name])]
    best: tuple[str, dict[str, str]] = (next(iter(headed), table.columns[0]), {})
    for names in (headed, [name for name in distinct if name not in headed + numbering]):
        found = {name: pair_names(samples, table[name]) for name in names}
        most = max(map(len, found.values()), default=0)
        leaders = [name for name in names if len(found[name]) == most > len(best[1])]
        if len({frozenset(_rows_of(found[name], table[name])) for name in leaders}) > 1:
            raise InputError(f"{source}: {some(leaders)} could each name the samples; pass --sample-column.")
        if leaders:
            best = (leaders[0], found[leaders[0]])
        if 2 * len(best[1]) > min(len(samples), len(table)):
            return best
    if not headed and numbering and numbering[0] != "":
        return numbering[0], pair_names(samples, table[numbering[0]])
    return best


def _numbers_rows(column: pd.Series) -> bool:
    return any(list(column) == [str(start + at) for at in range(len(column))] for start in (0, 1))


def _rows_of(pairs: dict[str, str], column: pd.Series) -> list[tuple[str, int]]:
    rows = {name: row for row, name in enumerate(column)}
    return [(name, rows[other]) for name, other in pairs.items()]


def _report(source: str, column: str, pairs: dict[str, str], only_data: pd.Index, n_only_sheet: int) -> None:
    respelled = sorted((name, other) for name, other in pairs.items() if name != other)
    how = (
        f" ({len(respelled)} spelled differently, such as {respelled[0][0]!r} for {respelled[0][1]!r})"
        if respelled
        else ""
    )
    logger.info("%s: matched %d samples by %s%s.", source, len(pairs), repr(column or "row names"), how)
    if len(only_data):
        logger.warning(
            "%d samples are not in the sheet, and so have no labels: %s.", len(only_data), some(only_data)
        )
    if n_only_sheet:
        logger.info("Left out %d rows of the sheet that have no expression data.", n_only_sheet)

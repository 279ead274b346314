"""The samples that a GEO series matrix describes above its values."""

import csv
from collections import deque
from itertools import takewhile

import pandas as pd

from bulkrna.cohort.metadata import squash
from bulkrna.errors import InputError
from bulkrna.reading.labels import tidy
from bulkrna.reading.text import Text, trimmed

# The fields that tell samples apart; the rest are protocols and addresses.
_FIELDS = (
    "geo_accession",
    "title",
    "source_name_ch1",
    "source_name_ch2",
    "description",
    "organism_ch1",
    "platform_id",
    "library_strategy",
)
_TRAITS = {"characteristics_ch1": "", "characteristics_ch2": " (ch2)"}


def read_series_samples(text: Text) -> pd.DataFrame | None:
    """Return a row for each sample, with every cell as text, or None if the file is no series matrix."""
    with text.open() as file:
        # A spreadsheet that saved the file may have quoted the labels and padded the empty line.
        top = list(takewhile(lambda line: line.lstrip('"\t\n')[:1] in ("!", ""), file))
        marked = [line for line in top if line.lstrip('"').startswith("!Sample_")]
        rows = [trimmed(row) for row in csv.reader(marked, delimiter="\t")]
        accessions = next((row[1:] for row in rows if row[0] == "!Sample_geo_accession"), None)
        if accessions is None:
            return None
        if not any("!series_matrix_table_end" in line for line in [*top, *deque(file, maxlen=5)]):
            raise InputError(
                f"{text.source}: the series matrix stops before its last line; download it again."
            )
    fields: dict[str, list[str]] = {"geo_accession": accessions}
    traits: dict[str, list[str]] = {}
    for label, *cells in rows:
        cells = [tidy(cell) for cell in cells[: len(accessions)]] + [""] * (len(accessions) - len(cells))
        name = label.removeprefix("!Sample_")
        if name in _FIELDS[1:]:
            repeats = sum(field.startswith(name) for field in fields)
            fields[f"{name}_{repeats + 1}" if repeats else name] = cells
        elif name in _TRAITS:
            # A sample that lacks a trait shifts its others up a line, so the key is read from every cell.
            for at, cell in enumerate(cells):
                key, _, value = cell.partition(":") if ":" in cell else ("characteristics", "", cell)
                if value := value.strip():
                    column = traits.setdefault(tidy(key).lower() + _TRAITS[name], [""] * len(accessions))
                    column[at] = f"{column[at]}; {value}" if column[at] not in ("", value) else value
    taken = set(map(squash, fields))
    named = {f"{key} (trait)" if squash(key) in taken else key: cells for key, cells in traits.items()}
    return pd.DataFrame(fields | named, dtype=object)

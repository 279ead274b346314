"""Joining the tables of several targets."""

from collections.abc import Mapping
from itertools import takewhile

import pandas as pd


def by_target(tables: Mapping[str, pd.DataFrame | None]) -> pd.DataFrame:
    """Stack tables under a first column `target`. Those that share their last columns still end in them."""
    given = {target: table for target, table in tables.items() if table is not None and len(table)}
    if not given:
        return pd.DataFrame(columns=["target"])
    joined = pd.concat(given, names=["target"]).reset_index("target").reset_index(drop=True)
    from_the_end = zip(*(table.columns[::-1] for table in given.values()), strict=False)
    last = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, from_the_end)][::-1]
    return joined[[*joined.columns.drop(last), *last]]

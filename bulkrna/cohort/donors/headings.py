"""What a heading, or a word in a sample's name, says about its groups."""

import re

import pandas as pd

from bulkrna.cohort.metadata import CONFOUNDER_ROLES, find_columns

# Many donors share each of these, however alike its samples are.
_SHARED = (
    "batch|plate|well|row|col|column|position|run|lane|flowcell|chip|slide|array|pool|kit|protocol|platform"
    "|instrument|machine|sequencer|operator|technician|site|hospital|clinic|center|centre|lab|laboratory"
    "|institution|country|region|city|study|cohort|dataset|tissue|organ|type|subtype|histology|dose|dosage"
    "|concentration|treatment|drug|compound|condition|diagnosis|disease|stage|grade|sex|gender|fold|split|rep|replicate"
)
_TIMES = "time|timepoint|visit|hour|day|week|month|year|date|age"
_KIN = "mrn|line|cellline|litter|family|fam|famid|pedigree|twin|sibship|household|dam|mother|clone|projid"


def names_a_setting(text: object) -> bool:
    """Say whether the words name something that donors share, such as a plate, a dose or a hospital."""
    return _has_word(text, f"{_SHARED}|{_TIMES}") and not names_kin(text)


def names_a_time(text: object) -> bool:
    return _has_word(text, _TIMES)


def names_kin(text: object) -> bool:
    """Say whether the words hint at one body or one family, too weakly to be believed without the data."""
    return _has_word(text, _KIN)


def setting_columns(obs: pd.DataFrame) -> list[str]:
    """List the columns that name a setting."""
    with_role = {column for role in CONFOUNDER_ROLES for column in find_columns(obs, role)}
    return [column for column in obs if column in with_role or names_a_setting(column)]


def trait_columns(obs: pd.DataFrame) -> list[str]:
    """List the columns that describe a person and not a sample: sex and age."""
    return [*find_columns(obs, "sex"), *(column for column in obs if _has_word(column, "age"))]


def _has_word(text: object, words: str) -> bool:
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(text))
    return any(re.fullmatch(rf"({words})(s|id|no|name)?", part.lower()) for part in parts)

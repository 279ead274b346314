"""Age, sex and tissue from the free text that GEO's submitters write about a sample.

A wrong age is worse than none, so only keys and values of known shapes are read.
"""

import re
from typing import NamedTuple

from bulkrna.reading.labels import standard_sex

Items = list[tuple[str, str]]

# ARCHS4 joins items with bare commas; a comma that submitters typed has a space after it.
_BETWEEN_ITEMS = re.compile(r"Xx-xX|\t|,(?! )|[,;] +(?=(?:age|sex|gender|tissue) ?:)", re.IGNORECASE)
_OWNER = (
    r"(?:(?:donor|patient|subject|participant|individual|host|sample|demographics?|study eligibility)s? )?"
)
_UNIT = r"y|yo|yrs?|years?|mos?|mths?|months?|d|days?|w|wks?|weeks?"
_OCCASION = (
    r"(?:at|of)(?: time of)?(?: (?:blood|sample|tissue))? "
    r"(?:death|sampling|collection|draw|biopsy|surgery|resection|endo|endoscopy|visit|enroll?ment|"
    r"donation|sample)"
)
_AGE_KEY = re.compile(
    rf"{_OWNER}(?:chronological )?age(?: of (?:the )?(?:donor|patient))?"
    rf"(?: {_OCCASION})?(?: (?:in )?({_UNIT}))?"
)
_SEX_KEY = re.compile(rf"{_OWNER}(?:biological |fetal |reported )?(?:sex|gender)(?: m f)?")
_TISSUE_KEYS = (
    *("tissue", "tissue type", "source tissue", "tissue source", "tissue origin", "tissue of origin"),
    *("organ", "organism part", "body site", "tissue cell type"),
)
_AMOUNT = rf"(\d+(?:\.\d+)?)[ -]?({_UNIT})?\b\.?"
_AGE = re.compile(
    rf"(?:(?:adult|child|infant|postnatal),? )?{_AMOUNT}(?:,? (?:and )?{_AMOUNT})?(?:[ -]old| of age)?"
)
_YEARS_IN = {"y": 1.0, "m": 1 / 12, "d": 1 / 365.25, "w": 7 / 365.25}
_OLDEST = 122
_PRENATAL = re.compile(
    r"\b(?:fo?etal|fo?etus|embryo|prenatal|gestation|post.?conception|pcw|wpc)(?! bovine| calf)"
)
_CULTURED = re.compile(
    r"cell line|\bh?ipsc?s?\b|\bh?escs?\b|organoid|cultured|passage|immortali[sz]ed|in vitro"
)
_NO_VALUE = re.compile(r"|-+|\?|#?n/?a|n\.a\.|nan|none|null|unknown|missing|not \w+")


class Traits(NamedTuple):
    """What a sample's text says. `tissue` is as written, in lower case."""

    age: float | None
    sex: str | None
    tissue: str | None
    cultured: bool


def parse_characteristics(text: str) -> Traits:
    """Read `key: value` items joined as in ARCHS4.

    Example:
        >>> parse_characteristics("tissue: Liver,age (months): 18,gender: F")
        Traits(age=1.5, sex='female', tissue='liver', cultured=False)
    """
    items: Items = []
    for piece in _BETWEEN_ITEMS.split(text):
        key, colon, value = piece.partition(":")
        if colon:
            items.append((key, value))
        elif items:
            items[-1] = (items[-1][0], f"{items[-1][1]},{piece}")
    items = _plain(items)
    sexes = {standard_sex(value) for key, value in items if _SEX_KEY.fullmatch(key)} - {None}
    values = dict(reversed(items))
    tissue = next((values[key] for key in _TISSUE_KEYS if key in values), None)
    return Traits(_age(items), sexes.pop() if len(sexes) == 1 else None, tissue, _is_cultured(items))


def age_in_years(items: Items) -> float | None:
    """Return the donor's exact age at sampling, or None for a range, a bound, or an age before birth."""
    return _age(_plain(items))


def _plain(items: Items) -> Items:
    """Put keys and values in lower case, keys without punctuation, and drop the items that say nothing."""
    pairs = (
        (" ".join(re.findall(r"[a-z\d]+", key.lower().replace("'s", ""))), " ".join(value.lower().split()))
        for key, value in items
    )
    return [(key, value) for key, value in pairs if not _NO_VALUE.fullmatch(value)]


def _is_cultured(items: Items) -> bool:
    return any(_CULTURED.search(f"{key} {value}") for key, value in items)


def _age(items: Items) -> float | None:
    stated = [(found[1], value) for key, value in items if (found := _AGE_KEY.fullmatch(key))]
    about = (value for key, value in items if re.search("tissue|stage|source|cell type|^age", key))
    if not stated or any(map(_PRENATAL.search, about)):
        return None
    ages = {
        (unit or "y")[0]: age for unit, value in reversed(stated) if (age := _years(value, unit)) is not None
    }
    if not ages:
        return None
    age = ages.pop("y", None)
    rest = next(iter(ages.values()), 0.0)
    # Whole years under one key may be completed by days or months under another.
    age = rest if age is None else age + rest if age.is_integer() and rest < 1 else age
    # In a dish, days and months are the culture's.
    return None if age > _OLDEST or (age < 1 and _is_cultured(items)) else age


def _years(value: str, key_unit: str | None) -> float | None:
    value = re.sub(rf"\(({_UNIT})\)", r"\1", value)
    # A remark in brackets may restate the age, but one about an average or a range unsettles it.
    if re.search(r"mean|average|median|pool|range", value):
        return None
    if not (found := _AGE.fullmatch(re.sub(r" ?\(.*\)$", "", value))):
        return None
    amount, unit, more, smaller_unit = found.groups()
    unit = unit or key_unit or "y"
    # Weeks alone are usually weeks of pregnancy.
    if (unit[0] == "w" and "postnatal" not in value) or (more and (smaller_unit or unit)[0] == unit[0]):
        return None
    return float(amount) * _YEARS_IN[unit[0]] + (float(more) * _YEARS_IN[smaller_unit[0]] if more else 0)

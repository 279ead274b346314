"""Telling a grouping by donor from one by plate, dose, tissue or hospital."""

import numpy as np
import pandas as pd

from bulkrna.cohort.donors.candidates import BARCODE, Source
from bulkrna.cohort.donors.headings import names_kin
from bulkrna.cohort.donors.likeness import draw_rows, likeness
from bulkrna.cohort.donors.sheet import Sheet

_FEWEST_REPEATED = 4
# Plates and hospitals are seldom this small.
_SMALL_GROUP = 8
_TINY_GROUP = 4
_MOST_UNEVEN = 6
_Z = 4.0
_Z_IF_LIKELY = 2.5
_RECOGNISED = 0.25
_CLOSER = 0.8


def is_donor(source: Source, code_n: np.ndarray, known_n: np.ndarray, z_ng: np.ndarray, sheet: Sheet) -> bool:
    """Judge a grouping on one sample of each donor so far, so that it earns nothing from finer ones.

    Args:
        source: Where the grouping's ids stand.
        code_n: The grouping, with -1 for no id.
        known_n: The donors so far.
        z_ng: The samples' profiles.
        sheet: The cohort's sample sheet.
    """
    if source.pattern == BARCODE:
        return True
    (with_id,) = np.nonzero(code_n >= 0)
    rows = with_id[np.unique(known_n[with_id], return_index=True)[1]]
    code_m = pd.factorize(code_n[rows])[0]
    sizes = np.bincount(code_m)[np.bincount(code_m) > 1]
    hinted = source.pattern is None and names_kin(source.column)
    if len(sizes) < _FEWEST_REPEATED or sheet.recodes(code_n, sheet.classes):
        return False
    if not hinted and (sheet.recodes(code_n, sheet.settings) or sheet.is_design(code_n)):
        return False
    # Donors whose ages all differ look like a recoding of age too, so expression decides then.
    recodes_number = sheet.recodes(code_n, list(sheet.numbers))
    if not recodes_number and sheet.constant(rows, code_m, list(sheet.numbers)):
        return True

    drawn = draw_rows(code_m)
    alike = likeness(z_ng[rows[drawn]], code_m[drawn], sheet.causes(rows[drawn], code_m[drawn]))
    if hinted:
        return alike.z > _Z_IF_LIKELY
    size = np.quantile(np.repeat(sizes, sizes), 0.75)
    personal = sheet.constant(rows, code_m, sheet.classes + sheet.traits)
    if size <= _SMALL_GROUP:
        if personal and not recodes_number:
            return alike.z > _Z_IF_LIKELY
        close = alike.recognised > _RECOGNISED or (size <= _TINY_GROUP and alike.closer > _CLOSER)
        return alike.z > _Z and (close or recodes_number)
    # Large groups that are alike may as well be plates. They count if each also tends to have one answer.
    holds_answer = personal or sheet.mostly_between(rows, code_m)
    # One lab's prefix among other labs' names makes a few huge groups beside small ones.
    even = sizes.max() <= _MOST_UNEVEN * np.median(sizes)
    likely = holds_answer and even and not sheet.mirrors_a_class(rows, code_m)
    close = alike.recognised > _RECOGNISED or recodes_number or sheet.constant(rows, code_m, sheet.classes)
    return bool(likely and close and alike.z > _Z)

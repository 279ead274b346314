"""Near-duplicate samples under different donors, which let a method recall its answer."""

import pandas as pd

from bulkrna.evaluation.plan import LabelledCohort


def near_duplicates(cohort: LabelledCohort) -> pd.DataFrame:
    """Return near-identical samples that are trained on while their twin is tested, beside that twin."""
    names, pairs = cohort.adata.obs_names, []
    # Twins are scored as independent by a saved model, whichever donors they stand under.
    side = pd.Series(cohort.fold_names() if cohort.cross_validated else cohort.donors.codes, names).fillna("")
    for twins in cohort.donors.twins:
        scored = [name for name in twins if name in names]
        pairs += [(scored[0], name) for name in scored[1:] if side[name] != side[scored[0]]]
    return pd.DataFrame(pairs, columns=["Sample", "Its twin"])

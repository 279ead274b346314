from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bulkrna.cohort.simulation import simulate
from bulkrna.evaluation.calls import failed_threshold
from bulkrna.evaluation.plan import plan_folds
from bulkrna.options import PlanOptions


@pytest.mark.parametrize(("misses", "flagged"), [(1, False), (2, True)])
def test_one_miss_in_five_is_not_a_failed_threshold(misses, flagged):
    adata = simulate(40, 30)
    adata.obs = pd.DataFrame({"label": ["a"] * 5 + ["b"] * 35}, adata.obs_names)
    plan = plan_folds(adata, "label", PlanOptions(group="none"))
    calls = np.array(["b"] * misses + ["a"] * (5 - misses) + ["b"] * 35)
    scored = pd.DataFrame({"prediction": calls, "p_a": 1.0 * (calls == "a"), "p_b": 1.0 * (calls == "b")})
    found = failed_threshold(plan, SimpleNamespace(name="m", scored=scored), None, {"a": 0.97, "b": 0.97})
    assert bool(found) == flagged

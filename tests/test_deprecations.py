"""The main job, with a dependency's notice of a coming break taken as the break itself.

`make newest-check` runs this file with the newest release of everything.
"""

import pandas as pd
import pytest

import bulkrna

pytestmark = pytest.mark.filterwarnings(
    "error::FutureWarning:(bulkrna|sklearn)", "error::DeprecationWarning:(bulkrna|sklearn)"
)
METHODS = ["stack", "pca_tabpfn", "ridge", "linear", "elastic_net", "xgboost", "metadata_only"]


@pytest.mark.parametrize("target", ["age", "diagnosis"])
def test_a_table_is_evaluated_fitted_and_predicted(cohort, tmp_path, target):
    cohort.to_df().T.to_csv(counts := tmp_path / "counts.csv")
    cohort.obs.drop(columns="study").to_csv(sheet := tmp_path / "samples.csv")
    options = {"samples": sheet, "folds": 2, "weights": "bundled"}
    scores = bulkrna.evaluate(counts, target, methods=METHODS, out=tmp_path / "results", **options).scores
    assert scores.set_index("method")["status"].to_dict() == dict.fromkeys(METHODS, "ok"), list(
        scores["note"]
    )

    model = bulkrna.fit(counts, target, method="ridge", out=tmp_path / "model", **options)
    pd.testing.assert_frame_equal(bulkrna.predict(tmp_path / "model", counts), bulkrna.predict(model, counts))

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from bulkrna.tasks import task_named
from bulkrna.tasks.base import class_table


@pytest.mark.parametrize("seed", range(3))
def test_weighted_scores_equal_scikit_learn_on_the_resampled_rows(seed):
    rng = np.random.default_rng(seed)
    weight = rng.integers(0, 4, 60)
    rows = np.repeat(np.arange(60), weight)

    age, guess = rng.normal(50, 10, (2, 60))
    got = task_named("regression").weighted_scores(age, pd.DataFrame({"prediction": guess}), weight[None])
    assert got["r2"][0] == pytest.approx(metrics.r2_score(age[rows], guess[rows]))
    assert got["mae"][0] == pytest.approx(metrics.mean_absolute_error(age[rows], guess[rows]))

    truth, votes = rng.choice(list("abc"), 60), rng.integers(1, 4, (60, 3))  # with many ties
    p = votes / votes.sum(axis=1, keepdims=True)
    table = class_table(np.array(list("abc")), p)
    got = task_named("classification").weighted_scores(truth, table, weight[None])
    said = table["prediction"].to_numpy(str)[rows]
    assert got["auroc"][0] == pytest.approx(metrics.roc_auc_score(truth[rows], p[rows], multi_class="ovr"))
    assert got["balanced_accuracy"][0] == pytest.approx(metrics.balanced_accuracy_score(truth[rows], said))
    assert got["f1"][0] == pytest.approx(metrics.f1_score(truth[rows], said, average="macro"))


def test_scores_cover_the_classes_present():
    table = class_table(np.array(list("abc")), [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7], [0.2, 0.7, 0.1]])
    got = task_named("classification").score(np.array(list("abb")), table)
    assert got["auroc"] == pytest.approx((1 + 0.5) / 2)
    assert got["balanced_accuracy"] == pytest.approx((1 + 0.5) / 2)
    assert np.isnan(list(task_named("classification").score(np.array(list("aaa")), table).values())).all()

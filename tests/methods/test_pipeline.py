import numpy as np
import pytest
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bulkrna
from bulkrna import Method, Normaliser


class NeedsDonors(Ridge):
    def fit(self, X, y, groups=None):
        assert len(set(groups)) < len(y) == len(groups)
        return super().fit(X, y)


@pytest.mark.parametrize("switched_on", [False, True])
def test_donors_reach_whatever_takes_them_without_a_declaration(cohort, switched_on):
    methods = {
        "pipeline": make_pipeline(Normaliser(), NeedsDonors()),
        "nested": Method([("genes", Normaliser()), ("head", make_pipeline(StandardScaler(), NeedsDonors()))]),
        "grouped search": GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=GroupKFold(2)),
        "search of a taker": GridSearchCV(NeedsDonors(), {"alpha": [1]}, cv=2, error_score="raise"),
    }
    with config_context(enable_metadata_routing=switched_on):
        assert bulkrna.evaluate(cohort, "age", methods=methods, folds=2, audit=False).failed == []


@pytest.mark.parametrize(("target", "task"), [("age", "regression"), ("diagnosis", "classification")])
@pytest.mark.parametrize("name", ["ridge", "elastic_net"])
def test_our_methods_take_donors_through_scikit_learns_routing(cohort, name, target, task):
    method, y, donors = bulkrna.make_method(name, task), cohort.obs[target], cohort.obs["donor"].to_numpy()
    with config_context(enable_metadata_routing=True):
        routed = cross_val_predict(method, cohort.X, y, cv=GroupKFold(2), params={"groups": donors})
    train, test = next(GroupKFold(2).split(y, groups=donors))
    direct = method.fit(cohort.X[train], y.iloc[train], groups=donors[train]).predict(cohort.X[test])
    np.testing.assert_array_equal(routed[test], direct)

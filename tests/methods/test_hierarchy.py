import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from bulkrna.errors import InputError, UnavailableError
from bulkrna.methods.hierarchy import Hierarchy

AGES = np.array([1.0, 35, 36, 70, 71, 99])


def hierarchy(**options):
    return Hierarchy(StandardScaler(), DecisionTreeClassifier(), DummyRegressor(), **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [18, 18, 53, 53, 85, 85]), ({"cuts": (0, 36, 200)}, [24, 24, 24, 80, 80, 80])],
)
def test_each_band_is_predicted_from_its_own_rows(options, expected):
    assert hierarchy(**options).fit(AGES[:, None], AGES).predict(AGES[:, None]).tolist() == expected


def test_the_report_counts_samples_sent_to_the_wrong_band():
    table = hierarchy().fit(AGES[:, None], AGES).predict_table([[20.0], [90.0], [90.0]])
    (section,) = hierarchy().sections("h", np.array([20.0, 30.0, 80.0]), table)
    assert section.table.to_numpy().tolist() == [["up to 35", 2, 0.5, 28.5], ["over 70", 1, 1.0, 5.0]]


def test_cuts_that_split_nothing_or_do_not_rise_are_refused():
    with pytest.raises(UnavailableError, match=r"1 to 99.*--cuts"):
        hierarchy(cuts=(100,)).fit(AGES[:, None], AGES)
    with pytest.raises(InputError, match="not rising"):
        hierarchy(cuts=(70, 35)).fit(AGES[:, None], AGES)

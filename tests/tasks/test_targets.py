import numpy as np
import pandas as pd
import pytest

from bulkrna.errors import InputError
from bulkrna.options import TargetOptions
from bulkrna.tasks import read_target

AGES = [str(age) for age in range(20, 80, 3)]


def read(values, task=None, **options):
    return read_target(pd.DataFrame({"t": values}), "t", TargetOptions(task=task, **options))


def test_numbers_are_regressed_exactly():
    values = np.random.default_rng(0).normal(size=30) * 1e-5
    target = read(values)
    assert target.task.name == "regression"
    np.testing.assert_allclose(target.y, values, rtol=1e-14)


def test_unlabelled_samples_are_left_out_and_counted(caplog):
    with caplog.at_level("INFO", "bulkrna"):
        target = read(["CD", "", None, "UC", "NA", " CD "])
    assert target.y.tolist() == ["CD", "UC", "CD"]
    assert target.labelled.tolist() == [True, False, False, True, False, True]
    assert "Left out 3 of 6" in caplog.text


@pytest.mark.parametrize(
    "values", [[0, 1, 2] * 5, [1.0, 2.0, 3.0, np.nan] * 5, [True, False] * 5, ["+", "-"] * 5]
)
def test_class_codes_are_classes(values):
    assert read(values).task.name == "classification"


def test_class_codes_with_blanks_keep_their_spelling():
    assert set(read([0.0, 1.0, np.nan] * 4).y) == {"0", "1"}


def test_age_bands_are_ordered_classes():
    assert read(["20-29", "30-39", "40-49"] * 5).task.name == "ordinal"


def test_a_few_uneven_numbers_need_the_task():
    with pytest.raises(InputError, match="--task"):
        read([3, 12, 24] * 5)
    assert read([3, 12, 24] * 5, "regression").y[:3].tolist() == [3, 12, 24]


def test_years_written_out_are_numbers():
    assert read([*AGES, "45 y", "46 Years", "47yo"]).y[-3:].tolist() == [45, 46, 47]


def test_a_capped_age_needs_the_task():
    with pytest.raises(InputError, match=r"mixes numbers with '90\+'"):
        read([*AGES, "90+"])
    assert read([*AGES, "90+", ">89"], "regression").y[-2:].tolist() == [90, 89]


@pytest.mark.parametrize("values", [[*AGES, "6 months"], [f"{age} months" for age in AGES], [*AGES, "inf"]])
@pytest.mark.parametrize("task", [None, "regression"])
def test_other_text_among_numbers_is_never_guessed(values, task):
    with pytest.raises(InputError, match=r"months|inf"):
        read(values, task)


def test_one_class_is_refused():
    with pytest.raises(InputError, match="only the value 'CD'"):
        read(["CD", "CD", None])


@pytest.mark.parametrize("codes", [[999], [-9, -9, -9], [-1], [-99, 9999], [888]])
def test_a_code_for_missing_far_outside_the_rest_stops_the_run_until_it_is_settled(codes):
    ages = [*range(20, 80, 2), *codes]
    with pytest.raises(InputError, match="usual code for missing"):
        read(ages)
    assert read(ages, missing_codes=codes).y.tolist() == list(range(20, 80, 2))
    assert read(ages, missing_codes="none").y.tolist() == ages


@pytest.mark.parametrize(
    "values",
    [
        [*range(20, 80, 2), 99],
        [*range(-9, 20)],
        [-1, *range(25)],
        [-9, -4.5, -2.2, *np.linspace(0, 30, 20)],
        [*np.geomspace(1, 500, 30).round(), 999],
        [*range(1, 30), 4321],
    ],
)
def test_a_real_or_merely_skewed_value_is_no_code(values):
    assert read(values).y.tolist() == pytest.approx(values)

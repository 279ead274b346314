import logging

import numpy as np
import pandas as pd
import pytest

from bulkrna.errors import InputError
from bulkrna.options import TargetOptions
from bulkrna.tasks import read_target

TIME = np.arange(1, 41) * 1.5
EVENT = np.arange(40) % 3 == 0


def coded(event, none):
    return np.where(EVENT, event, none)


def read(sheet, target="time", **options):
    return read_target(pd.DataFrame(sheet).rename(index="s{}".format), target, TargetOptions(**options))


def assert_as_given(target):
    assert target.task.name == "survival"
    assert (target.y["time"].tolist(), target.y["event"].tolist()) == (TIME.tolist(), EVENT.tolist())


@pytest.mark.parametrize(
    ("event", "none"),
    [
        (1, 0),
        (1.0, 0.0),
        (True, False),
        ("Dead", "Alive"),
        ("1:DECEASED", "0:LIVING"),
        ("1:Recurred/Progressed", "0:DiseaseFree"),
        ("1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
        ("0:Dead", "1:Alive"),
        ("relapse", "no relapse"),
        ("yes", "no"),
        ("event", "censored"),
    ],
)
def test_usual_codes_are_read_and_the_choice_is_said(event, none, caplog):
    with caplog.at_level(logging.INFO, "bulkrna"):
        target = read({"time": TIME, "status": coded(event, none)}, event="status")
    assert_as_given(target)
    assert target.columns == ("time", "status")
    assert f"{str(event).removesuffix('.0')}' in 'status': 14 events, and 26 samples censored" in caplog.text


@pytest.mark.parametrize(
    ("column", "values", "event_value"),
    [
        ("status", coded(2, 1), 2),
        ("status", coded(2, np.arange(40) % 2), "2.0"),
        ("status", coded("Dead", ["Alive", "Lost"] * 20), "dead"),
        (
            "status",
            coded(["1:DECEASED", "Died of other causes"] * 20, "0:LIVING"),
            "deceased,Died of other causes",
        ),
        ("status", coded("B", "A"), "B"),
        ("censored", coded(0, 1), 0),
        ("OS.Censor", coded(1, 0), 1),
        ("CNSR", coded(0, 1), "0"),
        ("is_alive", coded(False, True), "false"),
        ("relapse_free", coded("no", "yes"), "no"),
        ("overall_survival", coded(0, 1), 0),
    ],
)
def test_codes_that_could_go_either_way_are_asked_for(column, values, event_value):
    with pytest.raises(InputError, match="--event-value"):
        read({"time": TIME, column: values}, event=column)
    assert_as_given(read({"time": TIME, column: values}, event=column, event_value=event_value))


@pytest.mark.parametrize("spelling", ["{}{}", "{} {}", "{} months{}"])
def test_a_plus_marks_censoring(spelling):
    assert_as_given(
        read({"time": [spelling.format(*pair) for pair in zip(TIME, coded("", "+"), strict=True)]})
    )


def test_capped_ages_are_not_censored_times():
    with pytest.raises(InputError, match="reads 90"):
        read({"age": [*range(50, 90), "90+", "90+"]}, "age")


@pytest.mark.parametrize(
    ("target", "event"),
    [
        ("days_to_death", "vital_status"),
        ("days_to_last_follow_up", "vital_status"),
        ("days_to_death", "days_to_last_follow_up"),
    ],
)
def test_gdcs_two_columns_of_days_are_joined(target, event):
    sheet = {
        "days_to_death": coded(TIME.astype(str), "'--"),
        "days_to_last_follow_up": coded(TIME - 1, TIME),  # those who died were last seen earlier
        "vital_status": coded("Dead", "Alive"),
    }
    assert_as_given(found := read(sheet, target, event=event))
    assert {"days_to_death", "days_to_last_follow_up"} <= set(found.columns)


def test_samples_without_a_time_or_a_status_are_left_out():
    sheet = {"time": [*TIME, np.nan, 9, 999], "status": [*coded(1, 0), 1, 9, 0]}
    assert_as_given(target := read(sheet, event="status", missing_codes="9,999"))
    assert target.labelled.tolist() == [True] * 40 + [False] * 3


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        ({"time": TIME - 2}, {}, r"1 of the times for 'time' are negative \(-0.5 for 's0'\)"),
        ({"status": np.arange(40) < 4}, {}, "Only 4 of 40 samples had the event"),
        ({"status": np.zeros(40)}, {}, "Only 0 of 40 samples had the event"),
        ({"time": coded(TIME, np.nan)}, {}, "26 of the 26 samples without the event have no time"),
        ({"time": coded(1, 0), "status": TIME}, {}, "40 different values"),
        ({"time": [f"2020-01-{day % 28 + 1:02}" for day in range(40)]}, {}, "cannot be read as times"),
        (
            {"time": [f"{time} {unit}" for time, unit in zip(TIME, coded("days", "mo"), strict=True)]},
            {},
            "mixes units",
        ),
        ({"time": [f"{time}+" for time in TIME]}, {}, r"a \+ marks the time as censored"),
        ({"time": [*TIME[:-1], 9999]}, {}, "usual code for missing"),
        ({}, {"event_value": "Dead"}, "'Dead' is not in 'status'"),
        ({}, {"event": "time"}, "another column"),
        ({}, {"event": None, "task": "survival"}, "pass --event"),
        ({}, {"task": "regression"}, "--event"),
        ({}, {"horizons": "12,500"}, "500.*follow-up"),
    ],
)
def test_what_cannot_be_used_gets_one_clear_line(sheet, options, message):
    with pytest.raises(InputError, match=message):
        read({"time": TIME, "status": coded(1, 0)} | sheet, **{"event": "status"} | options)


@pytest.mark.parametrize(
    ("time", "event", "values"),
    [
        ("time", "event", coded(1, 0)),
        ("time", "status", coded(2, 1)),
        ("OS.time", "OS", coded(1, 0)),
        ("futime", "fustat", coded(1, 0)),
        ("t.rfs", "e.rfs", coded(1, 0)),
        ("OS_MONTHS", "OS_STATUS", coded("1:DECEASED", "0:LIVING")),
        ("follow-up (years)", "outcome", coded("died", "alive")),
        ("days_to_death", "days_to_last_followup", TIME),
    ],
)
def test_a_time_beside_an_event_is_not_taken_for_a_plain_number(time, event, values):
    sheet = {time: TIME, "smoker": np.arange(40) % 2, event: values}
    with pytest.raises(InputError, match=f"--event as '{event}'"):
        read(sheet, time)
    assert read(sheet, time, task="regression").task.name == "regression"


@pytest.mark.parametrize(
    ("column", "values", "status"),
    [
        ("age_years", TIME, coded("Dead", "Alive")),
        ("age_at_death", TIME, coded(1, 0)),
        ("ischemic_time", TIME, coded(1, 0)),
        ("time", TIME, coded("case", "control")),
        ("time", np.tile([0.5, 6, 12, 24], 10), coded(1, 0)),
    ],
)
def test_other_numbers_stay_numbers(column, values, status):
    assert read({column: values, "status": status}, column).task.name == "regression"

"""Road matrices: matched to the right places, and used as they are."""

import json

import gymnasium as gym
import pytest

from tcvrp_env import InputError, evaluate, read
from tcvrp_env.files import FileWarning

PLACES = "id,demand,late\n007,1,\ndepot,0,\nb,1,10\n"
MATRIX = ",b,elsewhere,depot,007\n007,5,1,4,0\ndepot,30,1,0,2\nelsewhere,1,0,1,1\nb,0,1,7,15\n"
DEPOT_FIRST = [[0, 2, 30], [4, 0, 5], [7, 15, 0]]
ON_A_MAP = "id,lat,lon,demand\na,48.1,16.1,1\ndepot,48.2,16.2,0\n"
REPLY = {
    "code": "Ok",
    "durations": [[0, 600], [900, 0]],
    "distances": [[0, 14000], [15500, 0]],
    "sources": [{"location": [16.1, 48.1], "distance": 4}, {"location": [16.2, 48.2]}],
}


@pytest.mark.parametrize(
    "matrix",
    [
        MATRIX,
        MATRIX[1:],
        "Minutes\n\nfrom/to" + MATRIX,
        MATRIX.replace(",", ";").replace("15", "15,0"),
        MATRIX.replace("depot", "Depot").replace(",0", ",-").replace("-07", "007"),
    ],
    ids=["clean", "no corner", "title", "decimal comma", "case and dashes"],
)
def test_a_labelled_matrix_is_matched_by_id(saved, matrix):
    instance = read(saved(PLACES), capacity=9, durations=saved(matrix, "m.csv"))
    assert instance.ids == ["depot", "007", "b"]
    assert instance.durations.tolist() == DEPOT_FIRST


def test_an_array_follows_the_files_rows(saved):
    instance = read(saved(PLACES), capacity=9, durations=[[0, 4, 5], [2, 0, 30], [15, 7, 0]])
    assert instance.durations.tolist() == DEPOT_FIRST
    with pytest.raises(InputError, match=r"shape \(2, 2\), but there are 3 nodes"):
        read(saved(PLACES), capacity=9, durations=[[0, 1], [1, 0]])


def test_masks_costs_and_schedules_use_the_matrix(saved):
    """b is due at 10: 30 away directly, but 2 + 5 by way of 007."""
    instance = read(saved(PLACES), capacity=9, durations=saved(MATRIX, "m.csv"))
    env = gym.make("VRPTW-v0", instance=instance)
    assert env.reset()[0]["action_mask"].tolist() == [0, 1, 0]
    assert env.step(1)[0]["action_mask"].tolist() == [1, 0, 1]
    plan = evaluate(instance, [[1, 2]])
    assert (plan.cost, [stop.arrival for stop in plan.schedule[0]]) == (14, [0, 2, 7, 14])


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ("007,5", "007,", "line 2: the leg from '007' to 'b' is empty"),
        ("007,5", "007,-5", "line 2: the leg from '007' to 'b' is negative"),
        ("depot,007", "depot,7", "line 1: there is no column for the id '007'"),
        ("b,0,1,7,15\n", "", "there is no row for the id 'b'"),
        ("7,15", "7", "line 5: the row for 'b' has 4 cells"),
        ("elsewhere,1", "depot,1", "line 4: the row for 'depot' is also on line 3"),
        ("b,elsewhere", "b,b", "line 1: there are two columns for 'b'"),
        (MATRIX, "0,1,2\n1,0,2\n1,2,0\n", "a matrix needs the ids"),
    ],
)
def test_faults_in_a_matrix_are_named(saved, refusal, old, new, expected):
    matrix = saved(MATRIX.replace(old, new), "m.csv")
    assert expected in refusal(saved(PLACES), capacity=9, durations=matrix)


def test_an_osrm_reply_becomes_minutes_and_kilometres(saved):
    instance = read(saved(ON_A_MAP), capacity=9, durations=saved(json.dumps(REPLY), "t.json"))
    assert instance.durations.tolist() == [[0, 15], [10, 0]]
    assert instance.distances.tolist() == [[0, 15.5], [14, 0]]


@pytest.mark.parametrize(
    "change, expected",
    [
        ({"durations": [[0, -60], [9, 0]]}, "from 'a' to 'depot' is negative"),
        ({"durations": [[0, 1]]}, "shape (1, 2)"),
        ({"sources": REPLY["sources"][::-1]}, "in the order of the file's rows"),
        ({"code": "TooBig"}, "OSRM answered 'TooBig'"),
    ],
)
def test_faults_in_an_osrm_reply_are_named(saved, refusal, change, expected):
    reply = saved(json.dumps(REPLY | change), "t.json")
    assert expected in refusal(saved(ON_A_MAP), capacity=9, durations=reply)


def test_osrms_rounding_below_zero_is_zero_and_its_estimates_are_noted(saved):
    change = {"distances": [[0, -0.3], [2000, 0]], "fallback_speed_cells": [[1, 0]]}
    reply = saved(json.dumps(REPLY | change), "t.json")
    with pytest.warns(FileWarning, match="no road for 1 of the legs"):
        instance = read(saved(ON_A_MAP), capacity=9, durations=reply)
    assert instance.distances.tolist() == [[0, 2], [0, 0]]


@pytest.mark.parametrize(
    "name, text",
    [
        ("m.csv", ",a,depot\na,0,Inf\ndepot,15,0\n"),
        ("t.json", json.dumps({"durations": [[0, None], [900, 0]]})),
    ],
)
def test_no_road(saved, name, text):
    instance = read(saved(ON_A_MAP), capacity=9, durations=saved(text, name))
    assert instance.durations.tolist() == [[0, 15], [float("inf"), 0]]

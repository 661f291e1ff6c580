"""Solomon and VRPLIB files: read exactly, or refused by name."""

from pathlib import Path

import numpy as np
import pytest

from tcvrp_env import InputError, evaluate, read, read_plan
from tcvrp_env.files import read_folder

PUBLISHED = Path(__file__).parents[3] / "shared" / "instances"
needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="no published instances")

SOLOMON = """\
tiny

VEHICLE
NUMBER     CAPACITY
  2         30

CUSTOMER
CUST NO.  XCOORD.  YCOORD.  DEMAND  READY TIME  DUE DATE  SERVICE TIME

    0      0        0        0        0         100        0
    1      2.5      0        7        5          50.0      3
    2      1        6        8        0          60        4
"""
VRPLIB = """\
NAME : GEOFF
TYPE : VRPTW
DIMENSION : 3
VEHICLES : 2
CAPACITY : 30
SERVICE_TIME : 3
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
3 1 6
2 2.5 0
DEMAND_SECTION
1 0
2 7
3 8
TIME_WINDOW_SECTION
2 5 50
1 0 100
3 0 60
DEPOT_SECTION
1
-1
EOF
"""
EXPLICIT = """\
DIMENSION: 3
CAPACITY: 9
EDGE_WEIGHT_TYPE: EXPLICIT
EDGE_WEIGHT_FORMAT: {}
EDGE_WEIGHT_SECTION
{}
DEMAND_SECTION
1 0
2 1
3 1
"""


def test_solomon_keeps_decimals(saved):
    instance = read(saved(SOLOMON, "tiny.txt"))
    assert (instance.name, instance.vehicles, instance.capacity) == ("tiny", 2, 30)
    assert instance.coords.tolist() == [[0, 0], [2.5, 0], [1, 6]]
    assert (instance.late.tolist(), instance.service.tolist()) == ([100, 50, 60], [0, 3, 4])


@pytest.mark.parametrize("start, line_end", [("", "\n"), ("\ufeff", "\r\n")])
def test_vrplib_rows_are_matched_by_id(saved, start, line_end):
    instance = read(saved(start + VRPLIB.replace("\n", line_end), "a.vrp"))
    assert (instance.name, instance.ids) == ("GEOFF", ["1", "2", "3"])
    assert instance.coords.tolist() == [[0, 0], [2.5, 0], [1, 6]]
    assert (instance.late.tolist(), instance.service.tolist()) == ([100, 50, 60], [0, 3, 3])


def test_a_depot_that_is_not_first_keeps_ids_and_solution_numbers(saved):
    text = VRPLIB.replace("1 0\n2 7", "1 7\n2 0").replace("DEPOT_SECTION\n1", "DEPOT_SECTION\n2")
    instance = read(saved(text, "a.vrp"))
    assert instance.ids == ["2", "1", "3"]
    assert (instance.coords[0].tolist(), instance.service.tolist()) == ([2.5, 0], [0, 3, 3])
    assert read_plan(saved("Route #1: 2 0\nCost 1\n", "a.sol"), instance) == [[2, 1]]


def test_arguments_override_the_file(saved):
    instance = read(saved(VRPLIB, "a.vrp"), capacity=8, vehicles=1, speed=2)
    assert (instance.capacity, instance.vehicles, instance.speed) == (8, 1, 2)


def test_no_stated_fleet_is_no_limit(saved):
    instance = read(saved(VRPLIB.replace("VEHICLES : 2\n", ""), "a-k1.vrp"))
    assert evaluate(instance, [[1], [2]]).feasible


@pytest.mark.parametrize(
    "rounding, legs", [("exact", [2.5, 37**0.5]), ("dimacs", [2.5, 6.0]), ("nearest", [3, 6])]
)
def test_named_roundings(saved, rounding, legs):
    instance = read(saved(VRPLIB, "a.vrp"), rounding=rounding)
    assert instance.legs(0, [1, 2])[0].tolist() == pytest.approx(legs)


@pytest.mark.parametrize(
    "layout, weights, way_back",
    [
        ("FULL_MATRIX", "0 4 5 9\n0 6 5 6 0", 9),
        ("FULL_MATRIX", "0 4 5 inf 0 6 5 6 0", np.inf),
        ("LOWER_ROW", "4\n5 6", 4),
        ("UPPER_ROW", "4 5 6", 4),
        ("LOWER_DIAG_ROW", "0 4 0 5 6 0", 4),
        ("UPPER_DIAG_ROW", "0 4 5\n0 6\n0", 4),
    ],
)
def test_explicit_weights(saved, layout, weights, way_back):
    instance = read(saved(EXPLICIT.format(layout, weights), "a.vrp"))
    assert instance.distances.tolist() == [[0, 4, 5], [way_back, 0, 6], [5, 6, 0]]


@pytest.mark.parametrize(
    "text, expected",
    [
        (VRPLIB.replace("DIMENSION : 3", "DIMENSION : 4"), "line 8: NODE_COORD_SECTION has 3 rows"),
        (VRPLIB.replace("DIMENSION : 3", "DIMENSION : 9000000"), "line 3: DIMENSION is 9000000"),
        (VRPLIB.replace("3 1 6", "2 1 6"), "line 11: node 2 is also on line 10"),
        (VRPLIB.replace("2.5", "2,5"), "line 11: a value of NODE_COORD_SECTION is '2,5'"),
        (VRPLIB.replace("3 8", "3 -8"), "line 15: '3' has a negative demand, -8"),
        (VRPLIB.replace("2 5 50", "2 55 50"), "line 17: '2' has a window that ends before"),
        ("VEHICLES_MAX_RELOADS : 9\n" + VRPLIB, "line 1: VEHICLES_MAX_RELOADS: not modelled"),
        (VRPLIB.replace("EUC_2D", "GEO"), "line 7: EDGE_WEIGHT_TYPE 'GEO'"),
        (VRPLIB.replace("VRPTW", "CCVRP"), "line 2: TYPE 'CCVRP'"),
        (VRPLIB.split("TIME_WINDOW")[0], "TIME_WINDOW_SECTION is missing"),
        (EXPLICIT.format("LOWER_ROW", "4 5"), "line 5: there are 2 weights"),
        (SOLOMON.replace("2.5", "abc"), "line 11: x is 'abc'"),
        (SOLOMON.replace("60        4", "60"), "line 12: expected the id"),
        ("", "it is empty"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals_name_line_and_cause(saved, refusal, text, expected):
    assert expected in refusal(saved(text, "a.vrp"))


def test_a_folder_gives_its_instances_by_name(saved, tmp_path):
    with pytest.raises(InputError, match="no file ending in"):
        read_folder(tmp_path)
    saved(SOLOMON, "b.txt"), saved(VRPLIB, "a.vrp"), saved("Route #1: 1 2", "a.sol")
    assert [instance.name for instance in read_folder(tmp_path)] == ["GEOFF", "tiny"]
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "c.vrp")


@needs_published
def test_published_solutions_are_feasible_and_cost_what_they_say():
    solutions = sorted(PUBLISHED.glob("*/*.sol"))
    assert solutions
    for path in solutions:
        rounding = "nearest" if path.name.startswith("X-") else "dimacs"
        instance = read(path.with_suffix(".vrp"), rounding=rounding)
        plan = evaluate(instance, read_plan(path, instance))
        assert plan.feasible, path.name
        assert plan.cost == pytest.approx(float(path.read_text().split()[-1])), path.name


@needs_published
def test_both_published_formats_agree():
    original = read(PUBLISHED / "original-format" / "R205.txt")
    converted = read(PUBLISHED / "solomon" / "R205.vrp")
    for name in ("coords", "demand", "early", "late", "service"):
        np.testing.assert_array_equal(getattr(original, name), getattr(converted, name))

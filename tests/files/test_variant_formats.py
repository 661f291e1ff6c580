"""Files with fleets, depots, pickups, shipments and prizes, and their published solutions."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from agents.cli import planning
from agents.cli.planning_flags import FLAGS
from tcvrp_env import Vehicle, evaluate, read, read_plan

PUBLISHED = Path(__file__).parents[3] / "shared" / "instances" / "variants"
needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="no published instances")

PLAIN = """\
DIMENSION: 4
CAPACITY: 9
NODE_COORD_SECTION
1 0 0
2 3 0
3 3 4
4 0 4
DEMAND_SECTION
1 0
2 5
3 0
4 2
"""
LI_LIM = """\
2\t20\t1
0\t0\t0\t0\t0\t99\t0\t0\t0
1\t3\t0\t-15\t0\t60\t2\t4\t0
2\t3\t4\t8\t0\t60\t2\t0\t3
3\t0\t4\t-8\t0\t60\t2\t2\t0
4\t6\t0\t15\t5\t50\t2\t0\t1
"""


def section(name, *values):
    return f"{name}_SECTION\n" + "".join(f"{row} {value}\n" for row, value in enumerate(values, 1))


FLEET = (
    "VEHICLES: 4\nVEHICLES_MAX_DURATION: 30\n"
    + PLAIN.replace("CAPACITY: 9\n", "")
    + section("CAPACITY", 5, 5, 7, 5)
    + section("VEHICLES_DEPOT", 3, 3, 1, 3)
    + section("VEHICLES_FIXED_COST", 0, 0, 100, 0)
    + section("VEHICLES_UNIT_DISTANCE_COST", 1, 1, 2, 1)
    + "DEPOT_SECTION\n1\n3\n-1\n"
)


def test_vehicles_keep_their_numbers_and_depots_come_first(saved):
    instance = read(saved(FLEET, "a.vrp"))
    assert (instance.depots, instance.ids) == (2, ["1", "3", "2", "4"])
    small = {"start": 1, "end": 1, "max_duration": 30}
    large = Vehicle(7, max_duration=30, fixed_cost=100, distance_cost=2)
    assert instance.fleet == (Vehicle(5, 2, **small), large, Vehicle(5, **small))
    solution = saved("Route #1:\nRoute #2:\nRoute #3: 1\nRoute #4: 3\n", "a.sol")
    plan = evaluate(instance, read_plan(solution, instance))
    assert (plan.vehicles, plan.cost) == ([2, 3], 100 + 2 * 6 + 6)


def test_arguments_override_a_fleet_only_where_that_is_clear(saved, refusal):
    path = saved(FLEET, "a.vrp")
    assert [kind.capacity for kind in read(path, capacity=8).fleet] == [8, 8, 8]
    assert "leave --vehicles out" in refusal(path, vehicles=2)


def test_prizes_where_zero_means_that_a_customer_must_be_served(saved):
    instance = read(saved(PLAIN + section("PRIZE", 0, 0, 2.5, 7), "a.vrp"))
    assert (evaluate(instance, [[1]]).cost, evaluate(instance, [[2]]).missing) == (15.5, [1])


def test_release_times(saved):
    instance = read(saved(PLAIN + section("RELEASE_TIME", 0, 20, 0, 30), "a.vrp"))
    assert [stops[0].departure for stops in evaluate(instance, [[1, 2], [3]]).schedule] == [20, 30]


@pytest.mark.parametrize("problem, feasible", [("VRPB", False), ("VRPSPD", True)])
def test_only_classic_backhauls_come_last(saved, problem, feasible):
    instance = read(saved(f"TYPE: {problem}\n{PLAIN}" + section("BACKHAUL", 0, 0, 6, 0), "a.vrp"))
    assert evaluate(instance, [[1, 2, 3]]).feasible == feasible
    assert evaluate(instance, [[1, 3, 2]]).feasible


@pytest.mark.parametrize(
    "keys, vehicle",
    [
        ("DISTANCE: 15", Vehicle(9, 3, max_distance=15)),
        ("DISTANCE: 15\nSERVICE_TIME: 1", Vehicle(9, 3, max_duration=15)),
        ("VEHICLES_MAX_DISTANCE: 15\nSERVICE_TIME: 1", Vehicle(9, 3, max_distance=15)),
        ("TYPE: OVRP", Vehicle(9, 3, end=None)),
    ],
)
def test_keys_for_every_vehicle(saved, keys, vehicle):
    assert read(saved(f"{keys}\n{PLAIN}", "a.vrp")).fleet == (vehicle,)


def test_li_and_lims_format_and_its_vrplib_form(saved):
    instance = read(saved(LI_LIM, "a.txt"))
    assert (instance.ids, instance.fleet) == (list("01234"), (Vehicle(20, 2),))
    assert instance.shipments == ((2, 3, 8), (4, 1, 15))
    assert [stop.load for stop in evaluate(instance, [[4, 1, 2, 3]]).schedule[0]] == [
        0, 15, 0, 8, 0, 0,
    ]  # fmt: skip
    rows = np.loadtxt(LI_LIM.splitlines()[1:], dtype=int)
    rows[:, 7:] += rows[:, 7:] > 0
    text = "TYPE: PDPTW\nDIMENSION: 5\nCAPACITY: 20\n"
    for name, columns in (("NODE_COORD", rows[:, 1:3]), ("PICKUP_AND_DELIVERY", rows[:, 3:])):
        text += section(name, *(" ".join(map(str, row)) for row in columns))
    converted = read(saved(text, "a.vrp"))
    assert converted.shipments == instance.shipments
    for name in ("coords", "demand", "early", "late", "service"):
        np.testing.assert_array_equal(getattr(converted, name), getattr(instance, name))


@pytest.mark.parametrize(
    "text, expected",
    [
        (LI_LIM.replace("2\t4\t0", "2\t2\t0"), "line 3: node 1 is paired with 2, but not"),
        (LI_LIM.replace("2\t4\t0", "2\t4\t3"), "line 3: node 1 can be only one of"),
        (LI_LIM.replace("-8", "-7"), "line 4: node 2 has a demand of 8, and its delivery -7"),
        (LI_LIM.rsplit("4\t6", 1)[0], "line 3: node 1 is paired with 4"),
        (FLEET.replace("VEHICLES: 4", "VEHICLES: 5"), "has 4 rows, but VEHICLES on line 1 is 5"),
        (FLEET.replace("VEHICLES: 4\n", ""), "VEHICLES is missing"),
        (FLEET.replace("1\n3\n-1", "1\n-1"), "has node 3, which is not in DEPOT_SECTION"),
        (FLEET.replace("3 7\n", "3 7 2\n"), "a row of CAPACITY_SECTION has an id and 1 more"),
        ("CAPACITY: 3\n" + FLEET, "CAPACITY_SECTION says again what CAPACITY does"),
        (PLAIN + "DEPOT_SECTION\n1\n3\n", "VEHICLES_DEPOT_SECTION is missing"),
        (PLAIN + section("LINEHAUL", 0, 1, 1, 1), "says again what DEMAND_SECTION does"),
        (PLAIN + section("PRIZE", 0, 1, -1, 1), "line 16: '3' has a negative prize"),
        ("TYPE: VRPB\n" + PLAIN, "BACKHAUL_SECTION is missing"),
        (PLAIN + section("VEHICLES_RELOAD_DEPOT", 1), "VEHICLES_RELOAD_DEPOT_SECTION: not"),
        (PLAIN + section("VEHICLES_ALLOWED_CLIENTS", 2), "VEHICLES_ALLOWED_CLIENTS_SECTION: not"),
        (PLAIN + section("MUTUALLY_EXCLUSIVE_GROUP", "2 3"), "MUTUALLY_EXCLUSIVE_GROUP_SECTION"),
        (
            f"DISTANCE: 9\nSERVICE_TIME: 1\n{PLAIN}" + section("TIME_WINDOW", *["0 50"] * 4),
            "line 1: DISTANCE may or may not count service",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_refusals_name_the_cause(saved, refusal, text, expected):
    assert expected in refusal(saved(text, "a.txt"))


@needs_published
@pytest.mark.parametrize(
    "family, rounding, unit",
    [
        ("backhauls", "nearest", 1),
        ("mixed-fleet", "exact", 0.01),
        ("prizes", "dimacs", 10),
        ("several-depots", "exact", 1000),
    ],
)
def test_check_judges_published_solutions_at_their_cost(tmp_path, capsys, family, rounding, unit):
    solutions, out = sorted((PUBLISHED / family).glob("*.sol")), tmp_path / "plan.json"
    assert solutions
    for path in solutions:
        flags = dict.fromkeys(FLAGS) | {"rounding": rounding, "out": [out]}
        planning.check(path.with_suffix(".vrp"), path, **flags)
        document, stated = json.loads(out.read_text()), path.read_text().split()[-1]
        assert document["cost"] * unit == pytest.approx(float(stated), rel=1e-5), path.name
        note = re.search(r"which is (.*) times this cost", capsys.readouterr().err)
        assert (float(note[1]) if note else 1) == unit
        instance = read(path.with_suffix(".vrp"), rounding=rounding)
        assert evaluate(instance, read_plan(out, instance)).cost == document["cost"]


@needs_published
def test_every_published_file_of_li_and_lim_is_all_shipments():
    paths = sorted((PUBLISHED / "li-lim").iterdir())
    assert paths
    for instance in map(read, paths):
        assert 2 * len(instance.shipments) == instance.num_customers and not instance.demand.any()

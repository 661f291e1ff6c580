"""Plans of unlike vehicles, several depots, open routes, pickups, shipments and prizes."""

import csv
import json

import numpy as np
import pytest

from tcvrp_env import InputError, Instance, Vehicle, evaluate, read_plan, write_plan
from tcvrp_env.files import read_routes_and_vehicles
from tcvrp_env.files.formatting import overview
from tcvrp_env.files.unserved import unserved_reasons

SUFFIXES = [".json", ".csv", ".sol"]
MINUTES = 10 * (1 - np.eye(8))
INSTANCE = Instance(
    [(45 + row / 100, 9) for row in range(8)],
    demand=[0, 0, 4, 0, 0, 0, 1, 1],
    pickup=[0, 0, 0, 3, 0, 0, 0, 0],
    early=[480, 480, 600, 0, 0, 0, 0, 0],
    service=[0, 5, 0, 0, 0, 0, 0, 0],
    prize=[np.inf] * 7 + [2],
    shipments=[(4, 5, 6)],
    depots=2,
    fleet=[
        Vehicle(5, 3, "<b>van</b>", fixed_cost=7),
        Vehicle(9, 2, "=hired", start=1, end=None, distance_cost=2),
    ],
    durations=MINUTES,
    geographic=True,
    clock_times=True,
    ids=["west", "east", "a", "b", "from", "to", "c", "optional"],
)
PLAN = evaluate(INSTANCE, [[2, 3], [4, 6, 5]], vehicles=[1, 4])


def written(tmp_path, suffix, plan=PLAN):
    write_plan(plan, tmp_path / f"plan{suffix}")
    return (tmp_path / f"plan{suffix}").read_text(encoding="utf-8-sig")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(8))
def test_routes_come_back_with_their_vehicles(tmp_path, suffix, seed):
    rng = np.random.default_rng(seed)
    vehicles = rng.permutation(5)[: rng.integers(1, 5)]
    routes = np.array_split(rng.permutation(INSTANCE.customers), len(vehicles))
    written(tmp_path, suffix, plan := evaluate(INSTANCE, routes, vehicles=vehicles))
    again = evaluate(INSTANCE, read_plan(tmp_path / f"plan{suffix}", INSTANCE))
    pairs = [sorted(zip(each.vehicles, each.routes, strict=True)) for each in (plan, again)]
    assert pairs[0] == pairs[1]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_vehicle_far_down_a_huge_fleet(tmp_path, suffix):
    instance = Instance([(0, 0), (1, 1)], fleet=[Vehicle(1, 10**9), Vehicle(2)])
    assert len(written(tmp_path, suffix, evaluate(instance, [[1]], vehicles=[10**9]))) < 9999
    assert read_routes_and_vehicles(tmp_path / f"plan{suffix}", instance) == ([[1]], [10**9])
    with pytest.raises(InputError, match="read_routes_and_vehicles"):
        read_plan(tmp_path / f"plan{suffix}", instance)


def test_a_solution_has_an_empty_route_for_each_vehicle_at_home(tmp_path):
    routes = "Route #1:\nRoute #2: 2 3\nRoute #3:\nRoute #4:\nRoute #5: 4 6 5\n"
    assert written(tmp_path, ".sol") == f"{routes}Cost {30 + 7 + 2 * 30 + 2}\n"


def test_json_has_vehicles_departures_loads_and_cost_parts(tmp_path):
    document = json.loads(written(tmp_path, ".json"))
    assert (document["vehicles"], document["feasible"]) == ([2, 5], True)
    assert [(trip["departure"], trip["load"]) for trip in document["trips"]] == [
        ("09:50", 4),
        ("08:05", 7),
    ]
    loads = [[stop["load"] for stop in stops] for stops in document["schedule"]]
    assert loads == [[4, 0, 3, 3], [1, 7, 6, 0]]
    parts = {name: value for name, value in document["cost_parts"].items() if value}
    assert parts == {"distance": 60, "lost_prizes": 2, "fixed_cost": 7, "distance_surcharge": 30}
    assert [overview(PLAN)[name] for name in ("Prizes lost", "Fixed costs")] == ["2", "7"]


def test_an_open_route_ends_at_its_last_customer_in_every_format(tmp_path):
    rows = list(csv.DictReader(written(tmp_path, ".csv").splitlines()))
    hired = [(row["vehicle"], row["id"]) for row in rows if row["vehicle_name"] == "'=hired"]
    assert hired == [("5", label) for label in ("east", "from", "c", "to")]
    features = [
        each["properties"] for each in json.loads(written(tmp_path, ".geojson"))["features"]
    ]
    assert [each["id"] for each in features if each["kind"] == "depot"] == ["west", "east"]
    assert [each.get("id") for each in features if each.get("vehicle") == 5] == [
        None, "from", "c", "to",
    ]  # fmt: skip
    page = written(tmp_path, ".html")
    assert "load 7 of 9, leaves depot east at 08:05, done at 08:35" in page
    assert "vehicle 2 &lt;b&gt;van" in page and "<b>" not in page


def test_a_plan_over_a_missing_road_is_still_json(tmp_path):
    instance = Instance(durations=[[0, np.inf], [1, 0]], capacity=1)
    text = written(tmp_path, ".json", evaluate(instance, [[1]]))
    assert json.loads(text, parse_constant=pytest.fail)["distance"] is None


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("p.sol", "Route #6: 2", "a number of its own from 1 to 5"),
        ("p.sol", "Route #1: 2\nRoute #1: 3", "line 2: the vehicles differ"),
        ("p.csv", "vehicle,id\nvan,a\n", "line 2: the vehicles differ"),
        ("p.json", '[["east", "a", "east"]]', "this vehicle drives from 'west' to 'west'"),
        ("p.json", '{"routes": [["a"]], "vehicles": [1, 2]}', "2 entries for 1 routes"),
    ],
)
def test_a_route_whose_vehicle_is_unclear_is_refused(saved, refusal, name, text, expected):
    assert expected in refusal(saved(text, name), INSTANCE, reader=read_plan)


@pytest.mark.parametrize(
    "options, routes, expected",
    [
        ({"pickup": [0, 0, 6]}, [], "alone carries 6, over capacity 5"),
        ({"max_distance": 7}, [], "alone is 8 long, over max_distance 7"),
        ({"max_distance": 7, "open_routes": True}, [], "a free vehicle could serve it"),
        ({"release": 9, "late": 12}, [], "closes at 12, and a direct trip arrives at 13"),
        ({"shipments": [(1, 2, 1)], "late": [99, 2, 99]}, [], "the window of 1 closes at 2"),
        ({"distances": [[0, 1, np.inf], [1, 0, 1], [1, 1, 0]]}, [], "where there is no road"),
        ({"prize": 3}, [[1]], "gives up its prize of 3"),
        (
            {"demand": [0, 1, 4], "fleet": [Vehicle(5), Vehicle(2)]},
            [[1]],
            "though vehicle 1 could",
        ),
        (
            {"demand": [0, 1, 9], "fleet": [Vehicle(2), Vehicle(5, name="van")]},
            [],
            "for vehicle 2 van, a trip for it alone carries 9, over capacity 5",
        ),
    ],
)
def test_the_reason_for_leaving_a_customer_out_is_true(options, routes, expected):
    instance = Instance([(0, 0), (3, 0), (0, 4)], capacity=5).replace(**options)
    assert expected in unserved_reasons(evaluate(instance, routes))["2"]

"""`load_set`: the package's sets, folders with solutions, and stacked arrays."""

import json
import math
import shutil

import numpy as np
import pytest

from experiments import best_known
from tcvrp_env import InputError, Rules, evaluate, load_set
from tcvrp_env.files import FileWarning
from tcvrp_env.sets import own, routefinder

CVRP = """NAME: tiny
TYPE: CVRP
DIMENSION: 3
CAPACITY: 10
EDGE_WEIGHT_TYPE: EUC_2D
NODE_COORD_SECTION
1 0 0
2 10 10
3 20 0
DEMAND_SECTION
1 0
2 {demand}
3 4
DEPOT_SECTION
1
-1
EOF
"""
LOCS = np.float32([[[0, 0], [0.3, 0], [0.3, 0.4], [0, 0.4]]] * 2)


def solved(folder, name, cost, demand=4):
    (folder / f"{name}.vrp").write_text(CVRP.format(demand=demand))
    if cost is not None:
        (folder / f"{name}.sol").write_text(f"Route #1: 1 2\n{cost and f'Cost {cost}'}\n")


def saved(path, **arrays):
    np.savez(path, **arrays)
    return path


@pytest.mark.parametrize(
    ("name", "mean", "checksum"),
    [("vrptw50", 16.031, 27.3536137), ("ovrpbltw100", 19.156, -45.0903158)],
)
def test_routefinders_sets_stay_the_published_ones(name, mean, checksum):
    known = load_set(name)
    assert len(known.instances) == 1000 and known.costs.mean() == pytest.approx(mean, abs=5e-4)
    last = known.instances[-1]
    total = own.checksum(last) + last.pickup.sum() + min(last.fleet[0].max_distance, 3)
    assert total == pytest.approx(checksum, abs=1e-6)
    assert np.array_equal(load_set(name, 2).instances[1].late, known.instances[1].late)


@pytest.mark.parametrize("name", routefinder.SETS)
def test_a_variant_has_the_features_of_its_name(name):
    known, letters = load_set(name, 1), name.rstrip("015").replace("vrp", "")
    [instance] = known.instances
    features = {"o": "open_routes", "b": "pickups", "l": "max_distance"}
    assert instance.features == {features[letter] for letter in features if letter in letters}
    assert np.isfinite(instance.late).all() == ("tw" in letters)
    assert known.rules.pickups_last == ("b" in letters) and len(known.costs) == 1


@pytest.mark.parametrize("name", own.SETS)
def test_our_best_routes_still_have_their_costs(name):
    known = load_set(name)
    assert len(known.instances) >= 32
    for instance, routes, cost in zip(known.instances, known.routes, known.costs, strict=True):
        plan = evaluate(instance, routes, known.rules)
        assert plan.feasible and plan.cost == pytest.approx(cost, rel=1e-9)


def test_other_draws_are_refused(monkeypatch):
    monkeypatch.setattr(own, "_SEED", 1)
    with pytest.raises(InputError, match="draws other numbers"):
        load_set("soft50", 1)


def test_a_later_search_only_improves(tmp_path, monkeypatch):
    stored = own.read_records("tcvrp50")[0]
    (tmp_path / "tcvrp50.jsonl").write_text(json.dumps(stored))
    monkeypatch.setattr(own, "DATA", tmp_path)
    best_known.main(["tcvrp50"], method="insertion", count=2)
    kept, inserted = own.read_records("tcvrp50")
    best_known.main(["tcvrp50"], iterations=500, count=1, from_best=True)
    assert kept == stored and load_set("tcvrp50").costs[1] < inserted["cost"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cvrp10", {}, "did you mean 'cvrp100'"),
        ("cvrp50", {"count": 0}, "count"),
        ("cvrp50", {"rules": "soft"}, "own rules"),
        ("cvrp50", {"rounding": "dimacs"}, "setting for a folder"),
        (".", {"roundin": "dimacs"}, "did you mean 'rounding'"),
    ],
)
def test_a_mistake_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        load_set(name, **options)


def test_each_file_gets_the_rounding_of_its_stated_cost(tmp_path):
    for name, cost in {"a": 48.284, "b": 48.2, "c": 48, "d": 482, "e": ""}.items():
        solved(tmp_path, name, cost)
    known, exact = load_set(tmp_path), 20 + 20 * math.sqrt(2)
    roundings = [each.rounding for each in known.instances]
    assert roundings == ["exact", "dimacs", "nearest", "dimacs", "exact"]
    assert known.costs == pytest.approx([exact, 48.2, 48, 48.2, exact]) and known.mean_of_gaps
    assert load_set(tmp_path / "[bc]*", 1, rounding="exact").costs == pytest.approx([exact])


def test_files_without_solutions(tmp_path):
    solved(tmp_path, "a", None)
    assert load_set(tmp_path).costs is None
    solved(tmp_path, "b", 48)
    with pytest.warns(FileWarning, match=r"a\.vrp"):
        assert load_set(tmp_path).costs.tolist() == [48]


@pytest.mark.parametrize(
    ("cost", "demand", "message"), [(50, 4, "no rounding gives"), (48, 7, "not feasible")]
)
def test_a_wrong_solution_is_refused(tmp_path, cost, demand, message):
    solved(tmp_path, "a", cost, demand)
    with pytest.raises(InputError, match=rf"a\.sol.*{message}"):
        load_set(tmp_path)


@pytest.mark.parametrize("divisor", [1, 30])
def test_rl4cos_cvrp_fills_a_vehicle_with_whole_or_divided_demands(tmp_path, divisor):
    demand = np.float32([[10, 10, 10], [10, 10, 11]]) / np.float32(divisor)
    places = {"depot": LOCS[:, 0], "locs": LOCS[:, 1:]}
    known = load_set(saved(tmp_path / "vrp.npz", **places, demand=demand, capacity=[30.0, 30.0]))
    costs = [evaluate(each, [[1, 2, 3]]).cost for each in known.instances]
    assert costs == pytest.approx([1.4, math.inf]) and known.costs is None


def test_rl4cos_cvrptw(tmp_path):
    arrays = {"depot": LOCS[:, 0], "locs": LOCS[:, 1:], "demand": np.full((2, 3), 0.25)}
    arrays |= {"capacity": [[20], [20]], "durations": [[0, 1, 2, 3]] * 2}
    windows = [[[0, 9], [1, 2], [3, 4], [5, 6]]] * 2
    [one] = load_set(saved(tmp_path / "tw.npz", **arrays, time_windows=windows), 1).instances
    assert one.capacity == 1 and one.service.tolist() == [0, 1, 2, 3]
    assert (one.early.tolist(), one.late.tolist()) == ([0, 1, 3, 5], [9, 2, 4, 6])


@pytest.mark.parametrize("depot", [[], [0]], ids=["routefinder", "rl4co"])
def test_the_mtvrp_layout_with_its_solutions(tmp_path, depot):
    path = saved(
        tmp_path / "3.npz",
        locs=LOCS,
        demand_linehaul=np.float32([[*depot, 0.5, 0, 0.5]] * 2),
        demand_backhaul=np.float32([[*depot, 0, 0.5, 0]] * 2),
        backhaul_class=np.float32([[1], [2]]),
        open_route=[[False], [True]],
        distance_limit=np.float32([[np.inf], [1.1]]),
        vehicle_capacity=np.ones((2, 1)),
    )
    saved(tmp_path / "3_sol_pyvrp.npz", costs=[-1.6, -1.25], time=3.0)
    saved(tmp_path / "3_sol_ortools.npz", costs=[-np.inf, -1.0])
    saved(tmp_path / "30_sol_pyvrp.npz", costs=[-0.1, -0.1])
    known = load_set(path)
    assert known.costs.tolist() == [1.6, 1.0]
    for route, costs in (([1, 2, 3], [math.inf, 1.0]), ([1, 3, 2], [1.6, 1.1])):
        plans = [evaluate(each, [route], known.rules) for each in known.instances]
        assert plans[0].cost == pytest.approx(costs[0])
        assert plans[1].distance == pytest.approx(costs[1])
    assert evaluate(known.instances[1], [[1, 2, 3]], known.rules).feasible
    assert not evaluate(known.instances[1], [[2, 1, 3]], known.rules).feasible  # too long


def test_routefinders_depots_each_have_vehicles(tmp_path):
    path = saved(tmp_path / "md.npz", locs=LOCS, demand_linehaul=np.ones((2, 2)), num_depots=2)
    instance = load_set(path).instances[0]
    assert evaluate(instance, [[3], [2]], vehicles=[0, 2]).cost == pytest.approx(1.6)


def test_stacked_fields_have_the_rules_of_the_files_name(tmp_path):
    arrays = {"coords": LOCS, "capacity": 3, "best_cost": [1.4, 1.5]}
    path = saved(tmp_path / "soft3.npz", **arrays, best_actions=[[1, 0, 2, 3, 0]] * 2)
    known = load_set(path, 1)
    assert (known.rules, known.routes) == (Rules.of("soft"), [[[1], [2, 3]]])
    assert load_set(path, rules="tcvrp").rules == Rules.of("tcvrp")
    assert load_set(shutil.copy(path, tmp_path / "mine.npz")).rules == Rules()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"locs": LOCS[0]}, "of shape"),
        ({"demand": np.ones((3, 3))}, "demand must have numbers for 2"),
        ({"demand": np.ones((2, 7))}, "instance 0: demand does not fit 3"),
        ({"demand": [["a"] * 3] * 2}, "demand must have numbers"),
        ({"demand": np.array([{}, {}])}, "cannot be read"),
        ({"time_windows": np.ones((2, 4))}, "a start and an end"),
        ({"costs": [1.0]}, "one number for each"),
        ({"costs": [1.0, np.nan]}, "instance 1 is zero or not finite"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, changes, message):
    path = saved(tmp_path / "bad.npz", **{"locs": LOCS, "demand": np.ones((2, 3))} | changes)
    with pytest.raises(InputError, match=message):
        load_set(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="cannot be read"):
        load_set(path)

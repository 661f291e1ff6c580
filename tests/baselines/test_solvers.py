"""PyVRP and OR-Tools are given the same problem as `evaluate`, and own up when they fail."""

import sys

import numpy as np
import pytest
from random_cases import random_rules, random_variant
from search.brute_force import (
    HARD_RULES,
    SOFT_RULES,
    assert_optimal,
    best_plan,
    short_fleet_instance,
    tiny_instance,
    under,
)

from agents.baselines import solve_ortools, solve_pyvrp
from agents.baselines.driver import Solver
from agents.baselines.ortools import METAHEURISTICS
from agents.errors import SolverError
from agents.search import search
from tcvrp_env import InputError, Instance, Rules, Task, Vehicle, evaluate
from tcvrp_env.problem.instance import FEATURES

TINY = [(0, 1), (2, 3), (4, 4), (5, 4), (6, 4), (12, 5), (13, 5), (17, 6)]  # seed, customers


@pytest.fixture
def ortools():
    pytest.importorskip("ortools")
    return lambda *args, **options: solve_ortools(*args, **{"iterations": 150} | options)


@pytest.fixture
def pyvrp():
    return lambda *args, **options: solve_pyvrp(*args, **{"iterations": 600} | options)


@pytest.fixture(params=["pyvrp", "ortools"])
def solve(request):
    return request.getfixturevalue(request.param)


@under(HARD_RULES)
def test_a_fleet_too_small_matches_brute_force(solve, rules):
    for seed in range(3):
        plan = solve(short_fleet_instance(seed), rules)
        assert plan.unserved
        assert plan.feasible != rules.serve_all
        assert_optimal(plan, tolerance=1e-5)


@under(HARD_RULES)
def test_matrices_roundings_and_windows_match_brute_force(solve, rules):
    for seed, customers in TINY:
        assert_optimal(solve(tiny_instance(seed, customers), rules), tolerance=1e-5)


@under([Rules.of(rules, balance_penalty=0) for rules in SOFT_RULES])
def test_ortools_prices_soft_windows_exactly(ortools, rules):
    """Up to four customers: on five, chained vehicles can hold it in a local optimum."""
    for seed, customers in TINY[:5]:
        assert_optimal(ortools(tiny_instance(seed, customers), rules), tolerance=1e-5)


def test_one_late_customer_costs_28_and_pyvrp_refuses_it(ortools):
    """There and back is 24, and arriving 2 late at a penalty of 2 is 4."""
    instance = Instance([[0, 0], [12, 0]], late=10, capacity=1)
    rules = Rules.of("soft", late_penalty=2)
    assert ortools(instance, rules).cost == search(instance, rules, iterations=5).cost == 28
    with pytest.raises(InputError, match="PyVRP has no soft windows"):
        solve_pyvrp(instance, rules)


def test_limits_are_inclusive_and_the_unreachable_are_listed(solve):
    """Demands 0.1 and 0.2 fill 0.3; customer 2 is reached just in time, 3 never, 4 is too large."""
    coords = [[0, 0], [4, 0], [10, 0], [10.9, 0], [1, 0]]
    instance = Instance(coords, [0, 0.1, 0.2, 0, 0.4], late=10, capacity=0.3, vehicles=1)
    plan = solve(instance, "vrptw")
    assert (plan.routes, plan.unserved, plan.feasible) == ([[1, 2]], [3, 4], False)
    assert solve(instance.subset([3, 4]), "vrptw").routes == []


@pytest.mark.parametrize("env_id", ["TCVRP-v0", "VRPTW-v0"])
def test_a_start_is_kept_and_a_seed_repeats(solve, env_id):
    task = Task.of(env_id, num_customers=30)
    instance = task.sample(1)[0]
    start = search(instance, task.rules, iterations=3000)
    assert solve(instance, task.rules, iterations=2, start=start.routes).cost <= start.cost
    first, second = (solve(instance, task.rules, iterations=20, seed=3) for _ in range(2))
    assert first.feasible
    assert first.routes == second.routes


@pytest.mark.parametrize("metaheuristic", METAHEURISTICS)
def test_each_metaheuristic_gives_a_plan(ortools, metaheuristic):
    instance = Task.of("VRPTW-v0", num_customers=10).sample(1)[0]
    assert ortools(instance, "vrptw", iterations=5, metaheuristic=metaheuristic).feasible


def test_ortools_says_when_it_runs_out_of_time(ortools):
    instance = Task.of("VRPTW-v0", num_customers=100).sample(1)[0]
    with pytest.raises(SolverError, match="OR-Tools found no plan in 0 s"):
        ortools(instance, "vrptw", seconds=0, iterations=None)


@pytest.mark.parametrize(
    ("answer", "message"), [(None, "found no plan"), ([(0, [1, 2, 3, 4, 5, 6])], "over capacity")]
)
def test_a_missing_or_illegal_answer_is_an_error(answer, message):
    solver = Solver("Mock", lambda *args, **options: answer, lambda *_: None, 1.0)
    with pytest.raises(SolverError, match=message):
        solver.solve(short_fleet_instance(0), Rules(), None, 1, 0, None)


def test_without_ortools_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ortools.constraint_solver", None)
    with pytest.raises(InputError, match="pip install ortools"):
        solve_ortools(short_fleet_instance(0), "vrptw")


def test_every_feature_alone_and_mixed_matches_brute_force(solve):
    """Both are heuristics, so a rare local optimum is allowed."""
    is_optimal, seen = [], set()
    for seed, features in enumerate([*([name] for name in FEATURES * 2), *[None] * 24]):
        rng = np.random.default_rng(seed)
        instance = random_variant(rng, 4, features)
        rules = Rules.of("vrptw" if seed % 2 else random_rules(rng, instance), balance_penalty=0)
        try:
            plan, best = solve(instance, rules, iterations=100), best_plan(instance, rules)
        except InputError as error:
            assert " has no " in str(error)
            continue
        assert not plan.violations
        is_optimal.append(plan.missing == best.missing and plan.cost <= 1.0001 * best.cost)
        seen |= instance.features
    assert seen == set(FEATURES) and np.mean(is_optimal) > 0.9


LINE = [[0, 0], [1, 0], [2, 0], [3, 0]]


@pytest.mark.parametrize(
    ("fields", "rules", "named"),
    [
        ({"demand": 1, "shipments": [(1, 2, 1)]}, "vrptw", "demand or pickup at a shipment"),
        ({"release": 1, "shipments": [(1, 2, 1)]}, "vrptw", "release time for a shipment"),
        ({"max_distance": 9}, "tcvrp", "max_distance on the fleet clock"),
        (
            {"demand": [0, 1, 0, 0], "pickup": [0, 0, 1, 0], "pickups_last": True},
            "vrptw",
            "pickups_last beside",
        ),
    ],
)
def test_what_pyvrp_refuses_by_name_ortools_takes(ortools, fields, rules, named):
    instance = Instance(LINE, capacity=5, **fields)
    with pytest.raises(InputError, match=named):
        solve_pyvrp(instance, rules)
    assert_optimal(ortools(instance, Rules.of(rules), iterations=10), tolerance=1e-5)


def test_ortools_refuses_release_times_under_soft_windows(ortools):
    with pytest.raises(InputError, match="OR-Tools has no release times under soft windows"):
        ortools(Instance(LINE, capacity=5, release=1), "soft")


def test_plans_and_starts_name_their_vehicles(solve):
    """Only the second kind holds all three, and each kind's first vehicle is the one to go."""
    fleet = [Vehicle(1, count=2), Vehicle(3, count=2, fixed_cost=1)]
    instance = Instance(LINE, demand=1, fleet=fleet)
    plan = solve(instance, "vrptw")
    assert (plan.vehicles, plan.cost) == ([2], 7)
    start = evaluate(instance, [[1, 2, 3]], vehicles=[3])
    assert solve(instance, "vrptw", start=start).vehicles == [3]
    assert solve(instance, "vrptw", start=[[], [], [], [1, 2, 3]]).vehicles == [3]


@pytest.mark.parametrize("env_id", ["VRPTW-v0", "TCVRP-v0"])
def test_cells_that_mean_no_road_change_no_plan(solve, env_id):
    task = Task.of(env_id, num_customers=9, capacity=15)
    instance = task.sample(1)[0]
    instance = instance.replace(distances=instance.matrices()[0], scale=1)
    best = search(instance, task.rules, iterations=3000)
    is_closed = np.random.default_rng(0).random(instance.distances.shape) < 0.2
    for route in best.routes:
        is_closed[[0, *route], [*route, 0]] = False
    assert is_closed[0].any() and is_closed[:, 0].any()
    for no_road in (9999, 1e8, 2**31 - 1, 1e12, np.inf, np.nan_to_num(np.inf)):
        closed = instance.replace(distances=np.where(is_closed, no_road, instance.distances))
        assert solve(closed, task.rules).cost == pytest.approx(best.cost, rel=1e-5)


def test_a_long_leg_is_driven_if_it_must_be_and_a_missing_road_never(solve):
    distances = np.ones((6, 6))
    distances[:, 5] = 1e8
    assert solve(Instance(distances=distances, capacity=1), "vrptw").cost == 1e8 + 5
    distances[:, 5] = np.inf
    assert solve(Instance(distances=distances, capacity=1), "vrptw").unserved == [5]


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("rules", ["vrptw", "tcvrp"])
def test_the_size_of_the_map_changes_no_plan(solve, factor, rules):
    """In the unit square the scale stays 1, so prizes dwarf a tiny map's legs."""
    rng = np.random.default_rng(0)
    instance = Instance(
        factor * rng.random((7, 2)), 1, service=1, late=99 + 9 * factor, capacity=3, vehicles=2
    )
    plan, best = solve(instance, rules), best_plan(instance, Rules.of(rules))
    assert plan.served == 6 and plan.distance == pytest.approx(best.distance, rel=1e-5, abs=0)


def test_loads_in_single_precision_fill_a_vehicle(solve):
    instance = Instance(np.zeros((6, 2)), np.float32(8 / 40), capacity=1, vehicles=1)
    assert solve(instance, "vrptw").feasible


def test_windows_in_epoch_seconds_are_kept(solve):
    """The depot has no opening time, so the day spans 1.7e9 s."""
    early = 1.7e9 + np.array([-1.7e9, 2, 1, 0])
    instance = Instance(LINE, 0, early, np.append(np.inf, early[1:] + 0.5), capacity=1)
    assert solve(instance, "vrptw").routes == [[3, 2, 1]]

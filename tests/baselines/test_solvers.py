"""PyVRP and OR-Tools are given the same problem as `evaluate`, and own up when they fail."""

import sys

import pytest
from search.brute_force import (
    HARD_RULES,
    SOFT_RULES,
    assert_optimal,
    short_fleet_instance,
    tiny_instance,
    under,
)

from agents.baselines import solve_ortools, solve_pyvrp
from agents.baselines.driver import Solver
from agents.baselines.ortools import METAHEURISTICS
from agents.errors import SolverError
from agents.search import search
from tcvrp_env import InputError, Instance, Rules, Task

TINY = [(0, 1), (2, 3), (4, 4), (5, 4), (6, 4), (12, 5), (13, 5), (22, 7)]  # seed, customers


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
    ("answer", "message"), [(None, "found no plan"), ([[1, 2, 3, 4, 5, 6]], "over capacity")]
)
def test_a_missing_or_illegal_answer_is_an_error(answer, message):
    solver = Solver("Mock", lambda *args, **options: answer, cost_steps=1e6)
    with pytest.raises(SolverError, match=message):
        solver.solve(short_fleet_instance(0), Rules(), None, 1, 0, None)


def test_without_ortools_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ortools.constraint_solver", None)
    with pytest.raises(InputError, match="pip install ortools"):
        solve_ortools(short_fleet_instance(0), "vrptw")

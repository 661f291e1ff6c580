"""Published costs, where the folder of reference sets lies beside the checkout."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from random_cases import play

from tcvrp_env import evaluate, load_set
from tcvrp_env.sets import routefinder

SHARED = Path(__file__).parents[3] / "shared"
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference sets are not here")

# RouteFinder's solver rounded every leg, so its routes may be over a limit, and its costs off.
OVER_A_LIMIT, OFF_THE_COST = 0.004, 0.011


def loosened(instance):
    limit = instance.fleet[0].max_distance + OVER_A_LIMIT
    return instance.replace(late=instance.late + OVER_A_LIMIT, max_distance=limit)


def replayed_cost(plan):
    env = gym.make("VRPTW-v0", instance=plan.instance, rules=plan.rules, on_invalid="raise")
    rewards, _, done, _ = play(env, plan.actions)
    assert done
    return -sum(rewards)


@pytest.mark.parametrize(
    "name", ["tcvrp50", "tcvrp100", "tcvrp1000", "soft20", "soft50", "soft100"]
)
def test_evaluate_reproduces_the_best_costs(name):
    known = load_set(SHARED / "reference" / f"{name}.npz")
    for instance, routes, cost in zip(known.instances, known.routes, known.costs, strict=True):
        assert evaluate(instance, routes, known.rules).cost == pytest.approx(cost)


@pytest.mark.parametrize("name", routefinder.SETS)
def test_the_redrawn_instances_are_the_published_ones(name):
    ours, theirs = load_set(name, 5), load_set(SHARED / f"reference/variants/{name}.npz", 5)
    assert ours.rules == theirs.rules and ours.costs == pytest.approx(theirs.costs, abs=1e-5)
    for redrawn, published in zip(ours.instances, theirs.instances, strict=True):
        assert redrawn.fleet == published.fleet
        for field in ("coords", "demand", "pickup", "early", "late", "service"):
            assert np.array_equal(getattr(redrawn, field), getattr(published, field))


@pytest.mark.parametrize("name", routefinder.SETS)
def test_routefinders_routes_have_their_cost(name):
    known = load_set(SHARED / f"reference/variants/{name}.npz", 3)
    for instance, routes, cost in zip(known.instances, known.routes, known.costs, strict=True):
        plan = evaluate(loosened(instance), routes, known.rules)
        assert plan.feasible and plan.cost == pytest.approx(cost, abs=OFF_THE_COST)
        assert replayed_cost(plan) == pytest.approx(plan.cost)


@pytest.mark.parametrize(
    ("files", "rounding", "stated", "unit"),
    [
        ("solomon/C101*", "dimacs", 827.3, 1),
        ("gehring-homberger/C1_10_1*", "dimacs", 42444.8, 1),
        ("other/X*", "nearest", 27591, 1),
        ("variants/several-depots", "exact", 6655548, 1000),
        ("variants/mixed-fleet", "exact", 31566.26, 0.01),
        ("variants/prizes", "dimacs", 245391, 10),
        ("variants/backhauls", "nearest", 52902, 1),
    ],
)
def test_published_solutions_have_their_cost(files, rounding, stated, unit):
    known = load_set(SHARED / "instances" / files)
    assert known.costs[0] * unit == pytest.approx(stated)
    for instance, routes, cost in zip(known.instances, known.routes, known.costs, strict=True):
        assert instance.rounding == rounding
        assert replayed_cost(evaluate(instance, routes, known.rules)) == pytest.approx(cost)

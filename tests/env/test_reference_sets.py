"""Published costs, where the folder of reference sets lies beside the checkout."""

from pathlib import Path

import gymnasium as gym
import pytest
from random_cases import play

import tcvrp_env
from experiments.test_sets import read_set

SHARED = Path(__file__).parents[3] / "shared"
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference sets are not here")


@pytest.mark.parametrize(
    "name", ["tcvrp50", "tcvrp100", "tcvrp1000", "soft20", "soft50", "soft100"]
)
def test_evaluate_reproduces_the_best_costs(name):
    known = read_set(SHARED / "reference" / f"{name}.npz")
    for instance, routes, cost in zip(known.instances, known.routes, known.costs, strict=True):
        assert tcvrp_env.evaluate(instance, routes, known.rules).cost == pytest.approx(cost)


def test_a_thousand_customers_replay_through_the_environment():
    path = SHARED / "instances/gehring-homberger/C1_10_1.vrp"
    instance = tcvrp_env.read(path, rounding="dimacs")
    routes = tcvrp_env.read_plan(path.with_suffix(".sol"), instance)
    actions = [node for route in routes for node in (*route, 0)]
    rewards, _, done, _ = play(gym.make("VRPTW-v0", instance=instance), actions)
    assert done and sum(rewards) == pytest.approx(-42444.8)

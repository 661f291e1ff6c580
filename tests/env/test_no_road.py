"""A matrix cell that stands for "no road" changes nothing while the leg is not driven."""

import gymnasium as gym
import numpy as np
import pytest
from random_cases import play

import agents
from agents.search import insert, search
from tcvrp_env import Instance, Rules, Task, evaluate

NO_ROAD = [9999, 1e8, 2**31 - 1, 1e12, np.inf, np.nan_to_num(np.inf)]


def roads(cell=None, **options):
    """Thirty customers, in minutes. `cell` replaces some long legs, one of them from the depot."""
    base = Task.of("VRPTW-v0", num_customers=30).sample(1)[0]
    minutes = 40 * base.matrices()[1]
    if cell is not None:
        minutes[(minutes > 30) & (minutes < 33) & (np.arange(31) > 0)] = cell
    times = {name: 40 * getattr(base, name) for name in ("early", "late", "service")}
    return Instance(
        durations=minutes, demand=base.demand, capacity=base.capacity, **times | options
    )


@pytest.mark.parametrize("cell", NO_ROAD)
def test_scale_speed_and_places_stay(cell):
    usual, instance = roads(), roads(cell)
    assert instance.scale == usual.scale
    assert np.abs(instance.positions - usual.positions).max() < 0.03 * usual.scale
    assert instance.replace(distances=instance.durations / 2).speed == pytest.approx(0.5)


@pytest.mark.parametrize("cell", NO_ROAD)
def test_observations_do_not_depend_on_the_number_typed(cell):
    first, other = (
        gym.make("VRPTW-v0", instance=roads(each), pairs=True).reset()[0] for each in (1e6, cell)
    )
    assert all(np.array_equal(first[key], other[key]) for key in first)


@pytest.mark.parametrize(
    "rules",
    ["vrptw", Rules.of("soft-wait", early_penalty=0, balance_penalty=0)],
    ids=["hard", "soft"],
)
def test_search_finds_as_good_a_plan(rules):
    usual = search(roads(), rules, iterations=20_000)
    for cell in (9999, 1e12, np.inf):
        assert evaluate(roads(cell), usual.routes, rules).cost == usual.cost, cell
        assert search(roads(cell), rules, iterations=20_000).cost <= 1.005 * usual.cost, cell


@pytest.mark.parametrize("method", ["insertion", "ant-colony", "hybrid"])
def test_the_other_methods_do_not_depend_on_the_number_typed(method):
    budget = {} if method == "insertion" else {"iterations": 5}
    first, *others = (agents.solve(roads(cell), method=method, **budget) for cell in NO_ROAD)
    assert first.feasible and all(each.routes == first.routes for each in others)


@pytest.mark.parametrize("rules", ["vrptw", "soft"])
def test_nobody_drives_where_there_is_no_road(rules):
    durations = [[0, 1, np.inf], [1, 0, 1], [1, np.inf, 0]]
    instance = Instance(durations=durations, capacity=1)
    plan = evaluate(instance, [[2], [1]], rules)
    assert plan.violations == ["route 1 drives from 0 to 2, where there is no road"]
    assert np.isfinite(evaluate(instance, [[1]], rules).cost)
    env = gym.make("VRPTW-v0", instance=instance, rules=rules)
    assert env.reset()[0]["action_mask"].tolist() == [0, 1, 0]
    assert play(env, [1, 2, 0])[3]["cost"] == 3
    assert (
        insert(instance, rules).routes == search(instance, rules, iterations=50).routes == [[1, 2]]
    )


def test_a_customer_with_no_road_at_all_does_not_move_the_scale():
    minutes = roads().durations.copy()
    minutes[7], minutes[:, 7] = 99_999, 99_999
    assert roads().replace(durations=minutes).scale <= roads().scale


def test_two_distant_towns_keep_the_leg_between_them():
    coords = np.random.default_rng(0).random((20, 2)) + 100 * (np.arange(20) % 2)[:, None]
    distances = Instance(coords, capacity=1).matrices()[0]
    assert Instance(distances=distances, capacity=1).scale == distances.max()


def test_a_tiny_map_is_planned_like_a_large_one():
    usual = Task.of("VRPTW-v0", num_customers=30).sample(1)[0]
    tiny = usual.replace(coords=usual.coords * 1e-9, speed=1e-9)
    costs = [search(each, "vrptw", iterations=20_000).cost for each in (usual, tiny)]
    assert costs[1] * 1e9 == pytest.approx(costs[0], rel=0.005)


def test_insertion_returns_to_whom_only_a_later_customer_leads():
    durations = [[0, np.inf, 1], [1, 0, 1], [1, 1, 0]]
    assert insert(Instance(durations=durations, capacity=1), "soft").routes == [[2, 1]]

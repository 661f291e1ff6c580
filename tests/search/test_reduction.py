"""The reduction keeps few customers where that is safe, and more where it is not."""

import numpy as np
import pytest
from small_runs import FROZEN_AGENT

import agents
from agents.reduction import Reduced, customers_to_consider
from agents.search import search
from experiments.reduction import SETTINGS, loss
from tcvrp_env import Instance, Rules, Task

RULES = Rules.of("tcvrp")


@pytest.fixture(scope="module")
def instance():
    return Task.of("TCVRP-v0", num_customers=600).sample(1)[0]


def test_a_small_fleet_looks_only_near_the_depot(instance):
    kept = customers_to_consider(instance, RULES)
    assert len(kept) < 200
    assert set(1 + np.argsort(instance.legs(0, np.arange(1, 601))[0])[:60]) <= set(kept)


def test_everyone_is_kept_who_must_or_can_be_served(instance):
    assert len(customers_to_consider(instance, Rules.of("vrptw"))) == 600
    assert len(customers_to_consider(instance.replace(vehicles=60), RULES)) == 600
    assert len(customers_to_consider(instance.replace(open_routes=True), RULES)) == 600


def test_missed_deadlines_nearby_widen_the_circle(instance):
    late = instance.late.copy()
    late[customers_to_consider(instance, RULES)] = 0
    plan = search(instance.replace(late=late), RULES, iterations=3000)
    assert plan.unused_capacity == 0


def test_a_large_demand_is_worth_a_longer_way(instance):
    demand = np.append(0, np.full(600, 21))
    far = np.argsort(instance.legs(0, np.arange(601))[0])[200]
    demand[far] = 40
    assert far in customers_to_consider(instance.replace(demand=demand, vehicles=1), RULES)


def test_units_and_the_clocks_origin_change_nothing(instance):
    converted = Instance(
        *(instance.coords * 1000, instance.demand / 10, 480 + instance.early / 60),
        late=480 + instance.late / 60,
        capacity=4,
        vehicles=5,
        speed=instance.speed * 60_000,
    )
    kept = customers_to_consider(instance, RULES)
    assert np.array_equal(customers_to_consider(converted, RULES), kept)


def test_a_starts_customers_are_kept(instance):
    far = int(instance.legs(0, np.arange(601))[0].argmax())
    reduced = Reduced.of(instance, RULES, [[far]])
    assert far not in customers_to_consider(instance, RULES)
    assert reduced.plan(reduced.start).routes == [[far]]


@pytest.mark.parametrize("method", ["search", "pyvrp", "policy"])
@pytest.mark.parametrize("copies", [5, 80])
def test_the_far_customer_who_fills_the_vehicle_is_kept(method, copies):
    """Any one demand of 6, and then the 4 behind them: 1.5 there and 1.5 back."""
    coords, demand = [[0, 0], *[[1, 0]] * copies, [1.5, 0]], [0, *[6] * copies, 4]
    instance = Instance(coords, demand, capacity=10, vehicles=1, scale=1)
    agent = FROZEN_AGENT if method == "policy" else None
    plan = agents.solve(instance, RULES, method, agent=agent, iterations=300)
    assert plan.cost == pytest.approx(3)


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_the_reduction_costs_next_to_nothing(setting):
    task = Task.of("TCVRP-v0", **{"num_customers": 200} | setting)
    assert np.mean([loss(each, task.rules, 2000) for each in task.sample(3)]) < 0.003


@pytest.mark.parametrize("no_road", [9999, 1e12, np.inf])
def test_a_customer_without_a_road_to_the_depot_is_kept(instance, no_road):
    distances = instance.matrices()[0]
    fifth = np.argsort(distances[0])[5]
    distances[0, fifth] = distances[fifth, 0] = no_road
    kept = customers_to_consider(instance.replace(distances=distances, scale=1), RULES)
    assert fifth in kept and len(kept) < 200

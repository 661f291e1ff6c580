"""The reduction keeps few customers where that is safe, and more where it is not."""

import numpy as np
import pytest

from agents.reduction import Reduced, customers_to_consider
from agents.search import search
from tcvrp_env import Instance, Rules, Task

RULES = Rules.of("tcvrp")


@pytest.fixture(scope="module")
def instance():
    return Task.of("TCVRP-v0", num_customers=600).sample(1)[0]


def test_a_small_fleet_looks_only_near_the_depot(instance):
    kept = customers_to_consider(instance, RULES)
    assert len(kept) < 150
    assert set(1 + np.argsort(instance.legs(0, np.arange(1, 601))[0])[:60]) <= set(kept)


def test_everyone_is_kept_who_must_or_can_be_served(instance):
    assert len(customers_to_consider(instance, Rules.of("vrptw"))) == 600
    assert len(customers_to_consider(instance.replace(vehicles=60), RULES)) == 600


def test_missed_deadlines_nearby_widen_the_circle(instance):
    late = instance.late.copy()
    late[customers_to_consider(instance, RULES)] = 0
    plan = search(instance.replace(late=late), RULES, iterations=3000)
    assert plan.unused_capacity == 0


def test_a_large_demand_is_worth_a_longer_way(instance):
    demand = np.append(0, np.ones(600))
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

"""The best plan of a tiny instance, by trying them all, and instances to try that on."""

import functools
import math

import numpy as np
import pytest
from random_cases import random_instance

from tcvrp_env import Instance, Rules, evaluate

HARD_RULES = [
    Rules.of(name, clock=clock) for name in ("tcvrp", "vrptw") for clock in ("vehicle", "fleet")
]
SOFT_RULES = [
    Rules.of(name, clock=clock) for name in ("soft", "soft-wait") for clock in ("vehicle", "fleet")
]


def under(rule_sets):
    ids = [f"{rules.family}-{rules.clock}" for rules in rule_sets]
    return pytest.mark.parametrize("rules", rule_sets, ids=ids)


@functools.cache
def tiny_instance(seed, customers):
    """Of any kind. Beyond five customers the fleet is kept small, so that trying all is quick."""
    instance = random_instance(np.random.default_rng([seed, customers]), customers)
    return instance.replace(vehicles=2) if customers > 5 else instance


@functools.cache
def short_fleet_instance(seed):
    """Six customers in the unit square, whose demand is more than the two vehicles hold."""
    rng = np.random.default_rng(seed)
    demand, late = np.append(0, rng.integers(3, 8, 6)), np.append(8, rng.uniform(1, 6, 6))
    return Instance(rng.random((7, 2)), demand, late=late, capacity=9, vehicles=2)


def assert_optimal(plan, tolerance=1e-7):
    best = best_plan(plan.instance, plan.rules)
    assert plan.rank[:2] == best.rank[:2], (plan.routes, best.routes)
    assert plan.cost == pytest.approx(best.cost, rel=tolerance), (plan.routes, best.routes)


@functools.cache
def best_plan(instance, rules):
    """`evaluate` is too slow to judge every plan, so it only confirms the winner's cost."""
    customers = frozenset(range(1, instance.num_customers + 1))
    demand = instance.demand.tolist()
    deliverable = min(instance.vehicles * instance.capacity, sum(demand))
    per_undelivered = rules.capacity_penalty * instance.scale / instance.capacity
    price = {c: evaluate(instance.subset([c]), [], rules).unserved_price for c in customers}

    def rank(routes, left, driving):
        undelivered = max(deliverable - sum(demand[c] for c in customers - left), 0)
        mean = (len(customers) - len(left)) / max(len(routes), 1)
        spread = math.sqrt(sum((len(route) - mean) ** 2 for route in routes) / max(len(routes), 1))
        penalties = per_undelivered * undelivered + rules.balance_penalty * instance.scale * spread
        return len(left) * rules.serve_all, driving + penalties + sum(price[c] for c in left)

    winner = min(_legal_plans(instance, rules, customers), key=lambda plan: rank(*plan))
    plan = evaluate(instance, winner[0], rules)
    assert plan.cost == pytest.approx(rank(*winner)[1])
    return plan


def _legal_plans(instance, rules, customers):
    """Each as its routes, who is left, and the cost of distance and windows."""
    distances, durations = (matrix.tolist() for matrix in instance.matrices())
    early, late = (
        (times - instance.early[0]).tolist() for times in (instance.early, instance.late)
    )
    demand, service = instance.demand.tolist(), instance.service.tolist()

    def go_on(routes, route, left, clock, load, cost):
        if not route:
            yield routes, left, cost
            if len(routes) == instance.vehicles:
                return
        here = route[-1] if route else 0
        for node in (*left, 0) if route else left:
            arrival = clock + durations[here][node]
            too_early, too_late = max(early[node] - arrival, 0), max(arrival - late[node], 0)
            if load + demand[node] > instance.capacity * (1 + 1e-9):
                continue
            if too_late > 1e-9 * abs(late[node]) and not rules.soft_windows:
                continue
            windows = rules.early_penalty * too_early + rules.late_penalty * too_late
            total = cost + distances[here][node] + instance.speed * windows
            leaves = arrival + rules.wait * too_early + service[node]
            if node:
                yield from go_on(
                    routes, [*route, node], left - {node}, leaves, load + demand[node], total
                )
            else:
                yield from go_on(
                    [*routes, route], [], left, leaves * (rules.clock == "fleet"), 0, total
                )

    return go_on([], [], customers, 0.0, 0, 0.0)

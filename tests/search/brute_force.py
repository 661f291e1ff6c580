"""The best plan of a tiny instance, by trying them all, and instances to try that on."""

import functools
import itertools
import math

import numpy as np
import pytest
from random_cases import random_instance

from tcvrp_env import Instance, Rules, evaluate
from tcvrp_env.problem.driving import Driver
from tcvrp_env.problem.evaluation import unserved_prices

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
    rules, demand, prize = rules.on(instance), instance.demand.tolist(), instance.prize.tolist()
    driver, required = Driver(instance, rules), rules.required(instance)
    customers = list(instance.customers)
    price = dict(zip(customers, unserved_prices(instance, rules, customers), strict=True))
    loss = {c: price[c] if required[c] else prize[c] if prize[c] < math.inf else 0 for c in price}
    deliverable = min(sum(kind.count * kind.capacity for kind in instance.fleet), sum(demand))

    @functools.cache
    def visits(kind):
        sizes = range(1, len(customers) + 1)
        routes = [route for size in sizes for route in itertools.permutations(customers, size)]
        kinds = [instance.fleet[kind]] * len(routes)
        return list(zip(routes, map(frozenset, routes), driver.visits(routes, kinds), strict=True))

    @functools.cache
    def legal_routes(kind, left, ready):
        """The cheapest order of each set of customers; on the fleet clock, every order."""
        vehicle, cheapest = instance.fleet[kind], {}
        for route, members, legs in visits(kind):
            if (
                members <= left
                and not (trip := driver.trip(route, vehicle, legs, ready)).violations
            ):
                windows = rules.early_penalty * trip.earliness + rules.late_penalty * trip.lateness
                cost = vehicle.fixed_cost + vehicle.distance_cost * trip.distance
                cost += vehicle.duration_cost * trip.duration + instance.speed * windows
                key, ends = (route, trip.stops[-1].departure) if chained else (members, ready)
                cheapest[key] = min(cheapest.get(key, (math.inf,)), (cost, route, members, ends))
        return cheapest.values()

    def plans(routes, vehicles, left, ready, cost):
        yield routes, vehicles, left, cost
        last = vehicles[-1] if vehicles else -1
        for vehicle in {last + 1, *instance.first_vehicles} & set(range(last + 1, fleet_size)):
            choices = legal_routes(instance.kind_of(vehicle), left if chained else everyone, ready)
            for added, route, members, ends in choices:
                if members <= left:
                    so_far = ([*routes, route], [*vehicles, vehicle])
                    yield from plans(*so_far, left - members, ends, cost + added)

    def rank(routes, _, left, driving):
        undelivered = max(deliverable - sum(demand[c] for c in everyone - left), 0)
        mean = (len(everyone) - len(left)) / max(len(routes), 1)
        spread = math.sqrt(sum((len(route) - mean) ** 2 for route in routes) / max(len(routes), 1))
        penalties = rules.capacity_penalty * undelivered / instance.capacity
        penalties = instance.scale * (penalties + rules.balance_penalty * spread)
        return sum(required[c] for c in left), driving + penalties + sum(loss[c] for c in left)

    everyone, chained, fleet_size = frozenset(customers), rules.clock == "fleet", instance.vehicles
    winner = min(plans([], [], everyone, -math.inf, 0.0), key=lambda plan: rank(*plan))
    plan = evaluate(instance, winner[0], rules, winner[1])
    assert plan.cost == pytest.approx(rank(*winner)[1])
    return plan

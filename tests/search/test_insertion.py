"""Insertion, against the same heuristic written with `evaluate` alone."""

import numpy as np
import pytest
from random_cases import random_instance
from search.brute_force import HARD_RULES, SOFT_RULES, under

from agents.search import insert
from tcvrp_env import Instance, Task, evaluate


def with_customer(routes, customer):
    for index in range(len(routes) + 1):
        yield [*routes[:index], [customer], *routes[index:]]
    for index, route in enumerate(routes):
        for place in range(len(route) + 1):
            yield [
                *routes[:index],
                [*route[:place], customer, *route[place:]],
                *routes[index + 1 :],
            ]


@under([rules for rules in HARD_RULES + SOFT_RULES if rules.serve_all and rules.clock == "vehicle"])
def test_each_customer_goes_to_its_cheapest_place(rules):
    for seed in range(15):
        instance = random_instance(np.random.default_rng(seed), 10)
        if instance.rounding != "exact":  # ties could be broken either way
            continue
        plan = insert(instance, rules)
        expected = evaluate(instance, [], rules)
        for customer in range(1, 11):
            # A route may cost the same in both directions, so follow the order that `insert` chose.
            placed = [[each for each in route if each <= customer] for route in plan.routes]
            options = [
                evaluate(instance, r, rules) for r in with_customer(expected.routes, customer)
            ]
            cheapest = min(expected, *options, key=lambda option: option.rank)
            if cheapest is expected and instance.has_matrix:
                break  # it is tried again once the others are in
            expected = evaluate(instance, placed, rules)
            assert expected.cost == pytest.approx(cheapest.cost)


@under(HARD_RULES + SOFT_RULES)
def test_given_routes_are_extended_in_their_order(rules):
    instance = Task.of("TCVRP-v0", num_customers=20, deadline_range=(5000, 9000)).sample(1)[0]
    plan = insert(instance, rules, start=[[7, 3, 12], [20]])
    kept = [[each for each in route if each in (7, 3, 12, 20)] for route in plan.routes]
    assert kept[:2] == [[7, 3, 12], [20]]
    assert plan.feasible
    assert plan.served == 20


def test_whoever_does_not_fit_is_left_unserved():
    instance = Instance([[0, 0], [1, 0], [0, 1]], demand=6, capacity=10, vehicles=1)
    plan = insert(instance, "vrptw")
    assert (plan.routes, plan.unserved, plan.feasible) == ([[1]], [2], False)


def test_a_customer_is_inserted_only_if_its_prize_pays():
    line = Instance([[0, 0], [1, 0], [2, 0], [3, 0]], prize=[0, 0, 5, 1], capacity=1)
    assert insert(line, "vrptw").routes == [[2]]
    assert insert(line.replace(prize=[0, 0, 3, 4], shipments=[(2, 3, 1)]), "vrptw").routes == [
        [2, 3]
    ]

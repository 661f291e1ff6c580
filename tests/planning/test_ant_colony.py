"""The ant colony keeps any rules, and its pheromone helps."""

import numpy as np
from random_cases import random_instance, random_rules, random_variant
from search.brute_force import (
    HARD_RULES,
    SOFT_RULES,
    assert_optimal,
    best_plan,
    short_fleet_instance,
    under,
)

import agents
from tcvrp_env import Task


def ants(instance, rules, **options):
    return agents.solve(instance, rules, "ant-colony", **{"iterations": 30} | options)


def test_ants_break_no_rule_on_odd_instances():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        assert not ants(random_instance(rng), random_rules(rng), iterations=2).violations


@under(HARD_RULES + SOFT_RULES)
def test_ants_match_brute_force(rules):
    assert_optimal(ants(short_fleet_instance(0).subset([1, 2, 3, 4]), rules, ants=200, greed=0.5))


def test_ants_take_every_feature():
    is_optimal = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        instance = random_variant(rng, 3, metric=True)
        plan = ants(instance, rules := random_rules(rng, instance), iterations=8, ants=300, greed=0)
        best = best_plan(instance, rules)
        assert not plan.violations
        is_optimal.append(plan.rank <= (*best.rank[:2], best.cost * (1 + 1e-9)))
    assert np.mean(is_optimal) > 0.9


def test_pheromone_beats_as_many_ants_without_it():
    for instance in Task.of("VRPTW-v0", num_customers=30).sample(2):
        blind = ants(instance, "vrptw", iterations=60, evaporation=0)
        assert ants(instance, "vrptw", iterations=60).cost < 0.97 * blind.cost


def test_a_start_is_kept_and_a_seed_repeats():
    instance = Task.of("TCVRP-v0", num_customers=200).sample(1)[0]
    start = agents.solve(instance, "tcvrp", "search", iterations=3000)
    assert ants(instance, "tcvrp", iterations=1, start=start).routes == start.routes
    assert ants(instance, "tcvrp", iterations=3, seed=1) == ants(
        instance, "tcvrp", iterations=3, seed=1
    )

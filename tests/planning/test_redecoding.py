"""Re-decoding, and the choice among the shipped models."""

import numpy as np
import pytest
from random_cases import random_rules, random_variant

import agents
from tcvrp_env import Task, evaluate


@pytest.mark.parametrize("env", ["TCVRP-v0", "MTVRP-v0", "PDPTW-v0", "SoftVRPTW-v0"])
def test_it_improves_on_a_start(env):
    task = Task.of(env, num_customers=80)
    instances = task.sample(2)
    starts = agents.solve_many(instances, task.rules, "insertion")
    plans = agents.solve_many(instances, task.rules, "redecode", starts=starts, iterations=5)
    assert all(plan.rank <= start.rank for plan, start in zip(plans, starts, strict=True))
    assert sum(plan.cost for plan in plans) < sum(start.cost for start in starts)


def test_it_breaks_no_rule_on_odd_instances_and_repeats():
    served = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        rules = random_rules(rng, instance := random_variant(rng))
        first, second = (
            agents.solve(instance, rules, "redecode", start=[], iterations=2) for _ in range(2)
        )
        assert not first.violations and first == second
        assert first.rank <= evaluate(instance, [], rules).rank
        served += first.served
    assert served > 50


@pytest.mark.parametrize(
    ("env", "options", "model"),
    [
        ("TCVRP-v0", {}, "tcvrp"),
        ("SoftVRPTW-v0", {"rules": "soft-wait"}, "soft-wait"),
        ("VRPTW-v0", {}, "routefinder"),
        ("VRPTW-v0", {"generator": "broad"}, "vrptw"),
        ("VRPTW-v0", {"open_routes": True}, "mtvrp"),
        ("MTVRP-v0", {"variant": "cvrp"}, "mtvrp"),
        ("PDPTW-v0", {}, "pdptw"),
    ],
)
def test_solve_uses_the_shipped_model_that_suits_the_instance(env, options, model):
    task = Task.of(env, num_customers=20, **options)
    [instance] = task.sample(1)
    assert agents.shipped_model(instance, task.rules) == model
    chosen, named = (
        agents.solve(instance, task.rules, "policy", agent=agent, decoding="greedy")
        for agent in (None, model)
    )
    assert chosen == named


def test_each_instance_of_a_batch_gets_its_own_model():
    instances = [
        Task.of(env, num_customers=20).sample(1)[0] for env in ("PDPTW-v0", "VRPTW-v0") * 2
    ]
    options = {"method": "policy", "decoding": "greedy"}
    alone = [agents.solve(instance, **options) for instance in instances]
    assert agents.solve_many(instances, **options) == alone

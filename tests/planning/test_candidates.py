"""Which customers the policy is shown."""

import gymnasium as gym
import numpy as np
import pytest

import agents
from agents.planning import candidates
from tcvrp_env import Instance, Task


def shown(task, count=5):
    policy = agents.load("tcvrp").policy
    return [candidates.shown_customers(each, task.rules, policy) for each in task.sample(count)]


def test_the_least_shown_changes_nothing_on_the_papers_settings(monkeypatch):
    task = Task.of("TCVRP-v0", num_customers=300)
    with_it = shown(task, 30)
    monkeypatch.setattr(candidates, "_LEAST_SHOWN", 0)
    assert all(map(np.array_equal, with_it, shown(task, 30)))


@pytest.mark.parametrize("setting", [{"max_demand": 40, "num_vehicles": 2}, {"capacity": 10}])
def test_large_demands_leave_the_policy_a_way_to_fill_its_vehicles(setting):
    task = Task.of("TCVRP-v0", num_customers=300, **setting)
    parts = map(Instance.subset, task.sample(30), shown(task, 30))
    plans = agents.solve_many(parts, task.rules, "search", iterations=2000)
    assert np.mean([plan.unused_capacity for plan in plans]) < 0.1


def test_nobody_is_hidden_on_an_instance_with_further_features():
    task, policy = Task.of("TCVRP-v0", num_customers=200), agents.load("tcvrp").policy
    instance = task.sample(1)[0].replace(prize=1.0)
    obs, _ = gym.make("TCVRP-v0", instance=instance).reset()
    assert len(candidates.shown_customers(instance, task.rules, policy)) == 200
    assert len(candidates.shown_nodes(obs, policy)) == 201

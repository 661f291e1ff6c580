"""Search's plans as demonstrations."""

import signal

import numpy as np
import pytest
import torch
from random_cases import random_instance, random_rules

import agents
from agents.search import search
from agents.search.annealing import Annealing
from agents.training.demonstration import Demonstration
from agents.training.metrics import read_metrics
from tcvrp_env import Instance, Task, evaluate
from tcvrp_env.problem.plan import split_routes

CORNERS = [[0, 0], [1, 0], [1, 1], [-5, 0], [-5, -5]]


def taught(plan, order="far", mirror=1):
    lesson, coords = (
        Demonstration.of(plan, plan.instance.num_customers),
        mirror * plan.instance.positions,
    )
    return split_routes(lesson.actions(coords, order, np.random.default_rng(0)))


def test_a_sweep_follows_the_map_as_it_is_shown():
    plan = evaluate(Instance(CORNERS, capacity=1), [[1, 2], [3, 4]])
    assert taught(plan, "sweep") == [[3, 4], [1, 2]]
    assert taught(plan, "sweep", mirror=-1) == [[1, 2], [3, 4]]


def test_far_routes_come_first_and_run_anticlockwise():
    assert taught(evaluate(Instance(CORNERS, capacity=1), [[2, 1], [4, 3]])) == [[3, 4], [1, 2]]


def test_a_deadline_keeps_a_routes_direction_and_on_the_fleets_clock_its_turn():
    instance = Instance(CORNERS, late=[99, 99, 1.5, 99, 99], capacity=1)
    assert taught(evaluate(instance, [[2, 1], [4, 3]], "vrptw")) == [[3, 4], [2, 1]]
    assert taught(evaluate(instance, [[2, 1], [4, 3]], "tcvrp")) == [[2, 1], [3, 4]]


@pytest.mark.parametrize("order", ["sweep", "far", "around"])
def test_a_lesson_costs_what_its_plan_costs(order):
    tight = Task.of("TCVRP-v0", num_customers=20, deadline_range=(50, 900)).sample(20)
    cases = [(instance, "tcvrp") for instance in tight]
    rngs = map(np.random.default_rng, range(200))
    cases += [(random_instance(rng), random_rules(rng)) for rng in rngs]
    for instance, rules in cases:
        plan = search(instance, rules, iterations=50)
        assert evaluate(instance, taught(plan, order), rules).cost <= plan.cost * (1 + 1e-8)


@pytest.mark.parametrize("sizes", [[6, 12], [150]])
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, tiny, sizes):
    settings = tiny | {"algo": "imitation", "env_options": {}, "sizes": sizes, "updates": 5}
    settings["lesson_iterations"] = 2
    whole = agents.train(tmp_path / "whole", **settings)
    agents.train(tmp_path / "cut", **settings, on_update=lambda _, row: row["update"] == 3)
    resumed = agents.train(tmp_path / "cut", resume=True)
    torch.testing.assert_close(
        resumed.policy.state_dict(), whole.policy.state_dict(), rtol=0, atol=0
    )
    assert all(0 < row["imitation_loss"] < 10 for row in read_metrics(tmp_path / "cut"))


def test_the_metrics_are_those_of_searchs_plans(tmp_path, tiny):
    """The far customer is not worth a trip, though an episode would have to make it."""
    near = Instance([[0, 0], [0, 0.5]], demand=1, capacity=100, vehicles=2)
    both = Instance([[0, 0], [0, 0.5], [1, 1]], demand=[0, 100, 1], capacity=100, vehicles=2)
    options = {"instances": [near, both]}
    agents.train(tmp_path, **tiny | {"algo": "imitation", "env_options": options, "updates": 8})
    rows = {(round(row["cost"], 6), row["served_share"]) for row in read_metrics(tmp_path)}
    assert rows == {(0.1, 0), (1.1, 0.5)}


def test_a_second_ctrl_c_stops_the_search_for_lessons(tmp_path, tiny, monkeypatch):
    monkeypatch.setattr(Annealing, "run", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        agents.train(tmp_path / "run", **tiny, algo="imitation")
    assert not (tmp_path / "run").exists()


def test_lessons_go_around_the_depot_from_any_route():
    compass = Instance([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]], capacity=1)
    lesson = Demonstration.of(evaluate(compass, [[3], [1], [4], [2]]), 4)
    rngs = map(np.random.default_rng, range(30))
    orders = {tuple(lesson.actions(compass.positions, "around", rng)[::2]) for rng in rngs}
    assert orders == {(1, 2, 3, 4), (2, 3, 4, 1), (3, 4, 1, 2), (4, 1, 2, 3)}


def test_search_can_polish_the_policys_own_plans(tmp_path):
    settings = {"algo": "imitation", "init": "tcvrp", "lesson_iterations": 1, "updates": 1}
    settings |= {"batch_size": 16, "validation_instances": 1, "cpu_bfloat16": True}
    for episodes in (0, 8):
        agents.train(tmp_path / str(episodes), **settings, lesson_episodes=episodes)
    cold, polished = (read_metrics(tmp_path / name)[0]["cost"] for name in "08")
    assert polished < 0.98 * cold


def test_one_run_imitates_and_then_runs_ppo_and_resumes_exactly(tmp_path, tiny):
    settings = tiny | {"algo": "imitation-ppo", "imitation_share": 0.5, "lesson_iterations": 2}
    whole = agents.train(tmp_path / "whole", **settings)
    rows = read_metrics(tmp_path / "whole")
    assert ["imitation_loss" in row for row in rows] == [True, True, False, False]
    assert ["policy_loss" in row for row in rows] == [False, False, True, True]
    agents.train(tmp_path / "cut", **settings, on_update=lambda _, row: row["update"] == 3)
    resumed = agents.train(tmp_path / "cut", resume=True).policy.state_dict()
    torch.testing.assert_close(resumed, whole.policy.state_dict(), rtol=0, atol=0)

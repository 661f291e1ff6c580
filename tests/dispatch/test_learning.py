"""Training on Dispatch-v0, through the loop that all runs share."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from typer.testing import CliRunner

import agents
from agents.cli import app
from agents.dispatch import start, summary
from agents.dispatch.agent import DispatchAgent
from agents.dispatch.fitted_value import FittedValue
from agents.dispatch.network import PricePolicy
from agents.training.backend import CPU
from agents.training.settings import Settings
from tcvrp_env import InputError
from tcvrp_env.dispatch import City, Day
from tcvrp_env.generators.cities import random_city

ATTENTION = f"{Path(__file__).parents[2]}/examples/dispatch_attention.py:AttentionPrices"
TINY = {
    "env": "Dispatch-v0",
    "env_options": {"orders_per_wave": 8, "iterations": 40},
    "batch_size": 2,
    "minibatches": 2,
    "episodes": 2,
    "validation_instances": 1,
    "updates": 3,
}


@pytest.fixture(autouse=True)
def no_learning_curve(monkeypatch):
    monkeypatch.setattr("agents.training.metrics.draw_curve", lambda *_: None)


def weights(agent):
    return torch.cat([each.flatten() for each in agent.policy.parameters()])


def test_a_short_run_beats_greedy_and_its_own_start(tmp_path):
    options = {"orders_per_wave": 20, "iterations": 400}
    changes = {"env_options": options, "updates": 6, "batch_size": 4, "episodes": 4, "epochs": 12}
    agent = agents.train(tmp_path, validations=1, **TINY | changes)
    cities = [City(random_city(np.random.default_rng(n)), orders_per_wave=20) for n in range(8)]
    trained, untrained, greedy = (
        sum(agents.run_day(city, iterations=1000, **planner).cost for city in cities)
        for planner in (
            {"agent": agent},
            {"agent": DispatchAgent(PricePolicy())},
            {"method": "greedy"},
        )
    )
    assert trained < 0.98 * untrained
    assert trained < 0.92 * greedy


def test_variations_differ_by_what_their_orders_cost(line):
    """Each order fills a vehicle, and all leave with the second and last wave."""
    city = City(line.replace(capacity=1, early=[360, 480, 540], late=[780, 700, 700]), None, 6)
    settings = Settings.of(TINY | {"episodes": 6})
    algorithm = FittedValue(PricePolicy(), start.environments(settings), settings, CPU)
    day = Day(city)
    trips = 2 * day.orders["out"] / city.price_unit
    [sample] = algorithm._play(day, np.random.default_rng(0))
    assert sample["present"].sum(1).tolist() == [3] * 6
    rest = sample["values"] - trips @ sample["present"]
    assert np.ptp(rest) < 1e-4 < np.ptp(sample["values"])


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    whole = agents.train(tmp_path / "whole", **TINY)
    half = agents.train(tmp_path / "parts", on_update=lambda *_: True, **TINY)
    assert not weights(half).equal(weights(whole))
    assert weights(agents.train(tmp_path / "parts", resume=True)).equal(weights(whole))
    assert weights(agents.load(tmp_path / "parts")).equal(weights(whole))


def test_two_processes_train_together(tmp_path, capsys):
    agent = agents.train(tmp_path, processes=2, **TINY)
    assert "in 2 processes" in capsys.readouterr().out
    assert agent.policy.head.weight.any()


def test_days_in_which_no_order_can_wait_teach_nothing(tmp_path, line):
    options = {"instance": line.replace(early=[360, 480, 480]), "orders_per_wave": 3}
    assert not agents.train(tmp_path, **TINY | {"env_options": options}).policy.head.weight.any()


def test_an_own_policy_trains_loads_and_ignores_the_padding(tmp_path):
    agent = agents.train(tmp_path, policy=ATTENTION, policy_options={"width": 8}, **TINY)
    with pytest.raises(InputError, match="your own policy"):
        agents.load(tmp_path)
    loaded, actions = agents.load(tmp_path, ATTENTION), []
    assert weights(loaded).equal(weights(agent))
    for rows in (8, 30):
        obs, _ = gym.make("Dispatch-v0", orders_per_wave=8, max_orders=rows).reset(seed=0)
        actions.append(loaded.predict(obs)[:8])
    assert actions[0].any()
    assert actions[0] == pytest.approx(actions[1], abs=1e-6)


def test_predict_plays_the_environment_as_run_day_does(city):
    env = gym.make("Dispatch-v0", instance=city.instance, orders_per_wave=15, iterations=2000)
    (obs, info), agent = env.reset(seed=2), DispatchAgent(PricePolicy())
    nn.init.constant_(agent.policy.head.bias, 0.5)
    assert agent.predict({key: each[None] for key, each in obs.items()}).shape == (1, 400)
    while not info:
        obs, _, _, _, info = env.step(agent.predict(obs))
    day = agents.run_day(city, 2, agent=agent, iterations=2000)
    assert info["cost"] == pytest.approx(day.cost, rel=0.01)


def test_validation_keeps_some_cities_out_of_training():
    cities = [random_city(np.random.default_rng(seed)) for seed in range(10)]
    [env] = start.environments(Settings.of(TINY | {"env_options": {"instances": cities}}))
    [(validated, _)] = env.validation_days(1)
    assert {*env.cities.given} == {*cities} - {validated.instance}


def test_fine_tuning_starts_from_the_shipped_weights(tmp_path):
    tuned = agents.train(tmp_path, init="dispatch", **TINY)
    assert 0 < (weights(tuned) - weights(agents.load("dispatch"))).abs().max() < 0.01


class WrongShape(nn.Linear):
    def __init__(self):
        super().__init__(1, 1)

    def forward(self, obs):
        return obs["day"]


class NotANumber(WrongShape):
    def forward(self, obs):
        return obs["orders"][..., 0] * torch.nan


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algo": "ppo"}, "Dispatch-v0 is trained by fitted-value"),
        ({"env": "TCVRP-v0", "algo": "fitted-value"}, "trains nothing else"),
        ({"algo": "agents.training.ppo:PPO"}, "no subclass of .*DispatchAlgorithm"),
        ({"sizes": [20]}, "sizes does not apply"),
        ({"architecture": "small"}, "architecture does not apply"),
        ({"init": "vrptw"}, "not trained on Dispatch-v0"),
        ({"policy": WrongShape}, "a log price for each row"),
        ({"policy": NotANumber}, "NaN"),
    ],
)
def test_refusals(tmp_path, changes, message):
    with pytest.raises((InputError, agents.PolicyError), match=message):
        agents.train(tmp_path / "run", **TINY | changes)
    assert not (tmp_path / "run").exists()


def test_the_command_ends_with_its_table(tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "SECONDS", dict.fromkeys(summary.SECONDS, 0.005))
    words = "train --env Dispatch-v0 --updates 1 -e orders_per_wave=8 -e iterations=40"
    result = CliRunner().invoke(
        app, [*words.split(), "--set", "validation_instances=2", "--out", str(tmp_path)]
    )
    rows = re.findall(r"^\| (\w+) +\| +[\d,]+ \|", result.output, re.MULTILINE)
    assert rows == ["policy", "greedy", "lazy", "scenarios", "hindsight"]

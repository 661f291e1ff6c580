"""Planning and learning on `LiveVRPTW-v0`."""

import inspect
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from torch import nn
from typer.testing import CliRunner

import agents
from agents.cli import app
from agents.episodes.making import make_environment
from agents.live import steering
from agents.live.comparison import BASELINES
from agents.live.playing import METHODS
from agents.live.replanning import Replanner, Reserves
from agents.live.scenarios import consensus
from agents.live.steering import Steering, learn_steering
from agents.live.stepping import play
from agents.planning.decoding import Decoding
from agents.planning.playing import Trial
from agents.policy.actor import Actor
from agents.policy.live import LivePolicy
from agents.sb3 import RoutingVecEnv
from agents.training.metrics import read_metrics
from tcvrp_env import InputError
from tcvrp_env.live.envs import LiveEnv
from tcvrp_env.live.task import LiveTask

LIVE, SMALL = "LiveVRPTW-v0", {"num_customers": 12}
TINY = {"env": LIVE, "env_options": SMALL, "batch_size": 4, "updates": 2, "validation_instances": 2}


@pytest.fixture(autouse=True)
def no_learning_curve(monkeypatch):
    monkeypatch.setattr("agents.training.metrics.draw_curve", lambda *_: None)


@pytest.mark.parametrize("options", [{}, {"shipments": True, "travel_noise": 0.3}])
def test_planners_play_legally_and_rank_as_expected(options):
    days = {
        method: [agents.run_live_day(seed, method, iterations=60, **options) for seed in range(3)]
        for method in METHODS
    }
    cost = {method: np.mean([day["cost"] for day in own]) for method, own in days.items()}
    unlearned = ("hindsight", "replanning", "insertion")
    assert not any(day["unserved"] for method in unlearned for day in days[method])
    assert cost["hindsight"] < cost["replanning"] < cost["insertion"] < cost["nearest"]
    for other in ("policy", "steered", "scenarios"):
        assert cost["hindsight"] < cost[other] < cost["nearest"]


@pytest.mark.parametrize("method", METHODS[:-1])
def test_no_planner_sees_an_order_before_it_appears(method):
    day, past = LiveTask.of(num_customers=20, dynamism=0.7).sample(2)
    hidden = day.release > 150
    other = day.replace(coords=np.where(hidden[:, None], 100 - day.coords, day.coords))

    def drives(instance, until):
        days = [past, instance]  # seed 1 plays the second
        info = agents.run_live_day(1, method, iterations=50, instances=days, travel_noise=0.2)
        trips = zip(info["vehicles"], info["routes"], info["departures"], strict=True)
        every = [(t, v, stop) for v, route, ts in trips for stop, t in zip(route, ts, strict=False)]
        return sorted(each for each in every if each[0] < until)

    assert drives(day, 150) == drives(other, 150) != []
    assert drives(day, 480) != drives(other, 480)


def test_the_consensus_is_the_plan_whose_legs_most_others_have():
    plans = [{0: [3], 1: [2, 1]}, {0: [1, 2], 1: [3]}, {0: [1, 2, 3], 1: []}, {0: [1], 1: [3, 2]}]
    assert consensus(plans, places=[0, 7]) == {0: [1, 2], 1: [3]}


def test_scenarios_are_never_drawn_from_the_day_itself():
    [day] = LiveTask.of(num_customers=8).sample(1)
    with pytest.raises(InputError, match="other days"):
        agents.run_live_day(0, "scenarios", instance=day)


def test_training_skips_turns_that_would_not_change_the_policys_day():
    task = LiveTask.of(num_customers=20, num_vehicles=9)
    torch.manual_seed(0)
    agent, [day] = agents.Agent(LivePolicy(task.observation_space)), task.sample(1)
    trial = Trial.of(make_environment(LIVE, {"instance": day}), 1, seed=0)
    [quick], turns = trial.decode(Actor(agent.policy), Decoding()), []
    info = play(LiveEnv(instance=day), 0, lambda obs: turns.append(0) or agent.predict(obs))
    assert quick.info["cost"] == pytest.approx(info["cost"])
    assert len(quick.actions) < len(turns) / 2


def test_ppo_learns_and_the_run_loads(tmp_path):
    settings = {"updates": 25, "batch_size": 8, "minibatches": 2, "validation_instances": 8}
    agent = agents.train(tmp_path, **TINY | settings)
    costs = [row["cost"] for row in read_metrics(tmp_path)]
    assert np.mean(costs[-5:]) < 0.7 * np.mean(costs[:2])
    played = [agents.run_live_day(0, "policy", agent=each) for each in (agent, tmp_path)]
    assert played[0] == played[1]


class Nearness(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(()))

    def forward(self, obs):
        return -self.weight * obs["distance"]


class WithRain(gym.ObservationWrapper):
    def __init__(self, **options):
        super().__init__(gym.make(LIVE, **options))
        rain = gym.spaces.Box(0, 1, (1,), np.float32)
        self.observation_space = gym.spaces.Dict({**self.env.observation_space, "rain": rain})

    def observation(self, obs):
        return obs | {"rain": np.ones(1, np.float32)}


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


def test_a_users_policy_trains_and_is_known_to_play_live_days(tmp_path):
    (code := tmp_path / "mine.py").write_text(
        f"import torch\nfrom torch import nn\n{inspect.getsource(Nearness)}"
    )
    agent = agents.train(tmp_path / "run", **TINY, policy=f"{code}:Nearness")
    assert agent.policy.weight != 1
    line = f"benchmark --agent {tmp_path}/run --policy {code}:Nearness --count 2"
    assert f"{LIVE}, on 2 " in run(f"{line} --method nearest")
    assert "| policy, greedy " in run(f"{line} --decoding greedy")
    with pytest.raises(InputError, match="no static"):
        agents.solve(LiveTask.of().sample(1)[0], agent=agent)


def test_a_users_wrapper_trains_and_is_compared_by_its_return(tmp_path):
    agents.train(tmp_path, **TINY | {"env": WithRain, "episodes": 2})
    agent, env = agents.load(tmp_path), partial(WithRain, **SMALL)
    assert [entry.name for entry in agent.policy.entries] == ["rain"]
    costs = [episode.info["cost"] for episode in agent.play(env, 2)]
    planners = {"mine": {"method": "policy", "agent": agent, "decoding": "greedy"}}
    assert -agents.compare(2, planners, env=env).returns("mine") == pytest.approx(costs, rel=1e-5)
    with pytest.raises(InputError, match="your own environment"):
        run(f"benchmark --agent {tmp_path}")


@pytest.mark.parametrize("vector", [False, True])
def test_maskable_ppo_runs(vector):
    env = RoutingVecEnv(LIVE, 2, **SMALL) if vector else gym.make(LIVE, **SMALL)
    model = MaskablePPO("MultiInputPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(128)

    def act(obs):
        return model.predict(obs, action_masks=obs["action_mask"].astype(bool))[0]

    assert not play(LiveEnv(**SMALL), 0, act)["invalid_action"]


def test_steering_moves_towards_cheaper_days_and_is_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(steering, "_cost", lambda env, seed, own: 9 + (own.weights[1, 2] - 3) ** 2)
    *_, last = learn_steering(None, 60)
    assert last.steering.weights[1, 2] == pytest.approx(3, abs=0.2)
    last.steering.save(tmp_path / "s.json")
    assert Steering.load(tmp_path / "s.json").weights == pytest.approx(
        last.steering.weights, abs=1e-3
    )


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: agents.run_live_day(0, "policy", agent="vrptw"), "not trained on LiveVRPTW"),
        (lambda: agents.run_live_day(agent="live"), 'choose "policy"'),
        (lambda: agents.load("vrptw").predict(LiveEnv().reset()[0]), "plans static routes"),
        (lambda: agents.solve(LiveTask.of().sample(1)[0], agent="live"), "no static"),
        (lambda: agents.run_live_day(0, "nearest", agent="live"), "uses no agent"),
        (lambda: agents.compare(1, {"s": {"method": "search"}}, env=LIVE), "see the future"),
    ],
)
def test_mix_ups_are_named(call, expected):
    with pytest.raises(InputError, match=expected):
        call()


@pytest.mark.parametrize("method", ["insertion", "replanning"])
def test_replanners_go_out_again_where_the_orders_do_not_fit(method):
    small = {"num_customers": 16, "num_vehicles": 4, "capacity": 50, "dynamism": 0.25}
    for seed in range(2):
        days = {each: agents.run_live_day(seed, each, **small) for each in (method, "hindsight")}
        assert not days[method]["unserved"] and len(days[method]["routes"]) > 4
        assert days["hindsight"]["cost"] < days[method]["cost"]


def test_a_replanner_passes_over_a_shipment_that_another_vehicle_took():
    env = LiveEnv(num_customers=8, shipments=True, dynamism=0, on_invalid="raise")
    planner, (obs, _) = Replanner(env, 20, lambda obs: Reserves()), env.reset(seed=0)
    origin = planner(obs)
    obs = env.step(next(each for each in (1, 3) if each != origin))[0]  # against the plan
    over = False
    while not over:
        on_board = np.flatnonzero(obs["on_board"]).tolist()
        is_first = env.acting_vehicle == 0
        obs, _, over, _, info = env.step([*on_board, 9][0] if is_first else planner(obs))
    assert not info["invalid_action"]


def test_benchmark_has_the_baselines_and_plays_held_out_days_once(tmp_path):
    folder = tmp_path / "days"
    folder.mkdir()
    for k in range(10):
        rows = f"id,x,y,demand,late,release\ndepot,0,0,0,99,\na,{k + 1},0,1,,\nb,0,5,1,,9\n"
        (folder / f"{k}.csv").write_text(rows)

    trained = run(
        f"train --env {LIVE} --instances {folder} -e capacity=5 --updates 1 --out {tmp_path}/run"
    )
    for shown in (trained, run(f"benchmark --agent {tmp_path}/run")):
        assert "on 1 of your instances that were held out" in shown
        assert all(method in shown for method in BASELINES)
    chosen = run(f"benchmark --env {LIVE} --customers 6 --count 2 --method replanning")
    assert "against replanning" in chosen and "policy" in chosen and "steered" not in chosen


@pytest.mark.parametrize("method", ["insertion", "replanning", "steered"])
def test_replanners_finish_odd_days_legally(method):
    odd = {"num_customers": 4, "dynamism": (0, 1), "shipments": 0.5, "travel_noise": (0, 1)}
    for seed in range(12):
        fleet = {"num_vehicles": 1 + seed % 3, "capacity": (30, 200)[seed % 2]}
        info = agents.run_live_day(seed, method, iterations=10, **odd, **fleet)
        assert not info["invalid_action"] and info["served"] + len(info["unserved"]) == 4

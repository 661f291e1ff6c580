"""Every program in examples/ runs, and does what it says."""

import functools
import re
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from small_runs import FROZEN_AGENT, shrink_training

import agents
from agents.stepwise import nearest_neighbour
from examples import range_limit
from tcvrp_env import Task, evaluate
from tcvrp_env.problem.plan import split_routes

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs an example as a program in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    shrink_training(monkeypatch)

    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def logged_costs(output):
    return [float(cost) for cost in re.findall(r"cost (\d+\.\d+)", output)]


def table_costs(output):
    rows = re.findall(r"^\| (\S.*?) +\| +(\d+\.\d+) \|.*\|$", output, re.MULTILINE)
    return {planner: float(cost) for planner, cost in rows}


def test_random_agent(run, recwarn):
    summary, *routes = run("random_agent.py").splitlines()
    assert f"with {len(re.findall(r'[0-9]+', str(routes)))} customers served" in summary
    assert not recwarn  # a masked action would warn


def test_nearest_neighbour(run):
    costs = table_costs(run("nearest_neighbour.py"))
    assert 0 < costs["PyVRP"] < costs["nearest"]


def test_custom_policy_learns(tmp_path, monkeypatch):
    shrink_training(monkeypatch)
    policy, costs = f"{EXAMPLES / 'custom_policy.py'}:MyPolicy", []
    agents.train(
        tmp_path,
        policy=policy,
        updates=25,
        validations=1,
        on_update=lambda _, row: costs.append(row["cost"]),
    )
    assert costs[-1] < 0.5 * costs[0]
    instances = Task.of("TCVRP-v0", num_customers=30).sample(2)
    assert all(plan.feasible for plan in agents.load(tmp_path, policy).plans(instances))


def test_custom_reward_changes_the_return_and_not_the_cost(run):
    total, cost, routes = map(float, re.findall(r"-?[\d.]+", run("custom_reward.py")))
    assert total == pytest.approx(-cost - 2 * routes, abs=2e-3)


def test_the_range_limit_binds():
    instances, longest = Task.of("VRPTW-v0", **range_limit.OPTIONS).sample(3), {}
    for limit in (range_limit.LIMIT, 99):
        played = agents.load(FROZEN_AGENT).play(
            functools.partial(range_limit.make, limit), instances
        )
        assert all(episode.info["served"] == 50 for episode in played)
        longest[limit] = max(
            evaluate(instance, [route]).distance
            for instance, episode in zip(instances, played, strict=True)
            for route in split_routes(episode.actions)
        )
    assert 2.5 < longest[range_limit.LIMIT] <= range_limit.LIMIT < longest[99]


def test_the_range_limit_is_the_built_in_rule():
    wrapped = range_limit.make()
    built_in = gym.make("VRPTW-v0", max_distance=range_limit.LIMIT, **range_limit.OPTIONS)
    for seed in range(5):
        (obs, _), (theirs, _), done = wrapped.reset(seed=seed), built_in.reset(seed=seed), False
        while not done:
            np.testing.assert_array_equal(obs["action_mask"], theirs["action_mask"])
            action = nearest_neighbour(obs)
            obs, reward, done, _, _ = wrapped.step(action)
            theirs, *results = built_in.step(action)
            assert [reward, done] == pytest.approx(results[:2])


@pytest.mark.filterwarnings("ignore:.*is set to None")  # Minari asks for an author and a link
def test_the_minari_dataset_replays_in_its_environment(run, tmp_path, monkeypatch):
    import minari  # not at the top: `make test-ecosystem` runs this file without it

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    (cost,) = logged_costs(run("minari_dataset.py", "--episodes", 1))
    dataset = minari.load_dataset("tcvrp/vrptw/search-v0")
    (episode,), env = dataset, dataset.recover_environment()
    obs, _ = env.reset(seed=0)
    np.testing.assert_array_equal(episode.observations["coords"][0], obs["coords"])
    *_, info = [env.step(action) for action in episode.actions][-1]
    assert info["cost"] == pytest.approx(cost, abs=1e-3) and episode.terminations[-1]


def test_maskable_ppo(run):
    costs = table_costs(run("maskable_ppo.py", "--updates", 1))
    assert costs.keys() == {"MaskablePPO", "nearest neighbour"}
    assert Path("runs/maskable_ppo.zip").is_file()


def test_ppo_from_scratch_learns(run, recwarn):
    costs = logged_costs(run("ppo_from_scratch.py", "--updates", 10))
    assert costs[-1] < 0.6 * costs[0]
    assert not recwarn


def test_fine_tune_starts_from_the_shipped_model(run):
    start, costs = agents.load("vrptw"), table_costs(run("fine_tune.py", "--updates", 1))
    assert costs.keys() == {"fine-tuned", "before"}
    tuned = agents.load("runs/fine-tuned")
    change = (tuned.policy.embed_nodes.weight - start.policy.embed_nodes.weight).abs().max()
    assert 0 < change < 0.01 and tuned.num_customers == 25


def test_resampled_days_differ_and_come_from_the_orders():
    example = runpy.run_path(str(EXAMPLES / "fine_tune.py"))
    rng, orders = np.random.default_rng(0), example["orders"]
    first, second = example["resampled_day"](rng), example["resampled_day"](rng)
    assert first.ids != second.ids and set(first.ids) < set(orders.ids)
    windows = set(zip(orders.early, orders.late, strict=True))
    assert set(zip(first.early, first.late, strict=True)) <= windows


@pytest.mark.ecosystem
def test_torchrl_learns(run):
    """The example's environment raises on a masked action."""
    costs = logged_costs(run("torchrl_ppo.py", "--updates", 5))
    assert len(costs) == 5 and costs[-1] < 0.8 * costs[0]


@pytest.mark.ecosystem
def test_rllib_learns_on_a_local_worker():
    """The same holds here. Ray changes global state, so it gets a process of its own."""
    command = [sys.executable, EXAMPLES / "rllib_ppo.py", "--updates", "4", "--workers", "1"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    costs = logged_costs(finished.stdout)
    assert len(costs) == 4 and costs[-1] < 0.8 * costs[0]


def test_dispatch_ppo(run):
    output = run("dispatch_ppo.py", "--updates", 1)
    ppo, greedy = (int(cost.replace(",", "")) for cost in re.findall(r"([\d,]+) s of", output))
    assert 0 < ppo < greedy

"""What the first release stored still opens. Never write the files in `v1/` again."""

import csv
import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

import agents
import tcvrp_env

STORED = Path(__file__).parent / "v1"
EPISODES = json.loads((STORED / "episodes.json").read_text())
RUNS = [name for name in EPISODES if name.startswith("trained/")]
MODELS = ["vrptw", "routefinder", "soft"]  # shipped as that release saved them


@pytest.mark.parametrize("name", [*RUNS, *MODELS])
def test_a_model_acts_as_it_did(name):
    agent = agents.load(STORED / name if name in RUNS else name)
    for episode in EPISODES[name]:
        env = gym.make(episode["env"], **episode["options"])
        (obs, info), actions, done = env.reset(seed=episode["seed"]), [], False
        while not done:
            actions.append(agent.predict(obs))
            obs, _, done, _, info = env.step(actions[-1])
        assert actions == episode["actions"]
        best = tcvrp_env.evaluate(env.instance, episode["best"], env.rules)
        costs = [info["cost"], agent.plans([env.instance], env.rules)[0].cost]
        assert costs == pytest.approx([episode["cost"], best.cost])


@pytest.mark.parametrize("name", RUNS)
def test_a_paused_run_resumes(name, tmp_path):
    run = shutil.copytree(STORED / name, tmp_path / "run")

    def metrics():
        return list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))

    before, weights = metrics(), (run / "weights.safetensors").read_bytes()
    agents.train(run, resume=True)
    after = metrics()
    assert [float(row["update"]) for row in after] == [1, 2, 3, 4]
    for old, new in zip(before, after, strict=False):
        assert {column: new[column] for column in old} == old
    assert (run / "weights.safetensors").read_bytes() != weights


@pytest.mark.parametrize("suffix", ["json", "csv", "sol"])
def test_a_plan_reads_back(suffix):
    instance = tcvrp_env.read(STORED / "plans/orders.csv", capacity=10, speed=25)
    routes = tcvrp_env.read_plan(STORED / f"plans/plan.{suffix}", instance)
    assert routes == [[1, 2], [3, 4]]
    stored_cost = json.loads((STORED / "plans/plan.json").read_text())["cost"]
    assert tcvrp_env.evaluate(instance, routes).cost == pytest.approx(stored_cost)


def test_a_map_keeps_all_that_it_said(tmp_path):
    """GeoJSON is read by other programs, which rely on its properties."""
    instance = tcvrp_env.read(STORED / "plans/orders.csv", capacity=10, speed=25)
    tcvrp_env.write_plan(tcvrp_env.evaluate(instance, [[1, 2], [3, 4]]), tmp_path / "plan.geojson")
    old, new = (
        json.loads((folder / "plan.geojson").read_bytes())["features"]
        for folder in (STORED / "plans", tmp_path)
    )
    for before, now in zip(old, new, strict=True):
        assert now["geometry"] == before["geometry"]
        assert now["properties"].keys() >= before["properties"].keys()

"""A run's folder: resuming, checkpoints and loading."""

import json
import os
import signal
import sys
import time

import pytest
import torch
from numba.core import event
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import agents
from agents.training.metrics import read_metrics
from agents.training.run import load_checkpoint
from tcvrp_env import InputError, Task

OWN_POLICY = """
from pathlib import Path
import torch

Path(__file__).with_name("imported").touch()

class Own(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def forward(self, obs):
        return self.weight * obs["distance"]
"""


def same_weights(*folders):
    first, second = (agents.load(folder).policy.state_dict() for folder in folders)
    return all(torch.equal(first[name], second[name]) for name in first)


def pause_at(update):
    return lambda spent, row: row["update"] == update


@pytest.mark.parametrize("algo", ["ppo", "reinforce", "actor-critic"])
def test_two_updates_a_restart_and_two_equal_four(tmp_path, tiny, algo):
    tiny |= {"algo": algo, "baseline_every": 2}
    agents.train(tmp_path / "whole", **tiny)
    agents.train(tmp_path / "halves", **tiny, on_update=pause_at(2))
    assert not same_weights(tmp_path / "whole", tmp_path / "halves")
    agents.train(tmp_path / "halves", resume=True)
    assert same_weights(tmp_path / "whole", tmp_path / "halves")
    costs = [[row["cost"] for row in read_metrics(tmp_path / name)] for name in ("whole", "halves")]
    assert costs[0] == costs[1] and len(set(costs[0])) == 4


def test_validating_more_often_changes_nothing_and_a_seed_does(tmp_path, tiny, run):
    agents.train(tmp_path / "seldom", **tiny, validations=1)
    agents.train(tmp_path / "other", **tiny, seed=1)
    assert same_weights(run, tmp_path / "seldom") and not same_weights(run, tmp_path / "other")


def test_ctrl_c_saves_the_update_under_way(tmp_path, tiny):
    def interrupt(spent, row):
        if row["update"] == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        agents.train(tmp_path, **(tiny | {"updates": 1000}), on_update=interrupt)
    assert load_checkpoint(tmp_path)[1].updates == len(read_metrics(tmp_path)) == 3


def test_a_kill_in_the_middle_of_a_save_leaves_the_previous_checkpoint(
    tmp_path, tiny, run, monkeypatch
):
    def die(descriptor):
        raise SystemExit

    def arm(spent, row):
        if row["update"] == 3:
            monkeypatch.setattr(os, "fsync", die)

    with pytest.raises(SystemExit):
        agents.train(tmp_path / "killed", **tiny, on_update=arm)
    monkeypatch.undo()
    assert load_checkpoint(tmp_path / "killed")[1].updates == 2
    agents.train(tmp_path / "killed", resume=True)
    assert same_weights(run, tmp_path / "killed")
    assert [row["update"] for row in read_metrics(tmp_path / "killed")] == [1, 2, 3, 4]


def test_another_run_is_not_overwritten(run, tiny):
    before = {path: path.read_bytes() for path in run.glob("*.*")}
    with pytest.raises(InputError, match="already holds a run"):
        agents.train(run, **tiny)
    with pytest.raises(InputError, match="seed = 0"):
        agents.train(run, resume=True, seed=5, updates=9)
    assert before == {path: path.read_bytes() for path in run.glob("*.*")}


def test_metrics_reach_csv_tensorboard_and_a_curve(run):
    rows, board = read_metrics(run), EventAccumulator(str(run / "tensorboard")).Reload()
    for name in ("cost", "distance", "served_share", "policy_loss", "explained_variance", "kl"):
        assert [each.value for each in board.Scalars(name)] == pytest.approx(
            [r[name] for r in rows]
        )
    assert (run / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_fine_tuning_starts_from_the_weights_given(tmp_path, run):
    tuned = agents.train(tmp_path / "tuned", init=run, updates=1, batch_size=4, learning_rate=1e-12)
    torch.testing.assert_close(tuned.policy.state_dict(), agents.load(run).policy.state_dict())
    agents.train(tmp_path / "tuned", resume=True, updates=2)
    assert len(read_metrics(tmp_path / "tuned")) == 2


def test_only_code_that_the_caller_names_is_imported(tmp_path, tiny_own):
    (tmp_path / "own.py").write_text(OWN_POLICY)
    name, run = f"{tmp_path / 'own.py'}:Own", tmp_path / "run"
    trained = agents.train(run, **tiny_own, policy=name)
    (tmp_path / "imported").unlink()
    with pytest.raises(InputError, match="your own policy"):
        agents.load(run)
    with pytest.raises(InputError, match="your own policy"):
        agents.train(run, resume=True, updates=6)
    assert not (tmp_path / "imported").exists()
    instances = Task.of("TCVRP-v0", num_customers=12).sample(2)
    assert agents.load(run, policy=name).plans(instances) == trained.plans(instances)


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("agent.json", '{"format_version": 99}', "version 99"),
        ("agent.json", '{"format_version": 1}', "damaged"),
        ("agent.json", "[1", "damaged"),
        ("weights.safetensors", "not tensors", "damaged"),
    ],
)
def test_a_damaged_or_newer_run_is_named(run, file, content, named):
    (run / file).write_text(content)
    with pytest.raises(InputError, match=named):
        agents.load(run)


def test_a_new_budget_replaces_the_old_one_of_either_kind(run):
    spent = load_checkpoint(run)[1].seconds
    agents.train(run, resume=True, seconds=spent + 5, on_update=pause_at(5))
    agents.train(run, resume=True, updates=7, env_options={"num_customers": 8})
    assert len(read_metrics(run)) == 7


def test_a_run_killed_before_its_first_checkpoint_resumes(tmp_path, tiny, run):
    with pytest.raises(SystemExit):
        agents.train(tmp_path / "killed", **tiny, on_update=lambda *_: sys.exit())
    agents.train(tmp_path / "killed", resume=True)
    assert same_weights(run, tmp_path / "killed")


def test_resuming_with_other_code_is_refused(tmp_path, tiny):
    def distance(step):
        return -step.distance

    agents.train(tmp_path, **tiny, reward=distance)
    with pytest.raises(InputError, match="reward = 'distance'"):
        agents.train(tmp_path, resume=True, reward=lambda step: step.distance)


def test_a_folder_is_claimed_before_anything_is_written(tmp_path, tiny):
    refusals = []

    def reward(step):  # it runs during the first update
        if not refusals:
            with pytest.raises(InputError) as refused:
                agents.train(tmp_path, **tiny)
            refusals.append(str(refused.value))
        return -step.cost

    agents.train(tmp_path, **tiny, reward=reward)
    assert refusals == [f"another run is training in {tmp_path}"]


def test_a_run_is_resumed_once_at_a_time(run):
    def resume_again(spent, row):
        with pytest.raises(InputError, match="another run"):
            agents.train(run, resume=True, updates=9)

    agents.train(run, resume=True, updates=6, on_update=resume_again)
    assert len(read_metrics(run)) == 6


@pytest.mark.parametrize(
    ("lost", "advice"), [(["checkpoint"], "--init"), (["checkpoint", "weights"], "another --out")]
)
def test_resuming_without_a_checkpoint_overwrites_nothing(run, lost, advice):
    for name in lost:
        (run / f"{name}.safetensors").unlink()
    before = {path: path.read_bytes() for path in run.glob("*.*")}
    with pytest.raises(InputError, match=advice):
        agents.train(run, resume=True, updates=9)
    assert before == {path: path.read_bytes() for path in run.glob("*.*")}


class Wide(torch.nn.Module):
    def __init__(self, width, gain=1.0):
        super().__init__()
        self.score, self.gain = torch.nn.Linear(1, width), gain

    def forward(self, obs):
        return self.gain * self.score(obs["distance"][..., None]).sum(-1)


def test_policy_options_are_recorded_and_used_again(tmp_path, tiny_own):
    run, options = tmp_path / "run", {"width": 3, "gain": 2.0}
    with pytest.raises(agents.PolicyError, match=r"policy_options.*width"):
        agents.train(run, **tiny_own, policy=Wide)
    agents.train(run, **tiny_own, policy=Wide, policy_options=options)
    with pytest.raises(InputError, match="policy_options"):
        agents.train(run, resume=True, policy=Wide, policy_options={"gain": 3.0})
    later = [
        agents.load(run, Wide),
        agents.train(run, resume=True, policy=Wide, updates=5),
        agents.train(tmp_path / "tuned", **tiny_own, init=run, policy=Wide),
        agents.train(tmp_path / "tuned", resume=True, policy=Wide, updates=5),
    ]
    assert {(each.policy.score.out_features, each.policy.gain) for each in later} == {(3, 2.0)}


def test_a_first_release_run_of_an_own_policy_resumes(tmp_path, tiny_own):
    """It recorded an architecture that it did not use, and trained on all its instances."""
    agents.train(tmp_path, **tiny_own, policy=lambda: Wide(2), held_out=0)
    stored = json.loads((tmp_path / "settings.json").read_text())
    del stored["held_out"], stored["policy_options"]
    (tmp_path / "settings.json").write_text(json.dumps(stored | {"architecture": {"width": 128}}))
    agents.train(tmp_path, resume=True, policy=lambda: Wide(2), updates=5)
    assert json.loads((tmp_path / "settings.json").read_text())["held_out"] == 0


def test_compiling_is_announced_and_outside_the_budget(tmp_path, tiny, capsys, monkeypatch):
    late = [0.0]
    now = time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: now() + late[0])

    def reward(step):
        with event.trigger_event("numba:compile"):
            late[0] += 1000
        return -step.cost

    agents.train(tmp_path, **tiny, seconds=900, reward=reward)
    assert len(read_metrics(tmp_path)) == 4 and read_metrics(tmp_path)[-1]["seconds"] < 900
    assert capsys.readouterr().out.count("Compiling") == 1

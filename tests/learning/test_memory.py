"""An update that would not fit in memory is done in parts, with the same result."""

from dataclasses import replace

import pytest
import torch

import agents
from agents.episodes.builtin import HostEpisodes
from agents.policy.actor import Actor
from agents.policy.attention import AttentionPolicy
from agents.training.backend import CPU
from agents.training.buffer import RolloutBuffer
from agents.training.memory import Memory
from agents.training.metrics import read_metrics
from tcvrp_env import Rules, Task

WRAPPED = {"env": "examples.range_limit:make", "env_options": {"num_customers": 8}}


@pytest.mark.parametrize("memory", [30_000, 300_000])  # for part of an instance, and for a few
@pytest.mark.parametrize(
    "changes",
    [
        {"epochs": 2},
        {"algo": "actor-critic"},
        {"algo": "reinforce"},
        {"algo": "imitation"},
        WRAPPED,
    ],
)
def test_accumulated_gradients_train_alike(tmp_path, tiny, monkeypatch, changes, memory):
    settings, passes = tiny | {"updates": 2, "device": "cpu"} | changes, []
    batches = RolloutBuffer.batches
    monkeypatch.setattr(
        RolloutBuffer, "batches", lambda *given: (passes.append(1) or b for b in batches(*given))
    )
    agents.train(tmp_path / "whole", **settings)
    whole_passes = len(passes)
    monkeypatch.setattr("agents.training.backend.CPU", replace(CPU, memory=memory))
    agents.train(tmp_path / "parts", **settings)
    assert len(passes) > 2 * whole_passes
    for whole, parts in zip(*(read_metrics(tmp_path / n) for n in ("whole", "parts")), strict=True):
        same = {name: value for name, value in whole.items() if "second" not in name}
        assert {name: parts[name] for name in same} == pytest.approx(same, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(("customers", "fits"), [(50, True), (100, True), (300, False)])
def test_the_usual_sizes_are_not_split(customers, fits):
    instances = Task.of("VRPTW-v0", num_customers=customers).sample(1) * 128
    episodes = HostEpisodes(instances, Rules(), copies=8)
    limits = Memory(Actor(AttentionPolicy()), CPU.memory).limits(episodes)
    assert limits.keeps_observations == fits
    assert (limits.batch_shape(8 * customers)[0] >= 32) == fits


def test_the_measure_predicts_what_a_batch_saves():
    actor, saved = Actor(AttentionPolicy()), {}
    episodes = HostEpisodes(Task.of("VRPTW-v0", num_customers=60).sample(3), Rules(), copies=200)
    limits = Memory(actor, CPU.memory).limits(episodes)

    def note(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda _: _):
        actor(*episodes.reset(CPU.device))
    predicted = 3 * (limits.instance_bytes + 200 * limits.decision_bytes)
    assert 1.5 < predicted / sum(each.nbytes() for each in saved.values()) < 3

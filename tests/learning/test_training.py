"""Training improves a policy, and stops in words when it cannot."""

import numpy as np
import pytest
import torch
from torch import nn

import agents
from agents.episodes.builtin import DeviceEpisodes, HostEpisodes
from agents.policy.actor import Actor
from agents.policy.architecture import PRESETS, Architecture
from agents.policy.attention import AttentionPolicy
from agents.policy.rollout import play, sampler
from agents.training.backend import CPU
from agents.training.buffer import RolloutBuffer
from agents.training.memory import Memory
from agents.training.metrics import read_metrics
from agents.training.reinforce import Reinforce
from agents.training.run import load_checkpoint
from agents.training.settings import Settings
from agents.training.start import environments
from tcvrp_env import InputError, Instance, Rules, Task


class Linear(nn.Module):
    def __init__(self, then=lambda logits: logits):
        super().__init__()
        self.score, self.then = nn.Linear(2, 1), then

    def forward(self, obs):
        return self.then(self.score(torch.stack([obs["distance"], obs["demand"]], -1))[..., 0])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"algo": "imitation", "learning_rate": 0.01},
        {"algo": "reinforce", "batch_size": 64, "episodes": 1, "baseline_every": 10},
        {"algo": "actor-critic", "batch_size": 64, "episodes": 1},
        {"architecture": {"preset": "paper", "width": 32, "layers": 1}},
    ],
)
def test_a_short_run_improves(tmp_path, tiny, changes):
    settings = tiny | {
        "updates": 30,
        "batch_size": 32,
        "validation_instances": 64,
        "validations": 1,
    }
    agents.train(tmp_path, **(settings | changes))
    first, *_, last = read_metrics(tmp_path)
    assert last["validation_cost"] < 0.9 * first["validation_cost"]


@pytest.mark.parametrize("driver", [HostEpisodes, DeviceEpisodes])
@pytest.mark.parametrize(
    "architecture",
    [Architecture(fill_bins=10, glimpse_heads=2), PRESETS["medium"], PRESETS["paper"]],
)
def test_the_ratio_starts_at_one_and_no_filler_step_is_learnt_from(architecture, driver):
    torch.manual_seed(0)
    actor = Actor(AttentionPolicy(architecture))
    for parameter in actor.parameters():  # so that every feature has a say
        parameter.data += 0.03 * torch.randn_like(parameter)
    instances = Task.of("TCVRP-v0", num_customers=30).sample(4)
    episodes, choose = driver(instances, Rules.of("tcvrp"), 3), sampler(lambda _: torch.rand(4, 3))
    buffer = RolloutBuffer(
        episodes,
        lambda some, rows, keep: play(actor, some, choose, record=True, keep_observations=keep),
        Memory(actor, CPU.memory).limits(episodes),
        minibatches=2,
    )
    assert sum(each.valid.sum() for each in buffer.minibatches) == buffer.is_decision.sum()
    for (batch,) in map(buffer.batches, buffer.minibatches):
        again = batch.taken(actor(batch.fixed, batch.changing)[0])
        torch.testing.assert_close(again, batch.old_log_probs, atol=2e-4, rtol=0)
        assert torch.equal(batch.changing["action_mask"].sum(-1) > 1, batch.weights > 0)


def test_one_legal_action_among_a_thousand_gives_finite_gradients():
    coords = np.random.default_rng(0).random((1001, 2))
    instance = Instance(coords, np.r_[0, 1, np.full(999, 9)], capacity=5)
    actor = Actor(AttentionPolicy())
    log_probs, _ = actor(*HostEpisodes([instance], Rules()).reset(CPU.device))
    assert log_probs[0, 0, 1] == 0
    (log_probs.exp() * log_probs).sum().backward()
    gradients = [each.grad for each in actor.parameters() if each.grad is not None]
    assert gradients and all(each.isfinite().all() for each in gradients)


def test_the_baseline_is_replaced_only_by_a_better_policy(tiny):
    settings = Settings.of(tiny | {"algo": "reinforce", "baseline_every": 1, "learning_rate": 1e-9})
    policy = Linear()
    policy.score.weight.data = torch.tensor([[0.0, -50]])  # goes home at once
    learner = Reinforce(policy, environments(settings), settings, CPU)
    for weights in ([0.0, 50], [0.0, -50]):
        policy.score.weight.data = torch.tensor([weights])
        learner.update(0, 0)
        assert learner.baseline.policy.score.weight[0, 1].item() == pytest.approx(50)


@pytest.mark.parametrize(
    ("then", "named"),
    [
        (lambda logits: logits[:, 1:], r"shape \(2, 8\), not \(2, 9\)"),
        (lambda logits: logits * torch.nan, "NaN"),
        (lambda logits: (logits, logits), "tuple"),
        (torch.Tensor.detach, "do not depend"),
        (nn.Dropout(0.1), "dropout"),
        (nn.BatchNorm1d(9), "batch normalisation"),
    ],
)
def test_a_policy_that_breaks_the_contract_is_told_how(tmp_path, tiny_own, then, named):
    with pytest.raises(agents.PolicyError, match=named):
        agents.train(tmp_path / "run", **tiny_own, policy=lambda: Linear(then))
    assert not (tmp_path / "run").exists()


def test_a_policy_may_mask_by_itself(tmp_path, tiny_own):
    class Masking(Linear):
        def forward(self, obs):
            return super().forward(obs).masked_fill(obs["action_mask"] == 0, -torch.inf)

    agents.train(tmp_path, **tiny_own, policy=Masking)
    assert all(np.isfinite(row["entropy"]) for row in read_metrics(tmp_path))


def test_a_nan_reward_stops_the_run_and_leaves_the_last_good_checkpoint(tmp_path, tiny):
    seen = []

    def reward(step):
        return -step.cost if len(seen) < 2 else step.cost * np.nan

    with pytest.raises(InputError, match="NaN"):
        agents.train(tmp_path, **tiny, reward=reward, on_update=lambda *row: seen.append(row))
    state, position = load_checkpoint(tmp_path)
    assert position.updates == 2 and all(each.isfinite().all() for each in state.values())


def test_own_reward_and_instances_drive_training_and_the_cost_stays_evaluates(tmp_path, tiny):
    instances = [
        *Task.of("VRPTW-v0", num_customers=5).sample(2),
        Instance([[0, 0], [1, 1]], capacity=1),
    ]
    own = {"env": "VRPTW-v0", "env_options": {"instances": instances}, "updates": 6}
    agents.train(tmp_path, **(tiny | own), reward=lambda step: step.served)
    rows = read_metrics(tmp_path)
    assert {row["reward"] for row in rows} == {1, 5}
    assert all(row["cost"] == pytest.approx(8**0.5) for row in rows if row["reward"] == 1)


def test_mixed_sizes_take_turns(tmp_path, tiny):
    agents.train(tmp_path, **(tiny | {"sizes": [5, 200], "env_options": {}}))
    assert [row["served_share"] > 0.4 for row in read_metrics(tmp_path)] == [True, False] * 2


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"learnig_rate": 1}, "learnig_rate.*learning_rate"),
        ({"seconds": -1}, "seconds = -1"),
        ({"episodes": 1}, "episodes = 1"),
        ({"algo": "imitation", "reward": lambda step: step.served}, "ignore your reward"),
        ({"architecture": {"width": 50}}, "width 50"),
        ({"architecture": "huge"}, "huge"),
        ({"env": "TCVRP-v1"}, "TCVRP-v1"),
        ({"device": "tpu"}, "tpu"),
        ({"reward": "absent.py:reward"}, "absent.py"),
        ({"policy": Linear}, "architecture shapes the attention policy, not your own"),
        ({"policy_options": {"width": 64}}, "policy_options are for your own"),
        ({"batch_size": 10**7}, "batch_size = 10000000"),
        ({"episodes": 10**7}, "episodes = 10000000"),
        ({"validation_instances": 10**7}, "validation_instances = 10000000"),
        ({"architecture": {"width": 10**7}}, "architecture.width = 10000000"),
        ({"env": "VRPTW-v0", "env_options": {"num_customers": 3001}}, "up to 3,000 customers"),
        ({"algo": "builtins:dict"}, "no subclass"),
    ],
)
def test_bad_settings_are_named_in_one_line(tmp_path, tiny, changes, named):
    with pytest.raises(InputError, match=named) as raised:
        agents.train(tmp_path / "run", **(tiny | changes))
    assert "\n" not in str(raised.value) and not (tmp_path / "run").exists()

"""Training improves a policy, and stops in words when it cannot."""

import numpy as np
import pytest
import torch
from torch import nn

import agents
from agents.policy.actor import Actor
from agents.policy.architecture import PRESETS, Architecture
from agents.policy.attention import AttentionPolicy
from agents.policy.rollout import HostEpisodes, fixed_tensors, play, sampler
from agents.training import advantages
from agents.training.distributed import Team
from agents.training.experience import Experience
from agents.training.learner import Learner
from agents.training.metrics import read_metrics
from agents.training.run import load_checkpoint
from agents.training.settings import Settings
from tcvrp_env import InputError, Instance, Rules, Task
from tcvrp_env.step.observation import changing_entries
from tcvrp_env.step.tables import Tables
from tcvrp_env.step.tensors import TensorEpisodes

CPU = torch.device("cpu")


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


@pytest.mark.parametrize("driver", [HostEpisodes, TensorEpisodes.of])
@pytest.mark.parametrize(
    "architecture",
    [Architecture(fill_bins=10, glimpse_heads=2), PRESETS["medium"], PRESETS["paper"]],
)
def test_the_ratio_starts_at_one_and_no_filler_step_is_learnt_from(architecture, driver):
    torch.manual_seed(0)
    actor = Actor(AttentionPolicy(architecture))
    for parameter in actor.parameters():  # so that every feature has a say
        parameter.data += 0.03 * torch.randn_like(parameter)
    tables = Tables.of(Task.of("TCVRP-v0", num_customers=30).sample(4), Rules.of("tcvrp"))
    fixed = fixed_tensors(tables, False, CPU)
    rollout = play(
        actor, fixed, driver(tables, 3, CPU), sampler(lambda step: torch.rand(4, 3)), record=True
    )
    experience = Experience(fixed, rollout, torch.ones(4))
    parts = experience.minibatches(2)
    assert sum(part.real.sum() for part in parts) == experience.is_decision.sum()
    for part in parts:
        again = actor(part.fixed, part.changing)[0].gather(-1, part.actions[..., None])[..., 0]
        torch.testing.assert_close(again, part.log_probs, atol=2e-4, rtol=0)
        assert torch.equal(part.changing["action_mask"].sum(-1) > 1, part.real)


def test_one_legal_action_among_a_thousand_gives_finite_gradients():
    coords = np.random.default_rng(0).random((1001, 2))
    instance = Instance(coords, np.r_[0, 1, np.full(999, 9)], capacity=5)
    tables, actor = Tables.of([instance], Rules()), Actor(AttentionPolicy())
    changing = changing_entries(*(block[None] for block in HostEpisodes(tables, 1, CPU).start()))
    log_probs, _ = actor(fixed_tensors(tables, False, CPU), changing)
    assert log_probs[0, 0, 1] == 0
    (log_probs.exp() * log_probs).sum().backward()
    gradients = [each.grad for each in actor.parameters() if each.grad is not None]
    assert gradients and all(each.isfinite().all() for each in gradients)


def test_generalised_advantages_by_hand():
    rewards, values = torch.tensor([1.0, 2, 3]), torch.tensor([5.0, 99, 2])
    found = advantages.generalised(rewards, values, torch.tensor([True, False, True]), decay=0.5)
    assert found.tolist() == [(1 + 2 + 2 - 5) + 0.5 * (3 - 2), 0, 3 - 2]


def test_the_baseline_is_replaced_only_by_a_better_policy(tiny):
    settings = Settings.of(tiny | {"algo": "reinforce", "baseline_every": 1, "learning_rate": 1e-9})
    policy = Linear()
    policy.score.weight.data = torch.tensor([[0.0, -50]])  # goes home at once
    learner = Learner(policy, settings.tasks(), settings, Team(CPU))
    for weights in ([0.0, 50], [0.0, -50]):
        policy.score.weight.data = torch.tensor([weights])
        learner.update(0, 0)
        assert learner.baseline.policy.score.weight[0, 1].item() == pytest.approx(50)


@pytest.mark.parametrize(
    ("then", "named"),
    [
        (lambda logits: logits[:, 1:], r"shape \(32, 8\), not \(32, 9\)"),
        (lambda logits: logits * torch.nan, "NaN"),
        (lambda logits: (logits, logits), "tuple"),
        (torch.Tensor.detach, "do not depend"),
        (nn.Dropout(0.1), "dropout"),
        (nn.BatchNorm1d(9), "batch normalisation"),
    ],
)
def test_a_policy_that_breaks_the_contract_is_told_how(tmp_path, tiny, then, named):
    with pytest.raises(agents.PolicyError, match=named):
        agents.train(tmp_path / "run", **tiny, policy=lambda: Linear(then))
    assert not (tmp_path / "run").exists()


def test_a_policy_may_mask_by_itself(tmp_path, tiny):
    class Masking(Linear):
        def forward(self, obs):
            return super().forward(obs).masked_fill(obs["action_mask"] == 0, -torch.inf)

    agents.train(tmp_path, **tiny, policy=Masking)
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
        ({"algo": "imitation", "reward": "rewards.py:mine"}, "ignore your reward"),
        ({"architecture": {"width": 50}}, "width 50"),
        ({"architecture": "huge"}, "huge"),
        ({"env": "TCVRP-v1"}, "TCVRP-v1"),
        ({"device": "tpu"}, "tpu"),
        ({"policy": "absent.py:Policy"}, "absent.py"),
    ],
)
def test_bad_settings_are_named_in_one_line(tmp_path, tiny, changes, named):
    with pytest.raises(InputError, match=named) as raised:
        agents.train(tmp_path / "run", **(tiny | changes))
    assert "\n" not in str(raised.value) and not (tmp_path / "run").exists()

"""The attention policy reads entries of the observation that it has no features for."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from agents.policy.architecture import PRESETS
from agents.policy.attention import AttentionPolicy
from tcvrp_env import InputError

SHAPES = {"prize": (7,), "limits": (2,), "slack": (7,), "pair.of": (7, 2), "charge": ()}
FIXED = ("prize", "limits")


@pytest.fixture
def obs():
    env = gym.make("VRPTW-v0", num_customers=6)
    extra = {key: np.random.default_rng(0).random(shape) for key, shape in SHAPES.items()}
    return {key: torch.tensor(each) for key, each in (env.reset(seed=0)[0] | extra).items()}


def widened(preset):
    space = gym.make("VRPTW-v0", num_customers=6).observation_space
    extra = {key: gym.spaces.Box(0, 1, shape) for key, shape in SHAPES.items()}
    return AttentionPolicy(PRESETS[preset].reading(gym.spaces.Dict({**space, **extra}), FIXED))


def logits(policy, obs):
    encoding = policy.encode({key: each[None] for key, each in obs.items()})
    return policy({key: each[None, None] for key, each in obs.items()}, encoding)[0, 0, 1:]


@pytest.mark.parametrize("preset", ["small", "paper"])
def test_new_entries_change_nothing_until_they_are_learnt(obs, preset):
    torch.manual_seed(0)
    narrow, wide = AttentionPolicy(PRESETS[preset]), widened(preset)
    wide.load_state_dict(narrow.state_dict(), strict=False)
    assert torch.equal(logits(wide, obs), logits(narrow, obs))

    for weights in wide.extras.parameters():
        weights.data.normal_(std=0.05)
    learnt = logits(wide, obs)
    for key in SHAPES:
        assert not torch.allclose(logits(wide, obs | {key: obs[key] + 1}), learnt), key
    with torch.no_grad():  # the compiled decoder
        torch.testing.assert_close(logits(wide, obs), learnt, atol=1e-4, rtol=0)


def test_a_missing_entry_is_named(obs):
    del obs["slack"]
    with pytest.raises(InputError, match="'slack'"):
        logits(widened("small"), obs)

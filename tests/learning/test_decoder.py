"""The decoder's compiled loops and its tensors agree."""

import numpy as np
import torch
from random_cases import random_instance, random_rules

from agents.episodes.builtin import HostEpisodes
from agents.policy.actor import Actor
from agents.policy.architecture import Architecture
from agents.policy.attention import AttentionPolicy
from agents.policy.rollout import play, sampler


def test_playing_and_learning_see_the_same_probabilities():
    torch.manual_seed(0)
    actor = Actor(AttentionPolicy(Architecture(fill_bins=10, rich_pairs=True, layers=1)))
    for parameter in actor.parameters():  # so that every feature has a say
        parameter.data += 0.03 * torch.randn_like(parameter)
    choose = sampler(lambda step: torch.rand(1, 3))
    for seed in range(60):
        rng = np.random.default_rng(seed)
        episodes = HostEpisodes([random_instance(rng)], random_rules(rng), copies=3)
        played = play(actor, episodes, choose, record=True, keep_observations=True)
        steps = played.observations
        changing = {key: torch.cat([obs[key] for obs in steps], 1) for key in steps[0]}
        log_probs, _ = actor({key: each.clone() for key, each in played.fixed.items()}, changing)
        again = log_probs.gather(-1, torch.cat(played.actions, 1)[..., None])[..., 0]
        assert again.requires_grad
        torch.testing.assert_close(again, torch.cat(played.log_probs, 1), atol=1e-3, rtol=0)

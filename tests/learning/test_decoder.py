"""The decoder's compiled loops and its tensors agree."""

import numpy as np
import torch
from random_cases import random_instance, random_rules

from agents.policy.actor import Actor
from agents.policy.architecture import Architecture
from agents.policy.attention import AttentionPolicy
from agents.policy.rollout import HostEpisodes, fixed_tensors, play, sampler
from tcvrp_env.step.observation import changing_entries
from tcvrp_env.step.tables import Tables

CPU = torch.device("cpu")


def test_playing_and_learning_see_the_same_probabilities():
    torch.manual_seed(0)
    actor = Actor(AttentionPolicy(Architecture(fill_bins=10, rich_pairs=True, layers=1)))
    for parameter in actor.parameters():  # so that every feature has a say
        parameter.data += 0.03 * torch.randn_like(parameter)
    choose = sampler(lambda step: torch.rand(1, 3))
    for seed in range(60):
        rng = np.random.default_rng(seed)
        tables = Tables.of([random_instance(rng)], random_rules(rng))
        fixed = fixed_tensors(tables, False, CPU)
        played = play(actor, fixed, HostEpisodes(tables, 3, CPU), choose, record=True)
        blocks = (torch.cat(block, 1) for block in zip(*played.views, strict=True))
        log_probs, _ = actor(fixed, changing_entries(*blocks))
        again = log_probs.gather(-1, torch.cat(played.actions, 1)[..., None])[..., 0]
        assert again.requires_grad
        torch.testing.assert_close(again, torch.cat(played.log_probs, 1), atol=1e-3, rtol=0)

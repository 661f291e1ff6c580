"""A policy of your own: a module from a batch of observations to a logit for each node.

tcvrp train --policy examples/custom_policy.py:MyPolicy --set policy_options.width=64
"""

import torch
from torch import nn


class MyPolicy(nn.Module):
    """Scores every node with one small network, so it runs at any size. The trainer masks."""

    def __init__(self, width=32):
        super().__init__()
        self.score = nn.Sequential(nn.Linear(7, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, obs):
        room = obs["vehicle"][:, :1]  # the share of capacity left, (batch, 1)
        is_depot = torch.zeros_like(obs["demand"])
        is_depot[:, 0] = 1
        features = [  # (batch, nodes) each
            is_depot,
            (obs["distance"] + 0.02).log(),
            (room - obs["demand"]).abs().add(0.02).log(),
            obs["home_distance"],
            obs["demand"],
            obs["urgency"],
            obs["late"],
        ]
        return 5 * self.score(torch.stack(features, dim=-1)).squeeze(-1)

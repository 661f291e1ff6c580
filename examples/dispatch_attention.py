"""A policy of your own for Dispatch-v0, in which each open order attends to the others.

tcvrp train --env Dispatch-v0 --policy examples/dispatch_attention.py:AttentionPrices
"""

import torch
from torch import nn


class AttentionPrices(nn.Module):
    """Each head prefers nearby orders, by a weight of its own."""

    def __init__(self, observation_space, width=32, heads=4):
        super().__init__()
        inputs = observation_space["orders"].shape[-1] + observation_space["day"].shape[-1]
        self.embed = nn.Sequential(nn.Linear(inputs, width), nn.SiLU())
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.nearness = nn.Parameter(torch.linspace(0, 16, heads))
        self.mix = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU())
        self.head = nn.Linear(inputs + width, 1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, obs):
        orders = obs["orders"]  # (batch, orders, features)
        inputs = torch.cat([orders, obs["day"][:, None].expand(-1, orders.shape[1], -1)], -1)
        distances = torch.cdist(obs["positions"], obs["positions"])[:, None]
        padding = -1e4 * (1.0 - obs["open"][:, None, None])
        bias = padding - self.nearness[:, None, None] * distances  # (batch, heads, orders, orders)
        own = self.embed(inputs)
        others, _ = self.attention(own, own, own, attn_mask=bias.flatten(0, 1), need_weights=False)
        hidden = self.mix(torch.cat([own, others], -1))
        return self.head(torch.cat([inputs, hidden], -1)).squeeze(-1)  # log prices

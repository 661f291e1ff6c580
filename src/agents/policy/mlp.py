"""The default policy for an environment that lacks the attention policy's entries."""

import math

import torch
from gymnasium import spaces
from torch import Tensor, nn

from agents.episodes.protocol import Tensors
from agents.policy.architecture import Entry
from agents.policy.extras import VIEWS, entry_features


class MlpPolicy(nn.Module):
    """Scores each action from its own values, their mean over the legal actions, and the rest."""

    def __init__(self, observation_space: spaces.Dict, width: int = 64) -> None:
        super().__init__()
        mask = observation_space["action_mask"].shape or ()
        self.entries = [Entry.of(name, space, mask) for name, space in observation_space.items()]
        features = VIEWS * sum(entry.width for entry in self.entries)
        self.actions = nn.Parameter(torch.zeros(math.prod(mask), width))
        self.embed = nn.Linear(features, width)
        self.context = nn.Linear(width, width)
        self.score = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        self.value = nn.Linear(width, 1)

    def forward(self, obs: Tensors) -> Tensor:
        return self._heads(obs, 1)[0]

    def logits_and_value(self, obs: Tensors, encoding: None) -> tuple[Tensor, Tensor]:
        return self._heads(obs, 2)

    def _heads(self, obs: Tensors, batch_axes: int) -> tuple[Tensor, Tensor]:
        mask = obs["action_mask"].float()
        features = [entry_features(entry, obs, batch_axes) for entry in self.entries]
        joined = torch.cat([each.expand(*mask.shape, -1) for each in features], -1)
        actions = (self.embed(joined) + self.actions).relu()
        context = self.context((mask / mask.sum(-1, keepdim=True))[..., None, :] @ actions)
        return self.score(actions + context)[..., 0], self.value(context.relu())[..., 0, 0]

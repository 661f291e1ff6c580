"""The default policy for `LiveVRPTW-v0`."""

import torch
from gymnasium import spaces
from torch import Tensor, nn

from agents.episodes.protocol import Tensors
from agents.policy import live_features
from agents.policy.architecture import Entry
from agents.policy.extras import VIEWS, entry_features
from agents.policy.live_features import OF_CANDIDATE, OF_VEHICLE
from tcvrp_env import InputError
from tcvrp_env.live.observation import observation_space

LIVE_ONLY = "this policy plays LiveVRPTW-v0, and plans no static routes"
_OURS = tuple(observation_space(1, 1))


class LivePolicy(nn.Module):
    """Scores each legal customer from its features, in the context of them all and of the vehicle.

    Nothing is fixed in an episode, so nothing can be encoded once. It runs on any number of orders
    and vehicles, and also reads the entries that a wrapper adds.
    """

    def __init__(self, observation_space: spaces.Dict, width: int = 48) -> None:
        super().__init__()
        mask, added = observation_space["action_mask"].shape or (), observation_space.keys() - _OURS
        self.entries = [Entry.of(name, observation_space[name], mask) for name in sorted(added)]
        extra = VIEWS * sum(entry.width for entry in self.entries)
        self.embed_vehicle = nn.Linear(OF_VEHICLE + extra, width)
        self.embed = nn.Linear(OF_CANDIDATE + extra, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.context = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.heads = nn.Linear(width, width + 3)  # the query, then home, waiting and the value
        self.direct = nn.Parameter(torch.zeros(OF_CANDIDATE + extra))
        # The untrained policy likes orders that are near and can begin soon.
        self.heads.weight.data *= 0.1
        self.heads.bias.data[width : width + 2] = torch.tensor([-1.0, 1.0])
        self.direct.data[1:3] = torch.tensor([-0.5, -0.25])

    def forward(self, obs: Tensors) -> Tensor:
        return self._heads(obs)[0]

    def logits_and_value(self, obs: Tensors, encoding: None) -> tuple[Tensor, Tensor]:
        states = obs["action_mask"].shape[:2]
        logits, values = self._heads({key: each.flatten(0, 1) for key, each in obs.items()})
        return logits.unflatten(0, states), values.unflatten(0, states)

    def _heads(self, obs: Tensors) -> tuple[Tensor, Tensor]:
        states, actions = obs["action_mask"].shape
        vehicles, candidates, places = self._features(obs)
        owners, own = places // actions, self.embed_vehicle(vehicles)
        hidden = self.mix((self.embed(candidates) + own.index_select(0, owners)).relu()).relu()
        counts = owners.bincount(minlength=states)[:, None]
        pooled = hidden.new_zeros(own.shape).index_add(0, owners, hidden) / (counts + 1) ** 0.5
        heads = self.heads(self.context(torch.cat([own.relu(), pooled], 1))).float()
        query, (home, wait, value) = heads[:, :-3], heads[:, -3:].unbind(1)

        scores = (hidden * query.index_select(0, owners)).sum(1) + candidates @ (4 * self.direct)
        logits = scores.new_zeros(states * actions).index_put((places,), scores).view(states, -1)
        return torch.cat([3 * home[:, None], logits[:, 1:-1], 3 * wait[:, None]], 1), value

    def _features(self, obs: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        if obs.keys() < set(_OURS) or "open" not in obs:
            raise InputError(LIVE_ONLY)
        arrays = live_features.features({key: obs[key].cpu().numpy() for key in _OURS})
        vehicles, candidates, places = (torch.from_numpy(a).to(self.direct.device) for a in arrays)
        for entry in self.entries:
            rows = entry_features(entry, obs, 1).expand(*obs["action_mask"].shape, -1)
            vehicles = torch.cat([vehicles, rows[:, -1]], 1)
            candidates = torch.cat([candidates, rows.flatten(0, 1)[places]], 1)
        return vehicles, candidates, places

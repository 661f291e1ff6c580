"""How the attention policy reads entries of the observation that it has no features for."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from agents.policy.architecture import Entry
from tcvrp_env import InputError
from tcvrp_env.step.observation import Observation

VIEWS = 2  # features of each value


class ExtraEntries(nn.Module):
    """Fixed entries join the nodes' embeddings. Changing ones join the query and the scores.

    All weights start at zero, so a trained network that is given more entries acts as before.
    """

    def __init__(self, entries: Sequence[Entry], width: int) -> None:
        super().__init__()
        self.entries = tuple(entries)
        self.to_nodes, self.to_query, self.to_scores = (nn.ParameterDict() for _ in range(3))
        # By position, since a parameter cannot have every name that an entry can.
        for index, entry in enumerate(entries):
            key, features = str(index), VIEWS * entry.width
            if entry.fixed:
                self.to_nodes[key] = torch.zeros(features, width)
            elif entry.per_node:
                self.to_query[key] = torch.zeros(2 * features, width)
                self.to_scores[key] = torch.zeros(width + 1, features)
            else:
                self.to_query[key] = torch.zeros(features, width)

    def add_to_nodes(self, nodes: Tensor, obs: Observation) -> Tensor:
        """`nodes` is (instances, nodes, width)."""
        for index, entry in enumerate(self.entries):
            if entry.fixed:
                nodes = nodes + entry_features(entry, obs, 1) @ self.to_nodes[str(index)]
        return nodes

    def add_to_query(self, query: Tensor, obs: Observation) -> Tensor:
        """`query` is (instances, states, width). Of the nodes, it takes this one and the mean."""
        for index, entry in enumerate(self.entries):
            if not entry.fixed:
                features = entry_features(entry, obs, 2)
                if entry.per_node:
                    flags = torch.stack([obs["here"], obs["unserved"]], 2).float()
                    features = (flags / flags.sum(-1, keepdim=True).clamp(min=1)) @ features
                query = query + features.flatten(2) @ self.to_query[str(index)]
        return query

    def add_to_scores(self, scores: Tensor, query: Tensor, obs: Observation) -> Tensor:
        """`scores` is (instances, states, nodes). The query chooses each feature's weight."""
        for index, entry in enumerate(self.entries):
            if entry.per_node and not entry.fixed:
                matrix = self.to_scores[str(index)]
                weights = query @ matrix[1:] + matrix[0]
                scores = scores + (entry_features(entry, obs, 2) @ weights[..., None])[..., 0]
        return scores


def entry_features(entry: Entry, obs: Observation, batch_axes: int) -> Tensor:
    """(*batch, nodes or 1, features). Logarithms tame any unit; the second is finer near 0."""
    if entry.name not in obs:
        raise InputError(
            f"the policy reads the entry {entry.name!r}, which this observation lacks: "
            "play it in the environment that it was trained on"
        )
    values = obs[entry.name].float()
    values = values.reshape(*values.shape[:batch_axes], -1, entry.width)
    sign, size = values.sign(), values.abs()
    return torch.cat([sign * size.log1p(), sign * (20 * size).log1p() / 3], -1)

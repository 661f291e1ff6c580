"""The attention policy: encode an instance once, then point at the next node from each state."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from agents.policy import features
from agents.policy.architecture import Architecture
from agents.policy.features import Units
from agents.policy.layers import (
    EncoderLayer,
    PairBias,
    attend,
    feed_forward,
    join_heads,
    split_heads,
)
from agents.policy.tally import UnservedTally
from tcvrp_env.step.observation import Observation

LOGIT_LIMIT = 10.0
_HIDDEN = -1e4  # an attention score that leaves a node out, and is finite in any precision


class Encoding(NamedTuple):
    """All that the decoder needs of an instance; the first axis of each is the instance."""

    units: Units
    as_current: Tensor  # (nodes, width): a node's part in the query while the vehicle is there
    as_remaining: Tensor  # (nodes, width): its part while it is unserved
    keys: Tensor  # (width, nodes), of the pointer
    glimpse: tuple[Tensor, ...]  # keys and values, (heads, nodes, width / heads)
    affinities: list[UnservedTally]  # over how much each node cares for the others, in shares of 1
    last_stops: UnservedTally | None  # over `features.last_stops`


class AttentionPolicy(nn.Module):
    """Kool et al.'s attention model with urgency in its pointer, for any number of customers.

    Unless it is `plain`, attention is biased by how well two nodes follow each other, and each
    candidate's score adds its own features, with weights that the state chooses.
    """

    def __init__(self, architecture: Architecture | None = None) -> None:
        super().__init__()
        self.architecture = shape = architecture or Architecture()
        width = shape.width
        self.embed_nodes = nn.Linear(features.NODE_FEATURES, width)
        self.layers = nn.ModuleList(
            EncoderLayer(width, shape.heads, shape.expansion, pair_bias=not shape.plain)
            for _ in range(shape.layers)
        )
        self.node_norm = nn.LayerNorm(width)
        self.node_roles = nn.Linear(width, (5 if shape.glimpse_heads else 3) * width, bias=False)
        self.embed_vehicle = nn.Linear(features.VEHICLE_FEATURES, width)
        self.value_head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        if shape.glimpse_heads:
            self.merge_glimpse = nn.Linear(width, width)
        if shape.lookahead:
            self.pair_affinity = PairBias(shape.lookahead)
            self.node_affinity = nn.Linear(width, shape.lookahead * 16, bias=False)
        if shape.plain:
            self.urgency_exponent = nn.Parameter(torch.zeros(()))
        else:
            self.feed_forward = feed_forward(width, shape.expansion)
            optional = shape.urgency + shape.lookahead + bool(shape.fill_bins)
            self.weigh_features = nn.Linear(width, features.CANDIDATE_FEATURES + optional)
            nn.init.zeros_(self.weigh_features.weight)
            nn.init.zeros_(self.weigh_features.bias)
            # The untrained policy prefers near customers, and any customer to going home.
            self.weigh_features.bias.data[:3] = torch.tensor([-0.25, -0.25, -0.5])

    def encode(self, obs: Observation) -> Encoding:
        """From the observation's fixed entries, (instances, ...)."""
        shape, units = self.architecture, Units.of(obs)
        nodes = self.embed_nodes(features.node_features(obs, units))
        pairs = None if shape.plain and not shape.lookahead else features.pair_features(obs, units)
        for layer in self.layers:
            nodes = layer(nodes, pairs)
        nodes = self.node_norm(nodes)
        as_current, as_remaining, keys, *glimpse = self.node_roles(nodes).split(shape.width, -1)

        affinities, last_stops = [], None
        if shape.lookahead:
            own, other = split_heads(self.node_affinity(nodes), 2 * shape.lookahead).chunk(2, 1)
            itself = torch.eye(nodes.shape[1], device=nodes.device) * _HIDDEN
            scores = self.pair_affinity(pairs) + own @ (other.mT / 2) + itself
            affinities = [UnservedTally(shares.mT) for shares in scores.softmax(-1).unbind(1)]
        if shape.fill_bins and pairs is not None:
            last_stops = UnservedTally(features.last_stops(obs, units, pairs, shape.fill_bins))
        return Encoding(
            units,
            as_current.contiguous(),
            as_remaining.contiguous(),
            keys.mT.contiguous() * (shape.width**-0.5 * (2 if shape.plain else 0.4)),
            tuple(split_heads(part, shape.glimpse_heads).contiguous() for part in glimpse),
            affinities,
            last_stops,
        )

    def forward(self, obs: Observation, encoding: Encoding) -> Tensor:
        """Logits (instances, states, nodes), from entries that are (instances, states, ...)."""
        unserved = obs["unserved"].float()
        return self._point(obs, encoding, unserved, self._query(obs, encoding, unserved))

    def logits_and_value(self, obs: Observation, encoding: Encoding) -> tuple[Tensor, Tensor]:
        """For actor-critic training: the logits, and each state's value (instances, states)."""
        unserved = obs["unserved"].float()
        query = self._query(obs, encoding, unserved)
        return self._point(obs, encoding, unserved, query), self.value_head(query)[..., 0]

    def _query(self, obs: Observation, encoding: Encoding, unserved: Tensor) -> Tensor:
        shape = self.architecture
        remaining = unserved.sum(-1, keepdim=True)
        share = remaining / (unserved.shape[-1] - 1)
        query: Tensor = self.embed_vehicle(features.vehicle_features(obs, encoding.units, share))
        query = query.baddbmm(obs["here"].float(), encoding.as_current)
        if shape.plain:
            query = query + encoding.as_remaining.mean(1, keepdim=True)
        else:
            query = query.baddbmm(unserved / remaining.clamp(min=1), encoding.as_remaining)

        if shape.glimpse_heads:
            visible = obs["action_mask"].float() if shape.plain else unserved
            bias = (1 - visible[:, None]).mul_(_HIDDEN)
            keys, values = encoding.glimpse
            seen = attend(split_heads(query, shape.glimpse_heads), keys, values, bias)
            glimpse = self.merge_glimpse(join_heads(seen))
            query = glimpse if shape.plain else query + glimpse
        return query if shape.plain else query + self.feed_forward(query)

    def _point(
        self, obs: Observation, encoding: Encoding, unserved: Tensor, query: Tensor
    ) -> Tensor:
        shape, scores = self.architecture, query.bmm(encoding.keys).float()
        if shape.plain:
            logits = _limited(scores)
            # Adding this multiplies each attention weight by (1 + urgency) ** exponent.
            return logits + shape.urgency * self.urgency_exponent * obs["urgency"].log1p()

        candidates = features.candidate_features(obs, encoding.units)
        if shape.urgency:
            candidates.append(obs["urgency"])
        candidates += [(around(unserved) + 0.02).log() for around in encoding.affinities]
        if encoding.last_stops is not None:
            candidates.append(features.ease_of_filling(obs, encoding.last_stops(unserved)))
        weights = (0.8 * self.weigh_features(query).float())[..., None].unbind(-2)
        for weight, feature in zip(weights, candidates, strict=True):
            scores.addcmul_(weight, feature)
        return _limited(scores)


def _limited(scores: Tensor) -> Tensor:
    """10 · tanh(scores / 2), up to a constant; a sigmoid is four times as fast on a CPU."""
    return scores.sigmoid() * (2 * LOGIT_LIMIT)

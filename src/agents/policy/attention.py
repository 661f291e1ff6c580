"""The attention policy: encode an instance once, then point at the next node from each state."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from agents.policy import features, variant_features
from agents.policy.architecture import Architecture
from agents.policy.decoder import compiled, formulas, tensors
from agents.policy.decoder.tally import Tally
from agents.policy.extras import ExtraEntries
from agents.policy.features import Units
from agents.policy.layers import (
    EncoderLayer,
    PairBias,
    attention,
    feed_forward,
    join_heads,
    split_heads,
)
from agents.policy.variants import VariantEncoding, Variants
from tcvrp_env.step.observation import EXTRA_ENTRIES, Observation

_HIDDEN = -1e4  # an attention score that leaves a node out, and is finite in any precision


class Encoding(NamedTuple):
    """All that the decoder needs of an instance; the first axis of each is the instance."""

    units: Tensor  # (3,): the `Units`
    columns: Tensor  # (3, nodes): early, late and demand
    keys: Tensor  # (width, nodes), of the pointer
    glimpse: tuple[Tensor, ...]  # keys and values, (heads, nodes, width / heads)
    as_current: Tally  # over each node's part in the query while the vehicle is there
    as_remaining: Tally  # over its part while it is unserved, and a 1 to count by
    company: Tally  # over how much each of the others cares for it, in shares of 1
    last_stops: Tally  # over `features.last_stops`
    variants: VariantEncoding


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
        self.layers = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.layers))
        self.node_norm = nn.LayerNorm(width)
        self.node_roles = nn.Linear(width, (5 if shape.glimpse_heads else 3) * width, bias=False)
        self.embed_vehicle = nn.Linear(formulas.VEHICLE_FEATURES, width)
        self.value_head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        if shape.glimpse_heads:
            self.merge_glimpse = nn.Linear(width, width)
        if shape.lookahead:
            pair_features = features.count_pair_features(shape.rich_pairs)
            self.pair_affinity = PairBias(shape.lookahead, pair_features)
            self.node_affinity = nn.Linear(width, shape.lookahead * 16, bias=False)
        if shape.plain:
            self.urgency_exponent = nn.Parameter(torch.zeros(()))
        else:
            self.feed_forward = feed_forward(width, shape.expansion)
            optional = shape.urgency + shape.lookahead + bool(shape.fill_bins)
            self.weigh_features = nn.Linear(width, formulas.CANDIDATE_FEATURES + optional)
            nn.init.zeros_(self.weigh_features.weight)
            nn.init.zeros_(self.weigh_features.bias)
            # The untrained policy prefers near customers, and any customer to going home.
            self.weigh_features.bias.data[:3] = torch.tensor([-0.25, -0.25, -0.5])
        self.extras = ExtraEntries(shape.extra_entries, width)
        self.variants = Variants(shape)
        self._taken_names = [
            each.name for each in shape.extra_entries if each.name in EXTRA_ENTRIES
        ]

    def encode(self, obs: Observation) -> Encoding:
        """From the observation's fixed entries, (instances, ...)."""
        shape, units, given = self.architecture, Units.of(obs, self.architecture.long_days), obs
        obs = self._ours(obs)
        precedes = variant_features.must_precede(obs) if "shipment" in obs else None
        usual = features.node_features(obs, units)
        pairs = features.pair_features(obs, units, shape.rich_pairs, precedes)
        nodes = self.extras.add_to_nodes(self.embed_nodes(usual), given)
        nodes = self.variants.add_to_nodes(nodes, obs, units, usual, pairs[:, 0])
        for layer in self.layers:
            nodes = layer(nodes, pairs)
        nodes = self.node_norm(nodes)
        as_current, as_remaining, keys, *glimpse = self.node_roles(nodes).split(shape.width, -1)

        company = last_stops = nodes[..., :0]
        if shape.lookahead:
            own, other = split_heads(self.node_affinity(nodes), 2 * shape.lookahead).chunk(2, 1)
            itself = torch.eye(nodes.shape[1], device=nodes.device) * _HIDDEN
            scores = self.pair_affinity(pairs) + own @ (other.mT / 2) + itself
            company = scores.softmax(-1).flatten(1, 2).mT
        if shape.fill_bins:
            last_stops = features.last_stops(obs, units, pairs, shape.fill_bins)
        if shape.plain:  # its context is the mean of all nodes, served or not
            as_current = as_current + as_remaining.mean(1, keepdim=True)
        return Encoding(
            torch.cat(units, -1)[:, 0],
            torch.stack([obs["early"], obs["late"] / units.day[:, 0], obs["demand"]], 1),
            keys.mT.contiguous() * (shape.width**-0.5 * (2 if shape.plain else 0.4)),
            tuple(split_heads(part, shape.glimpse_heads).contiguous() for part in glimpse),
            Tally(as_current),
            Tally(nn.functional.pad(as_remaining, (0, 1), value=1.0)),
            Tally(company),
            Tally(last_stops),
            self.variants.encode(obs, units, pairs[:, 0]),
        )

    def forward(self, obs: Observation, encoding: Encoding) -> Tensor:
        """Masked logits (instances, states, nodes), from the changing entries of those states."""
        return self._decode(obs, encoding)[0]

    def logits_and_value(self, obs: Observation, encoding: Encoding) -> tuple[Tensor, Tensor]:
        """For actor-critic training: the logits, and each state's value (instances, states)."""
        logits, query = self._decode(obs, encoding)
        return logits, self.value_head(query)[..., 0]

    def _ours(self, obs: Observation) -> Observation:
        """Without a user's entries that have the name of one of ours."""
        return {key: values for key, values in obs.items() if key not in self._taken_names}

    def _decode(self, given: Observation, encoding: Encoding) -> tuple[Tensor, Tensor]:
        obs = self.variants.as_seen(self._ours(given), encoding.variants)
        query = self._query(obs, given, encoding)
        scores = self.extras.add_to_scores(query.bmm(encoding.keys).float(), query, given)
        scores = self.variants.add_to_scores(scores, query, obs, encoding.variants)
        return self._point(obs, encoding, query, scores), query

    def _query(self, obs: Observation, given: Observation, encoding: Encoding) -> Tensor:
        shape, unserved = self.architecture, obs["unserved"]
        driver = compiled if compiled.applies(unserved) else tensors
        vehicle = driver.vehicle_features(obs, encoding.units)
        query: Tensor = self.embed_vehicle(vehicle) + encoding.as_current(obs["here"])
        query = self.extras.add_to_query(query, given)
        query = self.variants.add_to_query(query, obs, encoding.variants)
        if not shape.plain:
            total, count = encoding.as_remaining(unserved).split_with_sizes([shape.width, 1], -1)
            query = query.addcdiv(total, count.detach().clamp(min=1))

        if shape.glimpse_heads:
            visible = obs["action_mask"] if shape.plain else unserved
            bias = (1 - visible[:, None]) * _HIDDEN
            keys, values = encoding.glimpse
            seen = attention(split_heads(query, shape.glimpse_heads), keys, bias) @ values
            glimpse = self.merge_glimpse(join_heads(seen))
            query = glimpse if shape.plain else query + glimpse
        return query if shape.plain else query + self.feed_forward(query)

    def _point(self, obs: Observation, encoding: Encoding, query: Tensor, scores: Tensor) -> Tensor:
        shape = self.architecture
        if shape.plain:
            # Adding this multiplies each attention weight by (1 + urgency) ** exponent.
            urgency = shape.urgency * self.urgency_exponent * obs["urgency"].log1p()
            return tensors.masked(formulas.limited(scores) + urgency, obs)

        driver = compiled if compiled.applies(scores) else tensors
        weights = 0.8 * self.weigh_features(query).float()
        ahead = encoding.company(obs["unserved"]), encoding.last_stops(obs["unserved"])
        return driver.logits(
            scores, weights, obs, encoding.units, encoding.columns, *ahead, shape.urgency
        )

"""How the attention policy reads fleets, depots, pickups, shipments, prizes and release times."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from agents.policy import haste
from agents.policy import variant_features as features
from agents.policy.architecture import Architecture
from agents.policy.decoder.tally import Tally
from agents.policy.features import Units
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import KIND, ROUTE, VEHICLE, Observation

_WAY_HOME = ("home_distance", "home_time")


class VariantEncoding(NamedTuple):
    """As `Encoding`. What an instance has no entry for is empty."""

    constants: Tensor  # (4,): units of length and time, the depot's closing, 1 if any pickups
    ways_home: Tensor  # (nodes, 2): distance and time, as observed
    counts: Tensor  # (kinds,)
    depot_detours: Tensor  # (kinds, nodes)
    timetable: Tensor  # as `haste.timetable`
    closeness: Tally  # over `variant_features.closeness`


class Variants(nn.Module):
    """Weights for those of the observation's entries that the policy was trained with.

    All start at zero, so a trained network that is given more entries acts as before.
    """

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.entries, self.chooses_kinds = frozenset(shape.variant_entries), shape.chooses_kinds
        width = shape.width

        def weights(sizes: dict[str, int], other: int) -> nn.ParameterDict:
            own = sorted(sizes.keys() & self.entries)
            return nn.ParameterDict({key: torch.zeros(sizes[key], other) for key in own})

        self.to_nodes = weights(features.OF_NODES, width)
        self.to_query = weights({"route": features.OF_ROUTE}, width)
        self.to_scores = weights({"on_board": 3, "fleet_depots": 1}, width + 1)

    def add_to_nodes(
        self, nodes: Tensor, obs: Observation, units: Units, usual: Tensor, legs: Tensor
    ) -> Tensor:
        """`nodes` is (instances, nodes, width), the embedding of their `usual` features."""
        for key, weights in self.to_nodes.items():
            if key in obs:
                nodes = nodes + features.of_nodes(key, obs, units, usual, legs) @ weights
        return nodes

    def encode(self, obs: Observation, units: Units, legs: Tensor) -> VariantEncoding:
        """`legs` are lengths, (instances, from, to)."""
        closing, nothing = obs["late"][:, :1], legs[..., :0]
        pickups = obs.get("pickup", torch.zeros_like(closing)).amax(1, keepdim=True).sign()
        has_shipments, has_depots = self._reads("partner", obs), self._reads("fleet_depots", obs)
        return VariantEncoding(
            torch.cat([units.length[:, 0], units.time[:, 0], closing, pickups], 1),
            torch.stack([obs[key] for key in _WAY_HOME], -1) if "fleet" in obs else nothing,
            obs["fleet"][..., KIND.index("count")] if has_depots else nothing,
            features.depot_detours(obs, units, legs) if has_depots else nothing,
            haste.timetable(obs, units) if "shipment" in obs else nothing,
            Tally(features.closeness(obs, legs) if has_shipments else nothing),
        )

    def as_seen(self, obs: Observation, encoding: VariantEncoding) -> Observation:
        """The changing entries, where action 0 does not look like a stop next door.

        Ending an open route is shown with the way to the depot, from where the next one must come.
        A policy that has never chosen a vehicle passes over a kind only if it must.
        """
        if "route" not in obs or not encoding.ways_home.numel():
            return obs
        route, obs = features.named(obs["route"], ROUTE), dict(obs)
        ways = encoding.ways_home.gather(1, obs["here"].argmax(-1)[..., None].expand(-1, -1, 2))
        for key, way in zip(("distance", "travel_time"), ways.unbind(-1), strict=True):
            obs[key] = obs[key].clone()
            obs[key][..., DEPOT] += way * route["open"]
        if not self.chooses_kinds:
            vehicle, mask = features.named(obs["vehicle"], VEHICLE), obs["action_mask"].clone()
            has_later_kinds = vehicle["vehicles_left"] > route["like_vehicles_left"]
            passes = has_later_kinds & (vehicle["stops"] == 0)
            mask[..., DEPOT] *= ~(passes & mask[..., 1:].any(-1))
            obs["action_mask"] = mask
        return obs

    def add_to_query(self, query: Tensor, obs: Observation, encoding: VariantEncoding) -> Tensor:
        """`query` is (instances, states, width)."""
        if self._reads("route", obs):
            length, _, closing, has_pickups = encoding.constants.split(1, 1)
            route = features.of_route(obs, length, closing, has_pickups)
            query = query + route @ self.to_query["route"]
        return query

    def add_to_scores(
        self, scores: Tensor, query: Tensor, obs: Observation, encoding: VariantEncoding
    ) -> Tensor:
        """`scores` is (instances, states, nodes). The query chooses each feature's weight."""
        found: dict[str, tuple[Tensor, ...]] = {}
        if encoding.timetable.numel():
            pressure = haste.haste(obs, encoding.timetable, encoding.constants[:, 1, None, None])
            scores = scores - pressure  # so that every policy avoids it, trained to or not
            if "on_board" in self.entries:
                close = encoding.closeness(obs["on_board"]).clamp(min=0)
                found["on_board"] = (*(4 * close).log1p().chunk(2, -1), pressure)
        if encoding.depot_detours.numel():
            kinds = (encoding.counts > 0).sum(1, keepdim=True)
            kind = (kinds * (1 - obs["route"][..., ROUTE.index("kinds_left")])).round().long()
            rows = kind[..., None].expand_as(scores)
            found["fleet_depots"] = (3 * encoding.depot_detours.gather(1, rows),)
        for key, candidates in found.items():
            matrix = self.to_scores[key]
            weights = nn.functional.linear(query, matrix[:, 1:], matrix[:, 0]).float()
            for weight, feature in zip(weights.split(1, -1), candidates, strict=True):
                scores = scores.addcmul(weight, feature)
        return scores

    def _reads(self, key: str, obs: Observation) -> bool:
        return key in self.entries and key in obs

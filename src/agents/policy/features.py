"""The encoder's inputs, from the observation's fixed entries: of nodes, and of pairs.

Lengths are in sides of the nodes' bounding box, and so are waits, as the length driven meanwhile.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from agents.policy.decoder.formulas import demand_bin, log_length
from tcvrp_env.step.observation import NO_DEADLINE, PROBLEM, Observation

NODE_FEATURES = 22
_ENDLESS_DAY = 30.0


class Units(NamedTuple):
    """Factors from the observation's lengths and times to ours, (instances, 1, 1) each."""

    length: Tensor
    time: Tensor
    day: Tensor  # from times to shares of the day

    @staticmethod
    def of(obs: Observation, long_days: bool) -> "Units":
        """Where nothing has a deadline the horizon is arbitrary, and `long_days` replaces it."""
        side = (obs["coords"].amax(1) - obs["coords"].amin(1)).amax(-1)[:, None, None]
        zoom = 1 / torch.where(side > 0, side, 1.0)
        time = zoom * obs["problem"][:, None, PROBLEM.index("horizon"), None]
        is_endless = (obs["late"].amin(1) >= NO_DEADLINE)[:, None, None] & long_days
        return Units(zoom, time, torch.where(is_endless, time / _ENDLESS_DAY, 1.0))


def node_features(obs: Observation, units: Units) -> Tensor:
    """(instances, nodes, NODE_FEATURES)."""
    length, day = units.length[:, 0], units.day[:, 0]
    time, service = units.time[:, 0] / day, obs["service"] * day
    place, home = obs["coords"] * units.length, obs["home_distance"] * length
    direction = place / (place.norm(dim=-1, keepdim=True) + 1e-6)
    demand, early, late = obs["demand"], obs["early"] * day, obs["late"]
    typical_demand = demand.mean(1, keepdim=True) + 1e-6
    is_depot = torch.zeros_like(demand)
    is_depot[:, : obs["fleet_depots"].shape[-1] if "fleet_depots" in obs else 1] = 1
    problem = dict(zip(PROBLEM, obs["problem"][..., None].unbind(1), strict=True))
    scalars = torch.broadcast_tensors(
        is_depot,
        home * 3 - 1.5,
        log_length(home) + 1,
        demand * 4,
        (demand / typical_demand).clamp(max=5) - 1,
        early * 3 - 1.5,
        late.clamp(max=1.1) * 3 - 1.5,
        log_length((late - early).clamp(min=0) * time) / 3,
        (late * time).clamp(-1, 10) / 5 - 1,
        (late >= NO_DEADLINE).float(),
        log_length(service * time) / 2 + 1,
        (service * 10).clamp(max=5),
        log_length(time) / 2 - 1,
        log_length(typical_demand) + 2,
        torch.log1p(problem["capacity_penalty"] * length) / 2,
        problem["soft_windows"],
        problem["wait"],
        torch.full_like(time, demand.shape[1] / 50).log().clamp(-1, 1),
    )
    return torch.cat([place * 3, direction, torch.stack(scalars, -1)], -1)


def count_pair_features(rich: bool) -> int:
    return 10 if rich else 6


def legs(obs: Observation, units: Units) -> tuple[Tensor, Tensor]:
    """Distances and travel times, (instances, from, to)."""
    if "distances" in obs:
        return obs["distances"] * units.length, obs["travel_times"] * units.time
    x, y = (obs["coords"] * units.length).unbind(-1)
    distance = torch.hypot(x[:, :, None] - x[:, None], y[:, :, None] - y[:, None])
    return distance, distance


def pair_features(obs: Observation, units: Units, rich: bool, precedes: Tensor | None) -> Tensor:
    """(instances, features, from, to): how well two nodes follow each other, either way.

    Where one `precedes` another, the other order counts as hopelessly late.
    """
    distance, travel = legs(obs, units)
    early, late, service = (obs[key][:, None] * units.time for key in ("early", "late", "service"))
    late, busy = late / units.day, service.mT + travel
    least_wait = (early - late.mT - busy).clamp(0, 3)
    slack = (late - early.mT - busy) * 3
    if precedes is not None:
        slack = slack.masked_fill(precedes.mT > 0, -1.0)
    least_lateness = (-slack).clamp(0, 0.9)
    features = [distance, log_length(distance) / 2]
    features += [least_wait, least_lateness, least_wait.mT, least_lateness.mT]
    if rich:
        gap = log_length(distance + 0.3 * least_wait + 3 * least_lateness) / 2
        slack = slack.clamp(-0.3, 1)
        features += [gap, gap.mT, slack, slack.mT]
    return torch.stack(features, 1)


def last_stops(obs: Observation, units: Units, pairs: Tensor, bins: int) -> Tensor:
    """(instances, last, bins · node): how nearly `last` lies on the way home from `node`.

    Only the bin of `last`'s demand is filled.
    """
    home, demand = obs["home_distance"][..., None] * units.length, obs["demand"]
    detour = pairs[:, 0].mT + home - home.mT
    others = 1 - torch.eye(demand.shape[1], device=demand.device)
    on_the_way = (-10 * detour.clamp(min=0)).exp() * others
    own_bin = demand_bin(demand, demand.amax(-1, keepdim=True), bins)
    in_bin = own_bin[..., None] == torch.arange(1, bins + 1, device=demand.device)
    return (in_bin[..., None] * on_the_way[:, :, None]).flatten(2)

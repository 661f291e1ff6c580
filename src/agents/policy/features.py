"""The network's inputs, from the observation: of nodes, pairs, the vehicle and candidates.

Lengths are in sides of the nodes' bounding box, and so are waits, as the length driven meanwhile.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tcvrp_env.step.observation import NO_DEADLINE, PROBLEM, VEHICLE, Observation

NODE_FEATURES, PAIR_FEATURES, VEHICLE_FEATURES, CANDIDATE_FEATURES = 22, 6, 15, 7
_NEAR = 0.02  # added under logarithms: shorter lengths than this are all just near


class Units(NamedTuple):
    """Factors from the observation's lengths and times to ours, (instances, 1, 1) each."""

    length: Tensor
    time: Tensor

    @staticmethod
    def of(obs: Observation) -> "Units":
        side = (obs["coords"].amax(1) - obs["coords"].amin(1)).amax(-1)[:, None, None]
        zoom = 1 / torch.where(side > 0, side, 1.0)
        return Units(zoom, zoom * obs["problem"][:, None, PROBLEM.index("horizon"), None])


def node_features(obs: Observation, units: Units) -> Tensor:
    """(instances, nodes, NODE_FEATURES)."""
    length, time = units.length[:, 0], units.time[:, 0]
    place, home = obs["coords"] * units.length, obs["home_distance"] * length
    direction = place / (place.norm(dim=-1, keepdim=True) + 1e-6)
    demand, early, late = obs["demand"], obs["early"], obs["late"]
    typical_demand = demand.mean(1, keepdim=True) + 1e-6
    is_depot = torch.zeros_like(demand)
    is_depot[:, 0] = 1
    problem = dict(zip(PROBLEM, obs["problem"][..., None].unbind(1), strict=True))
    scalars = torch.broadcast_tensors(
        is_depot,
        home * 3 - 1.5,
        _log(home) + 1,
        demand * 4,
        (demand / typical_demand).clamp(max=5) - 1,
        early * 3 - 1.5,
        late.clamp(max=1.1) * 3 - 1.5,
        _log((late - early).clamp(min=0) * time) / 3,
        (late * time).clamp(-1, 10) / 5 - 1,
        (late >= NO_DEADLINE).float(),
        _log(obs["service"] * time) / 2 + 1,
        (obs["service"] * 10).clamp(max=5),
        _log(time) / 2 - 1,
        _log(typical_demand) + 2,
        torch.log1p(problem["capacity_penalty"] * length) / 2,
        problem["soft_windows"],
        problem["wait"],
        torch.full_like(time, demand.shape[1] / 50).log().clamp(-1, 1),
    )
    return torch.cat([place * 3, direction, torch.stack(scalars, -1)], -1)


def pair_features(obs: Observation, units: Units) -> Tensor:
    """(instances, PAIR_FEATURES, from, to): how well two nodes follow each other, either way."""
    if "distances" in obs:
        distance, travel = obs["distances"] * units.length, obs["travel_times"] * units.time
    else:
        x, y = (obs["coords"] * units.length).unbind(-1)
        distance = travel = torch.hypot(x[:, :, None] - x[:, None], y[:, :, None] - y[:, None])
    early, late, service = (obs[key][:, None] * units.time for key in ("early", "late", "service"))
    busy = service.mT + travel
    least_wait = (early - late.mT - busy).clamp(0, 3)
    least_lateness = (early.mT + busy - late).clamp(0, 0.3) * 3
    features = (distance, _log(distance) / 2, least_wait, least_lateness)
    return torch.stack([*features, least_wait.mT, least_lateness.mT], 1)


def vehicle_features(obs: Observation, units: Units, unserved_share: Tensor) -> Tensor:
    """(instances, states, VEHICLE_FEATURES)."""
    vehicle = dict(zip(VEHICLE, obs["vehicle"][..., None].unbind(-2), strict=True))
    room, clock, pressure = vehicle["room"], vehicle["clock"], vehicle["demand_pressure"]
    customers = obs["demand"].shape[-1] - 1
    stops, mean_stops = vehicle["stops"] * customers, vehicle["mean_stops"] * customers
    features = (
        room * 3 - 1.5,
        _log(room) / 2 + 0.5,
        (room * 4).clamp(max=2) - 1,
        clock.clamp(max=2) * 3 - 1,
        torch.log1p(clock * units.time),
        vehicle["vehicles_left"] * 2 - 1,
        pressure * 4 - 2,
        obs["distance"][..., :1] * units.length * 3 - 1.5,
        obs["here"][..., :1].float(),
        unserved_share * 3 - 1.5,
        _log(unserved_share) / 2,
        torch.log1p(stops) - 1,
        torch.log1p(mean_stops) - 1,
        torch.tanh((stops - mean_stops) / 3),
        torch.log1p(vehicle["stops_spread"] * customers),
    )
    return torch.cat(features, -1)


def candidate_features(obs: Observation, units: Units) -> list[Tensor]:
    """What going to each node now would mean: each broadcasts to (instances, states, nodes).

    Whatever is linear in a node's own data, such as slack or the room left, the keys already carry.
    """
    room, clock = (obs["vehicle"][..., VEHICLE.index(key), None] for key in ("room", "clock"))
    early, late, demand = (obs[key][:, :1] for key in ("early", "late", "demand"))
    distance, arrival = obs["distance"] * units.length, obs["travel_time"] + clock
    wait = (early - arrival).clamp_(min=0).mul_(units.time)
    lateness = (arrival - late).mul_(units.time).clamp_(-1, 3)
    fills_exactly = (room - demand).abs_().mul_(-100).add_(1).clamp_(min=0)
    is_depot = (torch.arange(distance.shape[-1], device=distance.device) == 0).float()
    nearness = [_log(distance), _log(wait + distance), is_depot]
    return [*nearness, distance, wait.clamp(max=8), lateness, fills_exactly]


def last_stops(obs: Observation, units: Units, pairs: Tensor, bins: int) -> Tensor:
    """(instances, last, bins · node): how nearly `last` lies on the way home from `node`.

    Only the bin of `last`'s demand is filled.
    """
    home, demand = obs["home_distance"][..., None] * units.length, obs["demand"]
    detour = pairs[:, 0].mT + home - home.mT
    others = 1 - torch.eye(demand.shape[1], device=demand.device)
    on_the_way = (-10 * detour.clamp(min=0)).exp() * others
    in_bin = _bin(demand, demand, bins)[..., None] == torch.arange(
        1, bins + 1, device=demand.device
    )
    return (in_bin[..., None] * on_the_way[:, :, None]).flatten(2)


def ease_of_filling(obs: Observation, unserved_last_stops: Tensor) -> Tensor:
    """(instances, states, nodes): after this node, can one stop on the way home fill up?"""
    room, demand = obs["vehicle"][..., VEHICLE.index("room"), None], obs["demand"][:, :1]
    by_bin = unserved_last_stops.unflatten(2, (-1, demand.shape[-1]))
    wanted = _bin(room - demand, demand, by_bin.shape[2])
    nearest = wanted.clamp(1, by_bin.shape[2])
    ease = by_bin.gather(2, nearest.long().sub_(1)[:, :, None])[:, :, 0].clamp_(max=1)
    has_bin = (nearest - wanted).abs_().neg_().add_(1).clamp_(min=0)
    return ease.mul_(has_bin).mul_(100).add_(1).log_().div_(4)


def _bin(amount: Tensor, demand: Tensor, bins: int) -> Tensor:
    """`amount` in whole `bins`-ths of the largest demand."""
    return (amount * (bins / (demand.amax(-1, keepdim=True) + 1e-9))).round_()


def _log(length: Tensor) -> Tensor:
    return (length + _NEAR).log_()

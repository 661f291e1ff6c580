"""Features of fleets, depots, pickups, shipments, prizes and release times.

Each is zero where an instance does not use what it describes. So an entry that an observation lacks
can be skipped, and a policy acts alike whatever else its environment has room for.
"""

import torch
from torch import Tensor

from agents.policy import features
from agents.policy.decoder.formulas import log_length
from agents.policy.features import Units
from tcvrp_env.step.observation import (
    KIND,
    NO_DEADLINE,
    NO_LIMIT,
    PROBLEM,
    ROUTE,
    VEHICLE,
    Observation,
)

type Named = dict[str, Tensor]

_OF_KIND = 10
# How many features come of an entry: for each node in the encoder, and for the decoder's query.
OF_NODES = {
    "pickup": 2,
    "prize": 3,
    "release": 2,
    "shipment": 2 * (features.NODE_FEATURES + 6),
    "fleet": _OF_KIND + 1,
}
OF_ROUTE = _OF_KIND + 7
_CLOSE = 0.15  # two places so far apart have a closeness of 1 / e


def named(values: Tensor, names: tuple[str, ...]) -> Named:
    return dict(zip(names, values.unbind(-1), strict=True))


def of_partner(values: Tensor, obs: Observation) -> Tensor:
    """(instances, nodes, ...) with each row that of its shipment's other end, or the depot's."""
    return values[torch.arange(len(values), device=values.device)[:, None], obs["partner"].long()]


def must_precede(obs: Observation) -> Tensor:
    """(instances, from, to): 1 from a shipment's origin to its target."""
    nodes = torch.arange(obs["partner"].shape[1], device=obs["partner"].device)
    precedes: Tensor = (obs["partner"][..., None] == nodes) * obs["shipment"][..., :1]
    return precedes


def of_nodes(entry: str, obs: Observation, units: Units, usual: Tensor, legs: Tensor) -> Tensor:
    """(instances, nodes, OF_NODES[entry]), given the `usual` features and the `legs`' lengths."""
    length, values = units.length[:, 0], obs[entry]
    home = obs["home_distance"] * length
    if entry == "shipment":
        way = legs.gather(2, obs["partner"].long()[..., None])[..., 0]
        way = torch.where(values[..., 0] > 0, way, of_partner(way, obs))  # from origin to target
        offset = of_partner(obs["coords"], obs) - obs["coords"]
        own = torch.stack([torch.ones_like(way), values[..., 2] * 4, way * 3, log_length(way)], -1)
        both = torch.cat([own, offset * units.length * 6, of_partner(usual, obs)], -1)
        return (values[..., :2, None] * both[:, :, None]).flatten(2)
    if entry == "fleet":
        kind = named(values, KIND)
        shares, reach = kind["count"][:, None], _inverse_range(kind["max_distance"], length)
        mean = shares @ _of_kind(kind, length, obs["late"][:, :1])
        trip = home * (shares @ (reach * (2 - kind["open"]))[..., None])[:, 0]
        return torch.cat([mean.expand(-1, home.shape[1], -1), trip.clamp(max=2)[..., None]], -1)
    is_used = (values > 0).float()
    if entry == "prize":
        by_prize = obs["optional"] * obs["problem"][:, PROBLEM.index("serve_all"), None]
        prize = values * length
        return torch.stack([by_prize, (4 * prize).log1p(), is_used * (prize - home).tanh()], -1)
    return torch.stack([is_used * 2, values * 4], -1)


def of_route(obs: Observation, length: Tensor, closing: Tensor, has_pickups: Tensor) -> Tensor:
    """(instances, states, OF_ROUTE). The other arguments are (instances, 1)."""
    route = named(obs["route"], ROUTE)
    vehicles_left = obs["vehicle"][..., VEHICLE.index("vehicles_left")]
    own = [
        (route["capacity"] - route["pickup_room"]) * 3,
        (1 - route["may_deliver"]) * 2,
        route["pickups_last"] * has_pickups,
        (route["max_distance"] < NO_LIMIT) * 2 * (-route["distance_left"] * length).exp(),
        (route["max_duration"] < NO_DEADLINE) * 2 * (-4 * route["duration_left"]).exp(),
        1 - route["kinds_left"],
        (vehicles_left - route["like_vehicles_left"]) * 2,
    ]
    return torch.cat([torch.stack(own, -1), _of_kind(route, length, closing)], -1)


def closeness(obs: Observation, legs: Tensor) -> Tensor:
    """(instances, delivery, 2 · candidate): to the candidate, and to the candidate's target."""
    close = (-legs / _CLOSE).exp() * (1 - torch.eye(legs.shape[1], device=legs.device))
    return torch.cat([close, of_partner(close, obs) * obs["shipment"][..., :1]], 1).mT


def depot_detours(obs: Observation, units: Units, legs: Tensor) -> Tensor:
    """(instances, kinds, nodes): how much farther a kind's own depots are than the nearest."""
    starts, ends = obs["fleet_depots"].unbind(2)
    depots, visits = starts.shape[-1], (starts + ends).sum(-1, keepdim=True)
    ways = starts @ legs[:, :depots] + ends @ legs[:, :, :depots].mT
    beyond: Tensor = ways - visits * obs["home_distance"][:, None] * units.length
    return beyond.clamp(min=0) * (depots > 1)


def _of_kind(kind: Named, length: Tensor, closing: Tensor) -> Tensor:
    """(instances, kinds or states, _OF_KIND). `closing` is the first depot's."""
    values = [
        (1 - kind["capacity"]) * 2,
        kind["open"] * 2,
        kind["early"] * 3,
        (closing - kind["late"]).clamp(min=0) * 3,
        (kind["max_distance"] < NO_LIMIT).float(),
        _inverse_range(kind["max_distance"], length).clamp(max=2) * 2,
        NO_DEADLINE - kind["max_duration"],
        (kind["fixed_cost"] * length).log1p(),
        (kind["distance_cost"] - 1).tanh() * 2,
        kind["duration_cost"].log1p(),
    ]
    return torch.stack(values, -1)


def _inverse_range(max_distance: Tensor, length: Tensor) -> Tensor:
    return (max_distance < NO_LIMIT) / (max_distance * length + 0.01)

"""The decoder's formulas, broadcast over tensors: for gradients, and on any device."""

import torch
from torch import Tensor

from agents.policy.decoder import formulas
from tcvrp_env.step.observation import VEHICLE, Observation


def vehicle_features(obs: Observation, units: Tensor) -> Tensor:
    """(instances, states, VEHICLE_FEATURES), from `units` (instances, 3)."""
    length, time, day = units[:, None].unbind(-1)
    features = formulas.vehicle_features(
        obs["vehicle"].unbind(-1), obs["distance"][..., 0],
        obs["unserved"].float().sum(-1), obs["unserved"].shape[-1] - 1, length, time, day,
    )  # fmt: skip
    return torch.stack(features, -1)


def logits(
    scores: Tensor,
    weights: Tensor,
    obs: Observation,
    units: Tensor,
    columns: Tensor,
    company: Tensor,
    last_stops: Tensor,
    urgency: bool,
) -> Tensor:
    """Add the candidates' weighted features to `scores` (instances, states, nodes), and mask.

    Args:
        weights: (instances, states, features).
        columns: (instances, 3, nodes) of early, late and demand.
        company, last_stops: (instances, states, lookahead · nodes) and (..., fill_bins · nodes).
    """
    nodes, (length, time, _) = scores.shape[-1], units[:, None, None].unbind(-1)
    room, clock = (obs["vehicle"][..., VEHICLE.index(key), None] for key in ("room", "clock"))
    early, late, demand = columns[:, None].unbind(2)
    is_depot = (torch.arange(nodes, device=scores.device) == 0).float()
    features = [
        *formulas.candidate_features(
            room, clock, obs["distance"], obs["travel_time"],
            is_depot, early, late, demand, length, time,
        )
    ]  # fmt: skip
    if urgency:
        features.append(obs["urgency"])
    if company.shape[-1]:
        features += formulas.company(company).split(nodes, -1)
    if bins := last_stops.shape[-1] // nodes:
        wanted = formulas.demand_bin(room - demand, demand.amax(-1, keepdim=True), bins)
        nearest = wanted.clamp(1, bins)
        found = last_stops.unflatten(2, (bins, nodes)).gather(2, nearest.long()[:, :, None] - 1)
        features.append(formulas.ease_of_filling(found[:, :, 0] * (nearest == wanted)))
    for weight, feature in zip(weights[..., None].unbind(-2), features, strict=True):
        scores.addcmul_(weight, feature)
    return masked(formulas.limited(scores), obs)


def masked(logits: Tensor, obs: Observation) -> Tensor:
    # Arithmetic is several times as fast on a CPU as `where`.
    return (1 - obs["action_mask"]).float().mul_(formulas.MASKED).add_(logits)

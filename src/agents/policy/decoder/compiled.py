"""The decoder's formulas in compiled loops, as in `tensors`, but only over legal candidates."""

import numpy as np
import torch
from torch import Tensor

from agents.policy.decoder import formulas
from tcvrp_env import InputError
from tcvrp_env.jit import kernel
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step.observation import FLAG_ROWS, LEG_ROWS, VEHICLE, Observation

_ROOM, _CLOCK = VEHICLE.index("room"), VEHICLE.index("clock")


def applies(tensor: Tensor) -> bool:
    """Kernels serve on a CPU, where no gradient is wanted."""
    return tensor.is_cpu and not (torch.is_grad_enabled() or torch.compiler.is_compiling())


def array(tensor: Tensor, dtype: type = np.float32) -> Array:
    """One layout and one type, so that each kernel is compiled once."""
    return np.ascontiguousarray(tensor.numpy(), dtype)


def vehicle_features(obs: Observation, units: Tensor) -> Tensor:
    """A step's first kernel, so it checks the shapes that the kernels will trust."""
    unserved = array(obs["unserved"], np.int8)
    states = (len(units), unserved.shape[1])
    for key in (*LEG_ROWS, *FLAG_ROWS, "vehicle"):
        if obs[key].shape != (*states, len(VEHICLE) if key == "vehicle" else unserved.shape[-1]):
            raise InputError(f"the shape of the observation's {key!r} does not fit the others")
    features = np.empty((*unserved.shape[:2], formulas.VEHICLE_FEATURES), np.float32)
    way_home = array(obs["distance"][..., DEPOT], np.float64)
    _vehicle_features(array(obs["vehicle"]), way_home, unserved, array(units), features)
    return torch.from_numpy(features)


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
    legs = (obs[key] for key in ("distance", "travel_time", "urgency"))
    others = [weights, obs["vehicle"], *legs, units, columns, company, last_stops]
    _logits(urgency, scores.numpy(), array(obs["action_mask"], np.int8), *map(array, others))
    return scores


@kernel
def _vehicle_features(
    vehicle: Array, way_home: Array, unserved: Array, units: Array, out: Array
) -> None:
    instances, states, nodes = unserved.shape
    for row in range(instances):
        for state in range(states):
            count = 0
            for node in range(nodes):
                count += unserved[row, state, node]
            features = formulas.vehicle_features(
                vehicle[row, state], way_home[row, state],
                count, nodes - 1, units[row, 0], units[row, 1], units[row, 2],
            )  # fmt: skip
            for index, feature in enumerate(features):
                out[row, state, index] = feature


@kernel
def _logits(
    weighs_urgency: bool,
    scores: Array,
    mask: Array,
    all_weights: Array,
    vehicle: Array,
    distance: Array,
    travel_time: Array,
    urgency: Array,
    units: Array,
    columns: Array,
    company: Array,
    last_stops: Array,
) -> None:
    instances, states, nodes = scores.shape
    lookahead, bins = company.shape[2] // nodes, last_stops.shape[2] // nodes
    first_ahead = formulas.CANDIDATE_FEATURES + weighs_urgency
    for row in range(instances):
        early, late, demand = columns[row, 0], columns[row, 1], columns[row, 2]
        length, time, largest = np.float64(units[row, 0]), units[row, 1], max(demand)
        for state in range(states):
            weights, room = all_weights[row, state], vehicle[row, state, _ROOM]
            for node in range(nodes):
                at = (row, state, node)
                if not mask[at]:
                    scores[at] = formulas.MASKED
                    continue
                features = formulas.candidate_features(
                    room, vehicle[row, state, _CLOCK], distance[at], travel_time[at],
                    np.float64(node == DEPOT), early[node], late[node], demand[node], length, time,
                )  # fmt: skip
                score = scores[at]
                for index in range(formulas.CANDIDATE_FEATURES):
                    score += weights[index] * features[index]
                if weighs_urgency:
                    score += weights[formulas.CANDIDATE_FEATURES] * urgency[at]
                for index in range(lookahead):
                    share = company[row, state, index * nodes + node]
                    score += weights[first_ahead + index] * formulas.company(share)
                if bins:
                    wanted = int(formulas.demand_bin(room - demand[node], largest, bins))
                    if 1 <= wanted <= bins:
                        found = last_stops[row, state, (wanted - 1) * nodes + node]
                        score += weights[-1] * formulas.ease_of_filling(found)
                scores[at] = formulas.limited(score)

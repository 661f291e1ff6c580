"""The observation's keys, their spaces, and how they lie in the blocks that kernels fill."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces

from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.formulas import OBSERVATION_LIMIT

Observation: TypeAlias = dict[str, Any]

NO_DEADLINE = 2.0  # "late" is capped at twice the horizon, and so is "demand" at twice the capacity

# Rows of the fixed block, before two that hold the coordinates, interleaved.
FIXED_ROWS = ("demand", "early", "late", "service", "home_distance", "home_time")
LEG_ROWS = ("distance", "travel_time", "urgency")
FLAG_ROWS = ("action_mask", "unserved", "here")
PAIR_KEYS = ("distances", "travel_times")
VEHICLE = (
    "room", "clock", "vehicles_left", "demand_pressure",
    "stops", "routes", "mean_stops", "stops_spread",
)  # fmt: skip
PROBLEM = (
    "horizon", "fleet_size", "serve_all", "soft_windows", "wait", "fleet_clock",
    "capacity_penalty", "early_penalty", "late_penalty", "balance_penalty",
)  # fmt: skip
FIXED_KEYS = ("coords", *FIXED_ROWS, "problem", *PAIR_KEYS)  # these never change in an episode


class View(NamedTuple):
    """The part of the episodes' observations that changes from step to step."""

    legs: Array  # (episodes, LEG_ROWS, nodes) float32
    flags: Array  # (episodes, FLAG_ROWS, nodes) int8
    vehicle: Array  # (episodes, VEHICLE) float32

    @staticmethod
    def empty(episodes: int, nodes: int) -> "View":
        return View(
            np.empty((episodes, len(LEG_ROWS), nodes), np.float32),
            np.empty((episodes, len(FLAG_ROWS), nodes), np.int8),
            np.empty((episodes, len(VEHICLE)), np.float32),
        )


def fixed_entries(fixed: Array, problem: Array) -> Observation:
    """Name the rows of fixed blocks (..., FIXED_ROWS + 2, nodes), without copying."""
    return {
        "demand": fixed[..., 0, :],
        "early": fixed[..., 1, :],
        "late": fixed[..., 2, :],
        "service": fixed[..., 3, :],
        "home_distance": fixed[..., 4, :],
        "home_time": fixed[..., 5, :],
        "coords": fixed[..., 6:, :].reshape(*fixed.shape[:-2], -1, 2),
        "problem": problem,
    }


def changing_entries(legs: Any, flags: Any, vehicle: Any) -> Observation:
    """Name the rows of a `View`'s blocks, arrays or tensors, without copying."""
    return {
        "distance": legs[..., 0, :],
        "travel_time": legs[..., 1, :],
        "urgency": legs[..., 2, :],
        "action_mask": flags[..., 0, :],
        "unserved": flags[..., 1, :],
        "here": flags[..., 2, :],
        "vehicle": vehicle,
    }


def observation_space(num_customers: int, pairs: bool = False) -> spaces.Dict:
    nodes = num_customers + 1

    def box(*shape: int, low: float = 0.0, high: float = OBSERVATION_LIMIT) -> spaces.Box:
        return spaces.Box(low, high, shape, np.float32)

    entries: dict[str, spaces.Space[Any]] = {
        **{key: box(nodes) for key in (*FIXED_ROWS, *LEG_ROWS)},
        **{key: spaces.Box(0, 1, (nodes,), np.int8) for key in FLAG_ROWS},
        **{key: box(nodes, nodes) for key in PAIR_KEYS if pairs},
        "coords": box(nodes, 2, low=-OBSERVATION_LIMIT),
        "demand": box(nodes, high=NO_DEADLINE),
        "early": box(nodes, high=NO_DEADLINE),
        "late": box(nodes, low=-NO_DEADLINE, high=NO_DEADLINE),
        "urgency": box(nodes, high=1.0),
        "vehicle": box(len(VEHICLE)),
        "problem": box(len(PROBLEM)),
    }
    return spaces.Dict(entries)

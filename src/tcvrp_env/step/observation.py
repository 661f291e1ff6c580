"""The observation's keys, their spaces, and how they lie in the blocks that kernels fill."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import FEATURES

type Observation = dict[str, Any]

OBSERVATION_LIMIT = 1e4  # no entry of an observation is larger
NO_DEADLINE = 2.0  # "late" is capped at twice the horizon, and so is "demand" at twice the capacity
NO_LIMIT = 10.0  # on a route's length, in units of the scale

# Rows of the fixed block, before two that hold the coordinates, interleaved.
FIXED_ROWS = ("demand", "early", "late", "service", "home_distance", "home_time")
LEG_ROWS = ("distance", "travel_time", "urgency")
FLAG_ROWS = ("action_mask", "unserved", "here")  # and "on_board", where there are shipments
PAIR_KEYS = ("distances", "travel_times")
VEHICLE = (
    "room", "clock", "vehicles_left", "demand_pressure",
    "stops", "routes", "mean_stops", "stops_spread",
)  # fmt: skip
PROBLEM = (
    "horizon", "fleet_size", "serve_all", "soft_windows", "wait", "fleet_clock",
    "capacity_penalty", "early_penalty", "late_penalty", "balance_penalty",
)  # fmt: skip
KIND = (
    "capacity", "count", "open", "early", "late", "max_distance", "max_duration",
    "fixed_cost", "distance_cost", "duration_cost",
)  # fmt: skip
ROUTE = (
    "pickup_room", "may_deliver", "pickups_last", "distance_left", "duration_left", "slack",
    "kinds_left", "like_vehicles_left", *KIND,
)  # fmt: skip

# The entries that only some instances need, each with the features that call for it.
_FLEET_FEATURES = frozenset(FEATURES) - {"pickups", "shipments", "prizes", "release", "loading"}
EXTRA_ENTRIES = {
    "pickup": {"pickups"},
    "prize": {"prizes"},
    "optional": {"prizes"},
    "release": {"release"},
    "shipment": {"shipments"},
    "partner": {"shipments"},
    "fleet": _FLEET_FEATURES,
    "fleet_depots": {"depots"},
    "on_board": {"shipments"},
    "route": frozenset(FEATURES) - {"prizes"},
}
_EXTRA_FIXED = tuple(key for key in EXTRA_ENTRIES if key not in ("on_board", "route"))
FIXED_KEYS = ("coords", *FIXED_ROWS, "problem", *PAIR_KEYS, *_EXTRA_FIXED)  # in an episode


class Layout(NamedTuple):
    """What an environment's observations have room for, beside its customers."""

    entries: frozenset[str] = frozenset()  # of EXTRA_ENTRIES
    depots: int = 1
    kinds: int = 1

    @staticmethod
    def of(features: Iterable[str], depots: int = 1, kinds: int = 1) -> "Layout":
        used = set(features)
        return Layout(
            frozenset(key for key, each in EXTRA_ENTRIES.items() if each & used), depots, kinds
        )

    def showing(self, keys: Iterable[str]) -> "Layout":
        """With those of `keys` that are extra entries, needed or not."""
        return self._replace(entries=self.entries | (EXTRA_ENTRIES.keys() & set(keys)))


class View(NamedTuple):
    """The part of the episodes' observations that changes from step to step."""

    legs: Array  # (episodes, LEG_ROWS, nodes) float32
    flags: Array  # (episodes, FLAG_ROWS, nodes) int8, then "on_board" if the layout has it
    vehicle: Array  # (episodes, VEHICLE) float32, then ROUTE if the layout has it

    @staticmethod
    def empty(episodes: int, nodes: int, layout: Layout) -> "View":
        entries = layout.entries
        return View(
            np.empty((episodes, len(LEG_ROWS), nodes), np.float32),
            np.empty((episodes, len(FLAG_ROWS) + ("on_board" in entries), nodes), np.int8),
            np.empty((episodes, len(VEHICLE) + len(ROUTE) * ("route" in entries)), np.float32),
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
    entries = {
        "distance": legs[..., 0, :],
        "travel_time": legs[..., 1, :],
        "urgency": legs[..., 2, :],
        "action_mask": flags[..., 0, :],
        "unserved": flags[..., 1, :],
        "here": flags[..., 2, :],
        "vehicle": vehicle,
    }
    if vehicle.shape[-1] > len(VEHICLE):
        entries["vehicle"] = vehicle[..., : len(VEHICLE)]
        entries["route"] = vehicle[..., len(VEHICLE) :]
    if flags.shape[-2] > len(FLAG_ROWS):
        entries["on_board"] = flags[..., 3, :]
    return entries


def observation_space(
    num_customers: int, pairs: bool = False, layout: Layout | None = None
) -> spaces.Dict:
    layout = layout or Layout()
    nodes = num_customers + layout.depots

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
    extras = {
        "pickup": box(nodes, high=NO_DEADLINE),
        "prize": box(nodes),
        "optional": box(nodes, high=1.0),
        "release": box(nodes, high=NO_DEADLINE),
        "shipment": box(nodes, 3, high=NO_DEADLINE),
        "partner": spaces.Box(0, nodes - 1, (nodes,), np.int64),
        "fleet": box(layout.kinds, len(KIND)),
        "fleet_depots": box(layout.kinds, 2, layout.depots, high=1.0),
        "on_board": spaces.Box(0, 1, (nodes,), np.int8),
        "route": box(len(ROUTE)),
    }
    return spaces.Dict(entries | {key: extras[key] for key in layout.entries})

"""What the acting vehicle sees. Times are in days, and lengths in the distance of a day's drive.

Entries have a row for each action: the depot, the customers, and waiting, which is at the vehicle's
own place. The row of an order that has not appeared is all zeros.
"""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.observation import NO_DEADLINE, OBSERVATION_LIMIT, Observation

VALUE_ROWS = ("pickup", "shipped", "partner", "early", "late", "service", "distance")
FLAG_ROWS = ("action_mask", "visible", "open", "on_board")
VEHICLE = ("clock", "room", "at_home", "hidden", "wait_time", "travel_noise", "late_penalty")
FLEET = ("x", "y", "free_in", "room", "at_home", "acts")


def _positions(names: tuple[str, ...]) -> Any:
    return namedtuple("Positions", names)(*range(len(names)))


VALUE_AT, OWN_AT, FLEET_AT = map(_positions, (VALUE_ROWS, VEHICLE, FLEET))  # as kernels index them


class View(NamedTuple):
    values: Array  # (episodes, VALUE_ROWS, actions) float32
    flags: Array  # (episodes, FLAG_ROWS, actions) int8
    coords: Array  # (episodes, actions, 2) float32, from the depot
    vehicle: Array  # (episodes, VEHICLE) float32
    fleet: Array  # (episodes, vehicles, FLEET) float32

    @staticmethod
    def empty(episodes: int, actions: int, vehicles: int) -> "View":
        return View(
            np.empty((episodes, len(VALUE_ROWS), actions), np.float32),
            np.empty((episodes, len(FLAG_ROWS), actions), np.int8),
            np.empty((episodes, actions, 2), np.float32),
            np.empty((episodes, len(VEHICLE)), np.float32),
            np.empty((episodes, vehicles, len(FLEET)), np.float32),
        )


def entries(values: Any, flags: Any, coords: Any, vehicle: Any, fleet: Any) -> Observation:
    """Name the rows of a `View`'s blocks, arrays or tensors, without copying."""
    named = {"coords": coords, "vehicle": vehicle, "fleet": fleet}
    for block, keys in ((values, VALUE_ROWS), (flags, FLAG_ROWS)):
        for row, key in enumerate(keys):
            named[key] = block[..., row, :]
    return named


def observation_space(num_customers: int, vehicles: int) -> spaces.Dict:
    actions = num_customers + 2

    def box(*shape: int, low: float = 0.0, high: float = OBSERVATION_LIMIT) -> spaces.Box:
        return spaces.Box(low, high, shape, np.float32)

    return spaces.Dict(
        {
            **{key: spaces.Box(0, 1, (actions,), np.int8) for key in FLAG_ROWS},
            **{key: box(actions, high=NO_DEADLINE) for key in ("pickup", "early")},
            **{
                key: box(actions, low=-NO_DEADLINE, high=NO_DEADLINE) for key in ("shipped", "late")
            },
            **{key: box(actions) for key in ("service", "distance")},
            "partner": box(actions, high=num_customers),
            "coords": box(actions, 2, low=-OBSERVATION_LIMIT),
            "vehicle": box(len(VEHICLE)),
            "fleet": box(vehicles, len(FLEET), low=-OBSERVATION_LIMIT),
        }
    )


def is_live(space: spaces.Dict) -> bool:
    return space.keys() >= {*VALUE_ROWS, *FLAG_ROWS, "coords", "vehicle", "fleet"}

"""What the live policy knows of a candidate, worked out from the observation alone.

Lengths and times are in `_UNIT`s. No weight is involved, so a kernel does it, on legal candidates.
"""

import math
from typing import Any

import numpy as np

from tcvrp_env.jit import formula, kernel
from tcvrp_env.live import observation
from tcvrp_env.live.observation import FLEET_AT, OWN_AT, VALUE_AT
from tcvrp_env.problem.geometry import Array, straight_line

OF_CANDIDATE, OF_VEHICLE = 32, 12
_UNIT = 4.8  # a day in ours, in which the default map has a side of 1
_BLOCKS = ("coords", "vehicle", "fleet")
_NEAR, _FAR = 0.15, 1.5
_WAIT_WEIGHT = 0.2  # against 1 for driving
_MASK, _OPEN, _ON_BOARD = map(observation.FLAG_ROWS.index, ("action_mask", "open", "on_board"))
# Of the open orders, gathered: their row in the observation, and what serving one involves.
_ORDER = np.dtype(
    [
        ("row", np.int64),
        *((name, np.float64) for name in ("x", "y", "early", "late", "service", "amount")),
        *((name, np.float64) for name in ("way", "home", "start", "is_ours", "is_free")),
    ]
)


def features(obs: dict[str, Array]) -> tuple[Array, Array, Array]:
    """From (states, ...): (states, OF_VEHICLE), (candidates, OF_CANDIDATE), and where each
    candidate lies among the flattened (states, actions)."""
    values = np.stack([obs[key] for key in observation.VALUE_ROWS], 1, dtype=np.float32)
    flags = np.stack([obs[key] for key in observation.FLAG_ROWS], 1).astype(np.int8, copy=False)
    coords, own, fleet = (np.ascontiguousarray(obs[key], np.float32) for key in _BLOCKS)
    count = np.count_nonzero(flags[:, _MASK, 1:-1])
    found = (
        np.empty((len(flags), OF_VEHICLE), np.float32),
        np.empty((count, OF_CANDIDATE), np.float32),
        np.empty(count, np.int64),
    )
    _features(values, flags, coords, own, fleet, np.empty(flags.shape[-1], _ORDER), *found)
    return found


@kernel
def _features(
    values: Array, flags: Array, coords: Array, own: Array, fleet: Array, scratch: Array,
    of_vehicles: Array, of_candidates: Array, places: Array,
) -> None:  # fmt: skip
    count, actions = 0, flags.shape[2]
    for state in range(len(flags)):
        now, rate = _UNIT * own[state, OWN_AT.clock], np.float64(own[state, OWN_AT.late_penalty])
        orders = scratch[: _gather(values[state], flags[state], coords[state], now, scratch)]
        home = _UNIT * straight_line(0.0, 0.0, coords[state, -1, 0], coords[state, -1, 1])
        for index, value in enumerate(_of_vehicle(own[state], fleet[state], orders, home)):
            of_vehicles[state, index] = value
        for order in orders:
            if not flags[state, _MASK, order.row]:
                continue
            room = own[state, OWN_AT.room] - order.amount
            target = int(values[state, VALUE_AT.partner, order.row]) * (order.is_ours == 0)
            found = (
                *_alone(order, now, home, room),
                *_rivals(order, fleet[state], now, rate),
                *_company(order, orders, room, rate, target),
            )
            for index, value in enumerate(found):
                of_candidates[count, index] = value
            places[count], count = state * actions + order.row, count + 1


@formula
def _gather(values: Array, flags: Array, coords: Array, now: float, orders: Array) -> int:
    count = 0
    for row in range(1, flags.shape[1] - 1):
        if not flags[_OPEN, row]:
            continue
        order, count = orders[count], count + 1
        order.row, order.x, order.y = row, _UNIT * coords[row, 0], _UNIT * coords[row, 1]
        order.early, order.late = (
            _UNIT * values[VALUE_AT.early, row],
            _UNIT * values[VALUE_AT.late, row],
        )
        order.service, order.way = (
            _UNIT * values[VALUE_AT.service, row],
            _UNIT * values[VALUE_AT.distance, row],
        )
        order.amount = values[VALUE_AT.pickup, row] + values[VALUE_AT.shipped, row]
        order.home = straight_line(0.0, 0.0, order.x, order.y)
        order.late = min(order.late, max(_UNIT - order.home - order.service, order.early))
        order.start = max(now + order.way, order.early)
        order.is_ours, order.is_free = flags[_ON_BOARD, row], values[VALUE_AT.shipped, row] >= 0
    return count


@formula
def _log(length: float) -> float:
    """Of something at least 0, spread around 0."""
    return float(np.log(np.float32(length + 0.03))) * 0.6 + 0.7


@formula
def _near(length: float) -> float:
    """Falls from 1 much as exp(-length / _NEAR) does, and is quicker."""
    share = 1 / (1 + length / (3 * _NEAR))
    return share * share * share * share


@formula
def _clip(value: float, low: float, high: float) -> float:
    return float(min(max(value, low), high))


@formula
def _of_vehicle(own: Any, fleet: Array, orders: Array, home: float) -> tuple[float, ...]:
    on_board = at_home = out = 0.0
    for order in orders:
        on_board += order.is_ours
    for other in fleet:
        at_home += other[FLEET_AT.at_home]
        out += other[FLEET_AT.room] > 0 and not other[FLEET_AT.at_home]
    return (
        own[OWN_AT.clock] * 3.0 - 1.5,
        _clip(_UNIT * (1.0 - own[OWN_AT.clock]) - home, -1.0, 1.5),
        own[OWN_AT.room] * 3.0 - 1.5,
        own[OWN_AT.at_home] * 2.0 - 0.5,
        home * 3 - 1,
        own[OWN_AT.hidden] * 4.0 - 1,
        _log(own[OWN_AT.hidden]),
        math.log(1 + len(orders)) - 2,
        math.log(1 + on_board),
        math.log(1 + at_home) - 1.5,
        math.log(1 + out) - 1,
        own[OWN_AT.travel_noise] * 4.0,
    )


@formula
def _alone(order: Any, now: float, home: float, room: float) -> tuple[float, ...]:
    """What going there now would mean."""
    arrival = now + order.way
    wait, slack = order.start - arrival, order.late - arrival
    return (
        order.way * 4 - 1.5,
        _log(order.way),
        _log(wait),
        _log(max(slack, 0.0)),
        _clip(slack * 3, -2.0, 2.0),
        _clip(-slack * 6, 0.0, 4.0),
        _log(order.late - order.early),
        order.home * 3 - 1.5,
        (order.way + order.home - home) * 2 - 1,
        _clip(_UNIT - order.start - order.service - order.home, -1.0, 2.0) - 1,
        order.amount * 8,
        room * 3 - 1.5,
        order.service * 10 - 2,
        order.is_ours * 2,
    )


@formula
def _rivals(order: Any, fleet: Array, now: float, rate: float) -> tuple[float, ...]:
    """How well the depot, or another vehicle on the road, could serve it instead."""
    best = second = nearest = _FAR
    slack = 0.0
    for other in fleet[: len(fleet) * int(order.is_free)]:
        if (
            other[FLEET_AT.at_home]
            or other[FLEET_AT.acts]
            or other[FLEET_AT.room] < max(order.amount, 1e-6)
        ):
            continue
        way = straight_line(order.x, order.y, _UNIT * other[FLEET_AT.x], _UNIT * other[FLEET_AT.y])
        arrival = now + _UNIT * other[FLEET_AT.free_in] + way
        cost = way + rate * max(arrival - order.late, 0.0)
        nearest, second = min(nearest, way), min(second, max(cost, best))
        if cost < best:
            best, slack = cost, order.late - arrival
    return (
        _log(best),
        _log(second),
        _log(nearest),
        _clip(slack * 2, -1.0, 2.0),
        _clip((best - order.way) * 4, -2.0, 2.0),
        _clip((order.late - now - order.home) * 3, -2.0, 2.0),
    )


@formula
def _company(order: Any, orders: Array, room: float, rate: float, target: int) -> tuple[float, ...]:
    """The other open orders: which could follow it, which could come first, and which it harms."""
    leaves, best, second, before = order.start + order.service, _FAR, _FAR, _FAR
    after = later = passed = missed = harm = onward = onward_slack = best_slack = 0.0
    for other in orders:
        way = straight_line(order.x, order.y, other.x, other.y)
        lateness = max(leaves + way - other.late, 0.0)
        if other.row == target:
            onward, onward_slack = way, other.late - leaves - way
        elif other.row == order.row or not (other.is_free or other.is_ours):
            continue
        delay = lateness - max(other.start - other.late, 0.0)
        harm += other.is_ours * delay
        missed += (delay > 0) * _near(other.way)
        if other.amount <= room:
            cost = way + _WAIT_WEIGHT * max(other.early - leaves - way, 0.0) + rate * lateness
            after, second = after + _near(cost), min(second, max(cost, best))
            if cost < best:
                best, best_slack = cost, other.late - leaves - way
        if other.row != target and other.start + other.service + way <= order.late:
            detour = other.way + way - order.way
            before, later = min(before, way), later + _near(way)
            passed += _near(2 * max(detour, 0.0)) * (other.start < order.start)
    return (
        _log(best),
        _log(second),
        _clip(best_slack, -1.0, 2.0),
        _log(after),
        _log(before),
        _log(later),
        _log(passed),
        _log(missed),
        _clip(harm * 6, 0.0, 4.0),
        onward * 3,
        _clip(onward_slack * 3, -2.0, 2.0),
        2.0 * (target > 0),
    )

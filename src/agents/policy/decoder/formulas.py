"""Features of the vehicle and of a candidate, written once, for scalars in kernels and for tensors.

`length`, `time` and `day` are the factors of `features.Units`.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from tcvrp_env.jit import Elementwise, formula

VEHICLE_FEATURES, CANDIDATE_FEATURES = 15, 7
MASKED = -1e30  # the logit of a masked action: finite, so that the entropy's 0 · log 0 is 0
_LOGIT_LIMIT = 10.0
_NEAR = 0.02  # added under logarithms: shorter lengths than this are all just near


def _tensor_method(name: str, on_scalars: Any) -> Any:
    """A function that calls a tensor's method `name`, and in a kernel `on_scalars`."""

    def call(value: Elementwise, *limits: float) -> Elementwise:
        return getattr(value, name)(*limits)

    overload(call, strict=False, jit_options={"forceinline": True})(lambda *types: on_scalars)
    return call


# Single precision is quicker, and a tuple of features must be all double to be looped over.
log = _tensor_method("log", lambda value: np.float64(np.log(np.float32(value))))
tanh = _tensor_method("tanh", lambda value: np.tanh(np.float64(value)))
sigmoid = _tensor_method("sigmoid", lambda value: 1 / (1 + np.exp(np.float32(-value))))
rounded = _tensor_method("round", lambda value: np.rint(value))
clamp = _tensor_method("clamp", lambda value, low, high: min(max(value, low), high))


@formula
def log_length(length: Elementwise) -> Elementwise:
    return log(length + _NEAR)


@formula
def vehicle_features(
    vehicle: Elementwise,
    way_home: Elementwise,
    unserved: Elementwise,
    customers: int,
    length: Elementwise,
    time: Elementwise,
    day: Elementwise,
) -> tuple[Elementwise, ...]:
    """`vehicle` has the observation's entry along its first axis; `unserved` is a count."""
    room, clock, vehicles_left, pressure, stops, _, mean_stops, stops_spread = vehicle
    stops, mean_stops, share = stops * customers, mean_stops * customers, unserved / customers
    return (
        room * 3 - 1.5,
        log_length(room) / 2 + 0.5,
        clamp(room * 4, 0.0, 2.0) - 1,
        clamp(clock * day, 0.0, 2.0) * 3 - 1,
        log(1 + clock * time),
        vehicles_left * 2 - 1,
        pressure * 4 - 2,
        way_home * length * 3 - 1.5,
        1.0 * (stops == 0),
        share * 3 - 1.5,
        log_length(share) / 2,
        log(1 + stops) - 1,
        log(1 + mean_stops) - 1,
        tanh((stops - mean_stops) / 3),
        log(1 + stops_spread * customers),
    )


@formula
def candidate_features(
    room: Elementwise,
    clock: Elementwise,
    distance: Elementwise,
    travel_time: Elementwise,
    is_depot: Elementwise,
    early: Elementwise,
    late: Elementwise,
    demand: Elementwise,
    length: Elementwise,
    time: Elementwise,
) -> tuple[Elementwise, ...]:
    """What going to a node now would mean.

    Whatever is linear in a node's own data, such as slack or the room left, the keys already carry.
    """
    distance, arrival = distance * length, travel_time + clock
    wait = clamp((early - arrival) * time, 0.0, np.inf)
    lateness = clamp((arrival - late) * time, -1.0, 3.0)
    fills_exactly = clamp(1 - 100 * abs(room - demand), 0.0, 1.0)
    nearness = (log_length(distance), log_length(wait + distance), is_depot)
    return (*nearness, distance, clamp(wait, 0.0, 8.0), lateness, fills_exactly)


@formula
def company(unserved_share: Elementwise) -> Elementwise:
    """From the share of a candidate's learned neighbourhood that is still unserved."""
    return log(unserved_share + 0.02)


@formula
def demand_bin(amount: Elementwise, largest_demand: Elementwise, bins: int) -> Elementwise:
    """`amount` in whole `bins`-ths of the largest demand."""
    # The offset makes halves, which whole demands often give, round alike in any precision.
    return rounded(amount * (bins / (largest_demand + 1e-9)) + 0.00123)


@formula
def ease_of_filling(last_stops: Elementwise) -> Elementwise:
    """From the tally of unserved customers who, on the way home, would fill the vehicle."""
    return log(1 + 100 * clamp(last_stops, 0.0, 1.0)) / 4


@formula
def limited(score: Elementwise) -> Elementwise:
    """10 · tanh(score / 2), up to a constant; a sigmoid is four times as fast on a CPU."""
    return sigmoid(score) * (2 * _LOGIT_LIMIT)

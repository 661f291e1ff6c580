"""When a stretch of a route can be driven, after Vidal et al. (2013).

A vehicle that is too late for a window is set back to its end, and that time warp is counted.
"""

from typing import NamedTuple

import numpy as np

from tcvrp_env.jit import Elementwise, formula, maximum, minimum, where
from tcvrp_env.problem.batch import Node
from tcvrp_env.problem.tolerances import time_limit
from tcvrp_env.records import Record


class DurationSegment(NamedTuple):
    """Entered at a time t up to `latest`, the stretch is left at max(t + span, finish)."""

    span: Elementwise  # driving and service, less the time warp
    finish: Elementwise  # the earliest that it can be left
    latest: Elementwise  # the latest that it can be entered without more time warp
    warp: Elementwise
    release: Elementwise  # its route cannot begin to load before this


@formula
def duration_at(node: Node) -> DurationSegment:
    return DurationSegment(node.service, node.early + node.service, node.late, 0.0, node.release)


@formula
def soft_duration_at(params: Record, node: Node, arrival: Elementwise) -> DurationSegment:
    """`arrival` is the earliest. A window that it misses must not be missed by more."""
    finish = where(params.wait, node.early + node.service, -np.inf)
    return DurationSegment(node.service, finish, maximum(node.late, arrival), 0.0, node.release)


@formula
def merge_durations(
    first: DurationSegment, travel_time: Elementwise, second: DurationSegment
) -> DurationSegment:
    arrival = first.finish + travel_time
    warp = maximum(arrival - second.latest, 0.0)
    lead = first.span + travel_time - warp
    return DurationSegment(
        span=lead + second.span,
        finish=maximum(minimum(arrival, second.latest) + second.span, second.finish),
        latest=minimum(first.latest, second.latest - lead),
        warp=first.warp + warp + second.warp,
        release=maximum(first.release, second.release),
    )


@formula
def released(vehicle: Record, time: DurationSegment, ready: Elementwise) -> DurationSegment:
    """A route's beginning, for a vehicle that loads once it is `ready` and the goods are there."""
    begins = maximum(time.release, ready)
    start = DurationSegment(0.0, begins + vehicle.loading, np.inf, 0.0, begins)
    return merge_durations(start, 0.0, time)


@formula
def waiting(params: Record, vehicle: Record, time: DurationSegment) -> Elementwise:
    """On a `released` route, which leaves as late as it can if the rules let it."""
    leaves = where(params.departure_floats, time.latest, time.release + vehicle.loading)
    return where(params.wait, maximum(time.finish - leaves - time.span, 0.0), 0.0)


@formula
def duration(params: Record, vehicle: Record, time: DurationSegment) -> Elementwise:
    """Of a `released` route, from leaving."""
    return time.span + time.warp + waiting(params, vehicle, time)


@formula
def beyond_rounding(params: Record, time: DurationSegment, overrun: Elementwise) -> Elementwise:
    """As much of an `overrun` as the tolerance does not cover."""
    tolerance = time_limit(time.finish, params.long_leg, params.opening) - time.finish
    return maximum(overrun - tolerance, 0.0)

"""A route, or a stretch of one: how two are joined, and what one costs and breaks.

The mask joins the route so far, a customer and the way home. Search joins the part before a
place, a customer and the part after it. `vehicle` has the fields of `batch.VEHICLE`.
"""

from typing import NamedTuple

import numpy as np

from tcvrp_env.jit import Elementwise, formula, maximum, where
from tcvrp_env.problem.batch import Node
from tcvrp_env.problem.tolerances import distance_limit
from tcvrp_env.records import Record, record_dtype
from tcvrp_env.step import durations
from tcvrp_env.step.durations import DurationSegment, duration_at, merge_durations, soft_duration_at
from tcvrp_env.step.loads import LoadSegment, excess_load, load_at, merge_loads


class Leg(NamedTuple):
    distance: Elementwise
    time: Elementwise


class Segment(NamedTuple):
    time: DurationSegment
    load: LoadSegment
    distance: Elementwise
    earliness: Elementwise  # time outside soft windows, if the vehicle leaves at once
    lateness: Elementwise


class RouteCosts(NamedTuple):
    """The parts of `plan.Costs` that grow along a route."""

    distance: Elementwise
    distance_surcharge: Elementwise
    duration_cost: Elementwise
    earliness: Elementwise
    lateness: Elementwise


class Excess(NamedTuple):
    """By how much a route breaks the rules."""

    load: Elementwise
    time: Elementwise
    distance: Elementwise


SEGMENT = record_dtype(Segment)


@formula
def start(vehicle: Record, ready: Elementwise) -> Segment:
    """An empty route. Its vehicle is at hand from `ready` on, as far as its shift allows."""
    begins = maximum(vehicle.early, ready)
    zero = 0.0 * begins  # a tensor among tensors
    time = DurationSegment(zero, begins + vehicle.loading, zero + np.inf, zero, begins)
    return Segment(time, LoadSegment(zero, zero, zero, zero, zero), zero, zero, zero)


@formula
def end_node(vehicle: Record) -> Node:
    zero = 0.0 * vehicle.early
    return Node(
        demand=zero, early=zero - np.inf, late=vehicle.late, service=zero,
        pickup=zero, release=zero - np.inf, shipped=zero,
    )  # fmt: skip


@formula
def hard_visit(node: Node) -> Segment:
    """The stretch of one node, under hard windows."""
    return Segment(duration_at(node), load_at(node), 0.0, 0.0, 0.0)


@formula
def soft_visit(params: Record, node: Node, arrival: Elementwise) -> Segment:
    """The same under soft ones, where it depends on the earliest `arrival`."""
    earliness, lateness = maximum(node.early - arrival, 0.0), maximum(arrival - node.late, 0.0)
    return Segment(soft_duration_at(params, node, arrival), load_at(node), 0.0, earliness, lateness)


@formula
def visit(params: Record, node: Node, arrival: Elementwise) -> Segment:
    return where(params.soft_windows, soft_visit(params, node, arrival), hard_visit(node))


@formula
def merge(first: Segment, leg: Leg, second: Segment) -> Segment:
    return Segment(
        merge_durations(first.time, leg.time, second.time),
        merge_loads(first.load, second.load),
        first.distance + leg.distance + second.distance,
        first.earliness + second.earliness,
        first.lateness + second.lateness,
    )


@formula
def append(params: Record, route: Segment, leg: Leg, node: Node) -> Segment:
    return merge(route, leg, visit(params, node, route.time.finish + leg.time))


@formula
def released(vehicle: Record, route: Segment, ready: Elementwise) -> Segment:
    """Costs and excess are those of a route that has been held back for its goods."""
    time = durations.released(vehicle, route.time, ready)
    return Segment(time, route.load, route.distance, route.earliness, route.lateness)


@formula
def costs(params: Record, vehicle: Record, route: Segment) -> RouteCosts:
    waiting = durations.waiting(params, vehicle, route.time)
    return RouteCosts(
        distance=route.distance,
        distance_surcharge=(vehicle.distance_cost - 1.0) * route.distance,
        duration_cost=vehicle.duration_cost * durations.duration(params, vehicle, route.time),
        earliness=params.early_rate * where(params.departure_floats, waiting, route.earliness),
        lateness=params.late_rate * route.lateness,
    )


@formula
def cost(params: Record, vehicle: Record, route: Segment) -> Elementwise:
    """Of a route that is not empty."""
    distance, surcharge, duration, earliness, lateness = costs(params, vehicle, route)
    return vehicle.fixed_cost + distance + surcharge + duration + earliness + lateness


@formula
def excess(params: Record, vehicle: Record, route: Segment) -> Excess:
    time = route.time
    overtime = maximum(durations.duration(params, vehicle, time) - vehicle.max_duration, 0.0)
    return Excess(
        load=excess_load(params, vehicle, route.load),
        time=durations.beyond_rounding(params, time, time.warp + overtime),
        distance=maximum(route.distance - distance_limit(vehicle.max_distance), 0.0),
    )


@formula
def is_legal(over: Excess, route: Segment) -> Elementwise:
    return (over.load + over.time + over.distance == 0) & (route.distance < np.inf)

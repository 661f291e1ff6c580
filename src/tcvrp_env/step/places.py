"""One instance's nodes and legs, as formulas look them up, and the drives that they make of them.

`places` is a `Places` in a kernel. Elsewhere it is an object with the methods `row` and `leg`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from tcvrp_env.jit import Elementwise, formula, maximum, may_hold, minimum, where
from tcvrp_env.problem.batch import OPEN, ROW, Node
from tcvrp_env.problem.geometry import EXACT, Array, leg_length, straight_line
from tcvrp_env.records import Record
from tcvrp_env.step import routes
from tcvrp_env.step.routes import Leg, Segment

DISTANCE, TRAVEL_TIME = range(2)  # the rows of a table of legs
_NODE_FIELDS, _FIRST_FIELD = len(Node._fields), getattr(ROW, Node._fields[0])


class Places(NamedTuple):
    params: Record
    nodes: Array  # (ROW, nodes)
    matrices: Array  # (matrices, 2, nodes, nodes), of which `params.matrix` may name one


def node_at(places: Any, node: Elementwise) -> Node:
    return Node(*(places.row(getattr(ROW, name), node) for name in Node._fields))


def partner(places: Any, row: int, node: Elementwise) -> Elementwise:
    """The node in `ROW.origin` or `ROW.target`."""
    return places.row(row, node).long()


def leg(places: Any, origin: Elementwise, target: Elementwise) -> Leg:
    return Leg(*places.leg(origin, target))


@overload(node_at, jit_options={"forceinline": True})
def _node_in_kernel(places, node):  # type: ignore[no-untyped-def]
    return lambda places, node: Node(
        *to_fixed_tuple(places.nodes[_FIRST_FIELD:, node], _NODE_FIELDS)
    )


@overload(partner, jit_options={"forceinline": True})
def _partner_in_kernel(places, row, node):  # type: ignore[no-untyped-def]
    return lambda places, row, node: int(places.nodes[row, node])


@overload(leg, jit_options={"error_model": "numpy"})
def _leg_in_kernel(places, origin, target):  # type: ignore[no-untyped-def]
    def look_up(places, origin, target):  # type: ignore[no-untyped-def]
        params, nodes, matrices = places
        if params.has_matrix:
            at = params.matrix
            return Leg(
                matrices[at, DISTANCE, origin, target], matrices[at, TRAVEL_TIME, origin, target]
            )
        distance = leg_length(
            nodes[ROW.x, origin], nodes[ROW.y, origin], nodes[ROW.x, target], nodes[ROW.y, target],
            params.geographic, params.rounding,
        )  # fmt: skip
        return Leg(distance, distance * (1.0 / params.speed))

    return look_up


@formula
def fill_legs(places: Places, origin: int, legs: Array) -> None:
    """In a kernel: write the legs from `origin` to every node into `legs`, (2, nodes)."""
    params, nodes = places.params, places.nodes
    if params.has_matrix or params.geographic or params.rounding != EXACT:
        for node in range(nodes.shape[1]):
            legs[DISTANCE, node], legs[TRAVEL_TIME, node] = leg(places, origin, node)
        return
    # The common case has a loop of its own, which the compiler can vectorise.
    x, y, pace = nodes[ROW.x, origin], nodes[ROW.y, origin], 1.0 / params.speed
    for node in range(nodes.shape[1]):
        distance = straight_line(x, y, nodes[ROW.x, node], nodes[ROW.y, node])
        legs[DISTANCE, node], legs[TRAVEL_TIME, node] = distance, distance * pace


@formula
def way_home(places: Any, vehicle: Record, here: Elementwise) -> Leg:
    """An open route ends where it is."""
    return leg(places, here, where(vehicle.end == OPEN, here, vehicle.end))


@formula
def capped(params: Record, way: Leg) -> Leg:
    """A leg with no road as just a long one."""
    return Leg(minimum(way.distance, params.length_cap), minimum(way.time, params.time_cap))


@formula
def drive(places: Any, vehicle: Record, route: Segment, way: Leg, node: Node) -> Segment:
    return routes.released(vehicle, routes.append(places.params, route, way, node), -np.inf)


@formula
def trip_alone(places: Any, vehicle: Record, ready: Elementwise, customer: Elementwise) -> Segment:
    """A whole route for just this customer, or its shipment, by a vehicle that is `ready` then.

    It is for pricing, so it always gets through: a missed hard window counts as `lateness`.
    """
    params, origin = places.params, partner(places, ROW.origin, customer)
    first = where(origin > 0, origin, customer)
    target = partner(places, ROW.target, first)
    node, last = node_at(places, first), node_at(places, where(target > 0, target, first))
    route = routes.start(vehicle, maximum(ready, maximum(node.release, last.release)))
    route = _arrive(params, route, leg(places, vehicle.start, first), node)
    if may_hold(target > 0):
        onward = _arrive(params, route, leg(places, first, target), last)
        route = where(target > 0, onward, route)
    way = way_home(places, vehicle, where(target > 0, target, first))
    return _arrive(params, route, way, routes.end_node(vehicle))


@formula
def _arrive(params: Record, route: Segment, way: Leg, node: Node) -> Segment:
    way = capped(params, way)
    return routes.merge(route, way, routes.soft_visit(params, node, route.time.finish + way.time))

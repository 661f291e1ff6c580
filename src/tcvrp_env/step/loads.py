"""What a stretch of a route carries."""

from typing import NamedTuple

from tcvrp_env.jit import Elementwise, formula, maximum, where
from tcvrp_env.problem.batch import Node
from tcvrp_env.problem.tolerances import load_limit
from tcvrp_env.records import Record


class LoadSegment(NamedTuple):
    delivery: Elementwise  # brought from the route's start
    pickup: Elementwise  # taken to its end
    shipped: Elementwise  # shipments picked up, less those delivered
    peak: Elementwise  # the most on board, for a vehicle that enters with `delivery` alone
    misplaced: Elementwise  # the part of `delivery` that follows a pickup


@formula
def load_at(node: Node) -> LoadSegment:
    peak = maximum(node.demand, node.pickup + node.shipped)
    return LoadSegment(node.demand, node.pickup, node.shipped, peak, 0.0)


@formula
def merge_loads(first: LoadSegment, second: LoadSegment) -> LoadSegment:
    return LoadSegment(
        delivery=first.delivery + second.delivery,
        pickup=first.pickup + second.pickup,
        shipped=first.shipped + second.shipped,
        peak=maximum(first.peak + second.delivery, first.pickup + first.shipped + second.peak),
        misplaced=first.misplaced + where(first.pickup > 0, second.delivery, second.misplaced),
    )


@formula
def room(vehicle: Record, load: LoadSegment) -> Elementwise:
    """The most demand that a further customer may have. Negative if the vehicle is overloaded."""
    return load_limit(vehicle.capacity) - load.peak


@formula
def excess_load(params: Record, vehicle: Record, load: LoadSegment) -> Elementwise:
    return maximum(-room(vehicle, load), 0.0) + where(params.pickups_last, load.misplaced, 0.0)

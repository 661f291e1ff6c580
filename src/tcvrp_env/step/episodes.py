"""An episode: vehicles leave one after another, and what the fleet has done is charged.

`params` has the fields of `params.PARAMS` and `state` those of STATE. `vehicle` is the current
kind, and `route` the current vehicle's route so far.
"""

from typing import Any

import numpy as np

from tcvrp_env.jit import Elementwise, formula, maximum, minimum, where
from tcvrp_env.problem.batch import Node
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.plan import COST_PARTS
from tcvrp_env.problem.rules import UNSERVED_SURCHARGE
from tcvrp_env.records import Record
from tcvrp_env.step import durations, routes
from tcvrp_env.step.places import capped, drive, trip_alone
from tcvrp_env.step.routes import SEGMENT, Leg, Segment

# An episode so far, apart from who is unserved. It starts as all zeros.
_SCALARS = [
    ("here", np.int64),
    ("steps", np.int64),
    ("kind", np.int64),
    ("gone", np.float64),  # vehicles of this kind that are back, or were passed over
    ("stops", np.float64),  # customers on the current route
    ("on_board", np.float64),  # shipments
    ("routes", np.float64),  # finished
    ("squared_stops", np.float64),  # summed over finished routes, for the balance term
    ("served", np.float64),
    ("missing", np.float64),  # at the end: the unserved who must be served
    ("delivered", np.float64),
    ("waited", np.float64),
    ("cost", np.float64),
    *((name, np.float64) for name in COST_PARTS),
    ("stuck", np.bool_),  # no customer is legal
    ("done", np.bool_),
    ("invalid", np.bool_),  # an action was masked
    ("dead_end", np.bool_),  # a shipment could not be delivered
]
STATE = np.dtype([*_SCALARS, ("route", SEGMENT)], align=True)
STATE_FIELDS = tuple(name for name, _ in _SCALARS)


@formula
def spread(count: Elementwise, stops: Elementwise, squared_stops: Elementwise) -> Elementwise:
    """The standard deviation of customers on `count` routes, from their sum and sum of squares."""
    return maximum(count * squared_stops - stops * stops, 0.0) ** 0.5 / maximum(count, 1.0)


@formula
def added_imbalance(
    params: Record, totals: Record, stops: Elementwise, more: Elementwise
) -> Elementwise:
    """What `more` customers on a route of `stops` customers add to the balance term."""
    squared_stops = totals.squared_stops + more * (2 * stops + more)
    before = spread(totals.routes, totals.served, totals.squared_stops)
    after = spread(totals.routes + (stops == 0), totals.served + more, squared_stops)
    return params.balance_rate * (after - before)


@formula
def unused_capacity_cost(params: Record, room: Elementwise, delivered: Elementwise) -> Elementwise:
    """The penalty for what can no longer be delivered, with this `room` in the fleet left."""
    deliverable = minimum(params.fleet_capacity, params.total_demand)
    return params.unused_rate * maximum(deliverable - room - delivered, 0.0)


@formula
def unserved_price(places: Any, vehicle: Record, customer: Elementwise) -> Elementwise:
    """For one kind of vehicle. The dearest kind sets the price."""
    alone = trip_alone(places, vehicle, -np.inf, customer)
    return routes.cost(places.params, vehicle, alone) + UNSERVED_SURCHARGE * places.params.scale


@formula
def is_required(params: Record, prize: Elementwise) -> Elementwise:
    return params.serve_all & (prize == np.inf)


@formula
def own_prize(prize: Elementwise) -> Elementwise:
    return where(prize < np.inf, prize, 0.0)


@formula
def worth(params: Record, prize: Elementwise, demand: Elementwise) -> Elementwise:
    """What serving a customer saves. Infinite for one who must be served."""
    return where(is_required(params, prize), np.inf, own_prize(prize) + params.unused_rate * demand)


@formula
def vehicles_left(vehicle: Record, state: Record) -> Elementwise:
    """The current one included, as in `capacity_left`."""
    return vehicle.count - state.gone + vehicle.vehicles_after


@formula
def capacity_left(vehicle: Record, state: Record) -> Elementwise:
    return (vehicle.count - state.gone) * vehicle.capacity + vehicle.capacity_after


@formula
def may_serve(vehicle: Record, state: Record) -> Elementwise:
    return (state.gone < vehicle.count) & ~state.done


@formula
def passes_screen(
    room: Elementwise, demand: Elementwise, arrival: Elementwise, latest: Elementwise
) -> Elementwise:
    """The mask's quick test. On a plain instance it is exact, and `finishing` is not needed."""
    return (demand <= room) & (arrival <= latest)


@formula
def must_leave(
    places: Any,
    vehicle: Record,
    state: Record,
    route: Segment,
    customer: Elementwise,
    saved: Elementwise,
    stops: Elementwise,
) -> Elementwise:
    """Whether a trip of `stops` customers for a legal customer, which is worth `saved`, pays."""
    imbalance = added_imbalance(places.params, state, 0.0, stops)
    alone = trip_alone(places, vehicle, route.time.release, customer)
    return saved > routes.cost(places.params, vehicle, alone) + imbalance


@formula
def depot_is_legal(vehicle: Record, state: Record, has_work: Elementwise) -> Elementwise:
    """At home, action 0 passes over this kind; the last kind stays only if it has no work."""
    may_stay = (vehicle.vehicles_after > 0) | ~has_work
    return where(state.stops > 0, state.on_board == 0, may_stay) | state.stuck


@formula
def move(
    places: Any,
    vehicle: Record,
    state: Record,
    route: Segment,
    action: Elementwise,
    way: Leg,
    node: Node,
    boards: Elementwise,
) -> Segment:
    """Serve a customer, or end the route. `boards` is the change in shipments on board."""
    params, is_home, serves = places.params, state.stops == 0, action != DEPOT
    returns = ~serves & ~is_home
    # Only a route that is given up can lack a road home.
    way = where(way.distance < np.inf, way, capped(params, way))
    onward = drive(places, vehicle, route, way, where(serves, node, routes.end_node(vehicle)))
    onward = where(serves | returns, onward, route)
    _charge_driving(params, vehicle, state, route, onward)
    state.fixed_cost = state.fixed_cost + where(serves & is_home, vehicle.fixed_cost, 0.0)

    state.dead_end = state.dead_end | (returns & (state.on_board > 0) & ~state.invalid)
    state.on_board = where(serves, state.on_board + boards, 0.0)
    state.delivered = state.delivered + where(serves, node.demand, 0.0)
    state.served = state.served + serves
    state.routes = state.routes + returns
    state.squared_stops = state.squared_stops + where(returns, state.stops * state.stops, 0.0)
    state.here, state.stops = action, where(serves, state.stops + 1.0, 0.0)

    passes = ~serves & is_home & ~state.invalid & ~state.done
    state.gone = where(passes, vehicle.count, state.gone + returns)
    unused = unused_capacity_cost(params, capacity_left(vehicle, state), state.delivered)
    state.unused_capacity = where(returns | passes, unused, state.unused_capacity)
    changes_kind = (state.gone >= vehicle.count) & (vehicle.vehicles_after > 0)
    state.kind, state.gone = state.kind + changes_kind, where(changes_kind, 0.0, state.gone)
    return onward


@formula
def _charge_driving(
    params: Record, vehicle: Record, state: Record, route: Segment, onward: Segment
) -> None:
    before, after = routes.costs(params, vehicle, route), routes.costs(params, vehicle, onward)
    state.distance = state.distance + (after.distance - before.distance)
    surcharge = after.distance_surcharge - before.distance_surcharge
    state.distance_surcharge = state.distance_surcharge + surcharge
    state.duration_cost = state.duration_cost + (after.duration_cost - before.duration_cost)
    state.earliness = state.earliness + (after.earliness - before.earliness)
    state.lateness = state.lateness + (after.lateness - before.lateness)
    waited = durations.waiting(params, vehicle, route.time)
    state.waited = state.waited + (durations.waiting(params, vehicle, onward.time) - waited)


@formula
def hand_over(params: Record, vehicle: Record, state: Record, route: Segment) -> Segment:
    """After `move`: where a route has ended, the next `vehicle` stands at its start."""
    is_home = state.stops == 0
    state.here = where(is_home, vehicle.start, state.here)
    ready = where(params.fleet_clock, route.time.finish, -np.inf)
    return where(is_home & ~state.done, routes.start(vehicle, ready), route)


@formula
def episode_ends(params: Record, vehicle: Record, state: Record) -> Elementwise:
    is_over = state.stuck & ((vehicle.vehicles_after == 0) | (state.served == params.customers))
    return (state.stops == 0) & (is_over | gave_up(state)) & ~state.done


@formula
def gave_up(state: Record) -> Elementwise:
    """Then every unserved customer is charged the unserved price, required or not."""
    return state.invalid | state.dead_end


@formula
def settle(
    params: Record,
    vehicle: Record,
    state: Record,
    ends: Elementwise,
    prices: Elementwise,
    prizes: Elementwise,
    missing: Elementwise,
) -> None:
    """Where the episode `ends`, charge what is due then, such as the unserved's prices."""
    balance = params.balance_rate * spread(state.routes, state.served, state.squared_stops)
    # Giving up must not dodge more of the balance term than the surcharges make good.
    trips = minimum(params.customers - state.served, vehicles_left(vehicle, state))
    dodged = spread(state.routes + trips, state.served + trips, state.squared_stops + trips)
    dodged = params.balance_rate * dodged - UNSERVED_SURCHARGE * params.scale * trips
    balance = where(gave_up(state), maximum(balance, dodged), balance)
    all_unused = unused_capacity_cost(params, 0.0, state.delivered)
    state.unused_capacity = where(ends, all_unused, state.unused_capacity)
    state.balance = where(ends, balance, state.balance)
    state.unserved_price = where(ends, prices, state.unserved_price)
    state.lost_prizes = where(ends, prizes, state.lost_prizes)
    state.missing = where(ends, missing, state.missing)
    state.done = state.done | ends


@formula
def reward(state: Record) -> Elementwise:
    """Minus what has been charged since the last call."""
    before, windows = state.cost, state.earliness + state.lateness
    vehicles = state.fixed_cost + state.distance_surcharge + state.duration_cost
    unserved = state.unused_capacity + state.unserved_price + state.lost_prizes
    state.cost = state.distance + windows + state.balance + unserved + vehicles
    return before - state.cost

"""Each rule of the decision process, written once, for scalars in kernels and for tensors.

`terms` has the fields of TERMS and `state` those of STATE: a record in a kernel, a namespace of
tensors elsewhere. Times count from the depot's opening. Formulas branch only through `where`.
"""

from typing import Any, TypeAlias

import numpy as np

from tcvrp_env.jit import Elementwise, formula, maximum, minimum, where
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.rules import TOLERANCE, UNSERVED_SURCHARGE

Record: TypeAlias = Any

OBSERVATION_LIMIT = 1e4  # no entry of an observation is larger

# An instance's constants under given rules.
TERMS = np.dtype(
    [
        ("capacity", np.float64),
        ("vehicles", np.float64),
        ("speed", np.float64),
        ("scale", np.float64),
        ("customers", np.float64),
        ("total_demand", np.float64),
        ("horizon", np.float64),  # the span of time that observations are relative to
        ("early_rate", np.float64),  # cost per unit of time early
        ("late_rate", np.float64),  # cost per unit of time late
        ("balance_rate", np.float64),  # cost per unit of standard deviation
        ("unused_rate", np.float64),  # cost per unit of demand that could have been delivered
        ("serve_all", np.bool_),
        ("soft_windows", np.bool_),
        ("wait", np.bool_),
        ("fleet_clock", np.bool_),
        ("has_matrix", np.bool_),
        ("geographic", np.bool_),
        ("rounding", np.int8),
    ],
    align=True,
)

# An episode so far, apart from who is unserved. It starts as all zeros.
STATE = np.dtype(
    [
        ("here", np.int64),
        ("steps", np.int64),
        ("clock", np.float64),
        ("load", np.float64),  # delivered by the current vehicle
        ("stops", np.float64),  # customers on the current route
        ("routes", np.float64),  # finished
        ("squared_stops", np.float64),  # summed over finished routes, for the balance term
        ("served", np.float64),
        ("delivered", np.float64),
        ("waited", np.float64),
        ("distance", np.float64),  # from here on, the cost's parts
        ("earliness", np.float64),
        ("lateness", np.float64),
        ("balance", np.float64),
        ("unused_capacity", np.float64),
        ("unserved_price", np.float64),
        ("lost_prizes", np.float64),
        ("fixed_cost", np.float64),
        ("distance_surcharge", np.float64),
        ("duration_cost", np.float64),
        ("stuck", np.bool_),  # no customer is legal
        ("done", np.bool_),
        ("invalid", np.bool_),
    ],
    align=True,
)
TERMS_FIELDS, STATE_FIELDS = TERMS.names or (), STATE.names or ()


@formula
def tolerant(limit: Elementwise) -> Elementwise:
    """The largest value that still counts as within `limit`."""
    return limit + TOLERANCE * abs(limit)


@formula
def fits(terms: Record, load: Elementwise) -> Elementwise:
    return load <= tolerant(terms.capacity)


@formula
def service_start(terms: Record, arrival: Elementwise, early: Elementwise) -> Elementwise:
    return where(terms.wait, maximum(arrival, early), arrival)


@formula
def earliness_cost(terms: Record, arrival: Elementwise, early: Elementwise) -> Elementwise:
    return terms.early_rate * maximum(early - arrival, 0.0)


@formula
def lateness_cost(terms: Record, arrival: Elementwise, late: Elementwise) -> Elementwise:
    return terms.late_rate * maximum(arrival - late, 0.0)


@formula
def spread(routes: Elementwise, stops: Elementwise, squared_stops: Elementwise) -> Elementwise:
    """The standard deviation of customers per route, from their sum and their sum of squares."""
    return maximum(routes * squared_stops - stops * stops, 0.0) ** 0.5 / maximum(routes, 1.0)


@formula
def unused_capacity_cost(terms: Record, routes: Elementwise, delivered: Elementwise) -> Elementwise:
    """The penalty run up once `routes` vehicles are home, for unused capacity beyond the spare."""
    deliverable = minimum(terms.vehicles * terms.capacity, terms.total_demand)
    still_to_leave = (terms.vehicles - routes) * terms.capacity
    return terms.unused_rate * maximum(deliverable - still_to_leave - delivered, 0.0)


@formula
def latest_arrival(
    terms: Record,
    early: Elementwise,
    late: Elementwise,
    service: Elementwise,
    time_home: Elementwise,
    closing: Elementwise,
) -> Elementwise:
    """The last moment to reach a customer in its window and still get straight home in time."""
    last_start = tolerant(closing) - time_home - service
    latest = where(early <= last_start, minimum(tolerant(late), last_start), -np.inf)
    return where(terms.soft_windows, np.inf, latest)


@formula
def unserved_price(
    terms: Record,
    round_trip: Elementwise,
    time_out: Elementwise,
    time_home: Elementwise,
    early: Elementwise,
    late: Elementwise,
    service: Elementwise,
    closing: Elementwise,
) -> Elementwise:
    """What a trip for one customer alone would cost, plus the surcharge."""
    back_home = service_start(terms, time_out, early) + service + time_home
    windows = earliness_cost(terms, time_out, early) + lateness_cost(terms, time_out, late)
    overtime = lateness_cost(terms, back_home, closing)
    return round_trip + windows + overtime + UNSERVED_SURCHARGE * terms.scale


@formula
def customer_is_legal(
    terms: Record,
    state: Record,
    unserved: Elementwise,
    demand: Elementwise,
    travel_time: Elementwise,
    latest: Elementwise,
) -> Elementwise:
    has_vehicle = (state.routes < terms.vehicles) & ~state.done
    in_time = state.clock + travel_time <= latest
    return has_vehicle & unserved & fits(terms, state.load + demand) & in_time


@formula
def depot_is_legal(state: Record) -> Elementwise:
    return (state.here != DEPOT) | state.stuck


@formula
def move(
    terms: Record,
    state: Record,
    node: Elementwise,
    distance: Elementwise,
    travel_time: Elementwise,
    demand: Elementwise,
    early: Elementwise,
    late: Elementwise,
    service: Elementwise,
) -> None:
    """Drive to `node` and serve it. From the depot to the depot, nothing changes."""
    serves = node != DEPOT
    returns = ~serves & (state.here != DEPOT)
    arrival = state.clock + travel_time
    start = service_start(terms, arrival, early)

    state.distance = state.distance + distance
    state.earliness = state.earliness + earliness_cost(terms, arrival, early)
    lateness = where(serves | returns, lateness_cost(terms, arrival, late), 0.0)
    state.lateness = state.lateness + lateness
    state.waited = state.waited + (start - arrival)
    state.delivered = state.delivered + demand
    state.served = state.served + serves
    state.routes = state.routes + returns
    state.squared_stops = state.squared_stops + where(returns, state.stops * state.stops, 0.0)
    unused_capacity = unused_capacity_cost(terms, state.routes, state.delivered)
    state.unused_capacity = where(returns, unused_capacity, state.unused_capacity)

    state.here = node
    state.clock = where(serves | terms.fleet_clock, start + service, 0.0)
    state.load = where(serves, state.load + demand, 0.0)
    state.stops = where(serves, state.stops + 1.0, 0.0)


@formula
def episode_ends(state: Record) -> Elementwise:
    return (state.here == DEPOT) & (state.stuck | state.invalid) & ~state.done


@formula
def settle(terms: Record, state: Record, ends: Elementwise, unserved_prices: Elementwise) -> None:
    """Where the episode `ends`, charge what is due then."""
    all_unused = unused_capacity_cost(terms, terms.vehicles, state.delivered)
    balance = terms.balance_rate * spread(state.routes, state.served, state.squared_stops)
    # Giving up must not dodge more of the balance term than the surcharges make good.
    trips = minimum(terms.customers - state.served, terms.vehicles - state.routes)
    dodged = spread(state.routes + trips, state.served + trips, state.squared_stops + trips)
    dodged = terms.balance_rate * dodged - UNSERVED_SURCHARGE * terms.scale * trips
    balance = where(state.invalid, maximum(balance, dodged), balance)
    must_pay = ends & (terms.serve_all | state.invalid)
    state.unused_capacity = where(ends, all_unused, state.unused_capacity)
    state.balance = where(ends, balance, state.balance)
    state.unserved_price = where(must_pay, unserved_prices, state.unserved_price)
    state.done = state.done | ends


@formula
def total_cost(state: Record) -> Elementwise:
    windows = state.earliness + state.lateness
    return state.distance + windows + state.balance + state.unused_capacity + state.unserved_price


@formula
def relative(value: Elementwise, unit: Elementwise) -> Elementwise:
    """A non-negative value as an observation shows it."""
    return minimum(value * (1.0 / unit), OBSERVATION_LIMIT)


@formula
def urgency(
    state: Record, unserved: Elementwise, travel_time: Elementwise, late: Elementwise
) -> Elementwise:
    time_left = late - state.clock
    return where(unserved, where(time_left > travel_time, travel_time / time_left, 1.0), 0.0)


@formula
def vehicle_view(terms: Record, state: Record) -> tuple[Elementwise, ...]:
    """The observation's "vehicle" entry, in the order of `observation.VEHICLE`."""
    finished_stops = state.served - state.stops
    room = maximum(terms.capacity - state.load, 0.0)
    vehicles_left = terms.vehicles - state.routes
    fleet_room = maximum(vehicles_left * terms.capacity - state.load, 0.0)
    demand_left = maximum(terms.total_demand - state.delivered, 0.0)
    return (
        room / terms.capacity,
        relative(state.clock, terms.horizon),
        vehicles_left / terms.vehicles,
        demand_left / (demand_left + fleet_room + 1e-6 * terms.capacity),
        state.stops / terms.customers,
        state.routes / terms.customers,
        finished_stops / maximum(state.routes, 1.0) / terms.customers,
        spread(state.routes, finished_stops, state.squared_stops) / terms.customers,
    )

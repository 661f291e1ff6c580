"""The penalised cost of a route and of a plan, and what an insertion adds to it."""

import numpy as np

from agents.search.state import CURRENT, DISTANCE, LIMITS, LOAD, TIME, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.tolerances import load_limit
from tcvrp_env.records import Record, fetch
from tcvrp_env.step import episodes, routes
from tcvrp_env.step.routes import Excess, Leg, Segment


@formula
def penalty(run: Record, over: Excess) -> float:
    rates = run.penalty
    return float(
        rates[LOAD] * over.load + rates[TIME] * over.time + rates[DISTANCE] * over.distance
    )


@formula
def added_cost(
    params: Record, run: Record, vehicle: Record, route: Record, whole: Segment
) -> float:
    """Of a route that becomes `whole`. Under soft windows this is an estimate, from below."""
    whole = routes.released(vehicle, whole, route.ready)
    over, added = routes.excess(params, vehicle, whole), routes.cost(params, vehicle, whole)
    time = whole.time
    if params.soft_windows:  # time warp stands for further lateness, and is no fault
        added += params.late_rate * time.warp
        over = Excess(over.load, max(over.time - time.warp, 0.0), over.distance)
    elif params.fleet_clock:  # it may also hold up the later routes
        held_up = max(time.finish - route.due, 0.0) - max(route.finish - route.due, 0.0)
        over = Excess(over.load, over.time + held_up, over.distance)
    return float(added - route.cost + (penalty(run, over) - penalty(run, fetch(route.excess))))


@formula
def with_rest(params: Record, first: Segment, way: Leg, stop: Record) -> tuple[Segment, float]:
    """`first`, then all that follows `stop`; and an estimate of what that rest costs more."""
    shift = 0.0
    if params.soft_windows and not params.departure_floats:
        shift = stop.delay_rate * (
            first.time.finish + way.time - stop.before.time.finish - stop.leg.time
        )
    return routes.merge(first, way, fetch(stop.after)), 0.0 if params.wait else shift


@routine
def added_by_customer(
    params: Record, run: Record, vehicle: Record, route: Record,
    stop: Record, way_in: Leg, node: Record, way_out: Leg,
) -> float:  # fmt: skip
    """Of serving a `node` straight after `stop`."""
    first = routes.append(params, fetch(stop.before), way_in, fetch(node))
    whole, shift = with_rest(params, first, way_out, stop)
    return added_cost(params, run, vehicle, route, whole) + shift


@formula
def plan_cost(params: Record, totals: Record, prize_share: float) -> float:
    """What `evaluate` would charge, if `prize_share` is 1."""
    cost = totals.cost + totals.loss
    if params.unused_rate:
        cost += prize_share * episodes.unused_capacity_cost(params, 0.0, totals.delivered)
    if params.balance_rate:
        spread = episodes.spread(totals.routes, totals.served, totals.squared_stops)
        cost += params.balance_rate * spread
    return float(cost)


@formula
def felt_change(params: Record, run: Record, current: Record, accepted: Record) -> float:
    """The change of cost that annealing accepts or rejects."""
    share = run.prize_share
    change = plan_cost(params, current, share) - plan_cost(params, accepted, share)
    change += _penalty_change(run, current, accepted)
    if not params.unused_rate:
        change += (run.prize_share - 1) * (current.loss - accepted.loss)
    return float(change + run.felt_missing_cost * (current.missing - accepted.missing))


@formula
def driving_change(run: Record, current: Record, accepted: Record) -> float:
    """The routes' part of `felt_change`."""
    return float(current.cost - accepted.cost + _penalty_change(run, current, accepted))


@formula
def _penalty_change(run: Record, current: Record, accepted: Record) -> float:
    change = 0.0
    for limit in range(LIMITS):
        change += run.penalty[limit] * (current.excess[limit] - accepted.excess[limit])
    return change


@formula
def is_legal(totals: Record) -> bool:
    return bool(totals.broken[LOAD] + totals.broken[TIME] + totals.broken[DISTANCE] == 0)


@formula
def move_cost(state: State, customer: int, kind: int) -> float:
    place = state.places[customer]
    if place.is_at_depot and state.fleet[kind].start >= state.run.real_depots:
        return np.inf
    return 0.0 if place.owner == kind else float(place.move_cost)


@formula
def added_by_choice(state: State, route: Record, customer: int, more: float) -> float:
    """What giving this route the `more` stops of a customer adds, apart from driving them."""
    added = move_cost(state, customer, route.kind) if state.run.has_owners else 0.0
    if state.params.balance_rate:
        totals = state.totals[CURRENT]
        added += episodes.added_imbalance(state.params, totals, 1.0 * route.stops, more)
    return added


@formula
def least_added(state: State, route: Record, customer: int, more: float) -> float:
    """What a customer's `more` stops add to a route at any place. Exact if plain."""
    vehicle, demand = state.fleet[route.kind], state.places[customer].node.demand
    overload = max(route.delivery + demand - load_limit(vehicle.capacity), 0.0)
    added = state.run.penalty[LOAD] * max(overload - route.excess.load, 0.0)
    added += vehicle.fixed_cost * (route.stops == 0)
    return float(added + added_by_choice(state, route, customer, more))


@formula
def worth(state: State, customer: int) -> float:
    """The felt cost that serving it saves; for a shipment, both its ends."""
    run, worth = state.run, 0.0
    for row in (unsigned(customer), state.places[customer].target):
        place = state.places[row]
        worth += place.loss * max(run.prize_share, 1.0) + run.felt_missing_cost * place.is_required
        worth += run.prize_share * state.params.unused_rate * place.node.demand
    return worth

"""What the search feels of a route and of a plan: their cost, plus penalties for broken limits."""

from agents.search.state import CURRENT, DISTANCE, LIMITS, LOAD, TIME, State, unsigned
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.batch import Node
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
    change = plan_cost(params, current, run.prize_share) - plan_cost(
        params, accepted, run.prize_share
    )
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
def added_imbalance(state: State, route: Record, more: float) -> float:
    if not state.params.balance_rate:
        return 0.0
    return float(
        episodes.added_imbalance(state.params, state.totals[CURRENT], 1.0 * route.stops, more)
    )


@formula
def least_added(state: State, route: Record, node: Node, more: float) -> float:
    """What `more` stops, of which one is `node`, add to a route at any place. Exact if plain."""
    vehicle = state.fleet[route.kind]
    overload = max(route.delivery + node.demand - load_limit(vehicle.capacity), 0.0)
    added = state.run.penalty[LOAD] * max(overload - route.excess.load, 0.0)
    return float(
        added + vehicle.fixed_cost * (route.stops == 0) + added_imbalance(state, route, more)
    )


@formula
def worth(state: State, customer: int) -> float:
    """What serving it saves, as the search feels it; for a shipment, both its ends."""
    run, worth = state.run, 0.0
    for row in (unsigned(customer), state.places[customer].target):
        place = state.places[row]
        worth += place.loss * max(run.prize_share, 1.0) + run.felt_missing_cost * place.is_required
        worth += run.prize_share * state.params.unused_rate * place.node.demand
    return worth

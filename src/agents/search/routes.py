"""Changing routes, and keeping their schedules and the totals up to date."""

from agents.search.legs import leg
from agents.search.state import CURRENT, NONE, State
from tcvrp_env.jit import formula, routine
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.step import formulas
from tcvrp_env.step.formulas import Record


@formula
def first_route(run: Record) -> int:
    return int(run.customers + 2)


@formula
def head_of(route: int) -> int:
    return route - 1


@formula
def window_cost(terms: Record, node: Record, arrival: float) -> float:
    earliness = formulas.earliness_cost(terms, arrival, node.early)
    return float(earliness + formulas.lateness_cost(terms, arrival, node.late))


@formula
def departure(terms: Record, node: Record, arrival: float) -> float:
    return float(formulas.service_start(terms, arrival, node.early) + node.service)


@formula
def cost(terms: Record, totals: Record, prize_share: float) -> float:
    """What `evaluate` would charge, if `prize_share` is 1."""
    unused = formulas.unused_capacity_cost(terms, terms.vehicles, totals.delivered)
    spread = formulas.spread(totals.routes, totals.served, totals.squared_stops)
    penalties = totals.window_cost + terms.balance_rate * spread + prize_share * unused
    return float(totals.distance + totals.unserved_price + penalties)


@formula
def begin_change(run: Record) -> None:
    run.iteration += 1
    run.pool_size = run.changed_size = 0


@formula
def add_to_pool(state: State, customer: int) -> None:
    run, node = state.run, state.nodes[customer]
    if node.listed_in != run.iteration:
        node.listed_in = run.iteration
        state.pool[run.pool_size] = customer
        run.pool_size += 1


@formula
def mark_changed(state: State, route: int) -> None:
    run, tail = state.run, state.nodes[route]
    if tail.listed_in != run.iteration:
        tail.listed_in = run.iteration
        state.changed[run.changed_size] = route
        run.changed_size += 1


@formula
def join(state: State, first: int, second: int) -> None:
    """Make `second` follow `first`. Like all changes of links, it calls for `reschedule`."""
    one, other = state.nodes[first], state.nodes[second]
    one.next, one.next_place, other.previous = second, other.place, first
    one.length, one.duration = leg(
        state.terms, state.nodes, state.legs_from, one.place, other.place
    )


@formula
def place_after(state: State, customer: int, after: int) -> None:
    node, before = state.nodes[customer], state.nodes[after]
    join(state, customer, before.next)
    join(state, after, customer)
    node.route = before.route
    state.totals[CURRENT].unserved_price -= node.price
    state.run.last_route = max(state.run.last_route, node.route)


@formula
def remove(state: State, customer: int) -> None:
    """Move a customer from its route to the pool."""
    node = state.nodes[customer]
    join(state, node.previous, node.next)
    mark_changed(state, node.route)
    add_to_pool(state, customer)
    node.route = NONE
    state.totals[CURRENT].unserved_price += node.price


@routine
def reschedule(state: State, start: int) -> None:
    """Bring everything up to date after changes behind the node `start`.

    Whoever would now be late, or not fit, goes to the pool, so routes are always legal. Even a
    removal can cause that, where the triangle inequality fails.
    """
    nodes = state.nodes
    route = _drive(state, start)
    while nodes[route].next != NONE:  # the fleet's clock runs on
        head = nodes[route].next
        nodes[head].departure = nodes[route].departure
        route = _drive(state, head)
    _look_back(state.terms, nodes, route)


@formula
def _drive(state: State, start: int) -> int:
    """Set times and sums from `start` to the tail of its route, which is returned."""
    terms, nodes, totals = state.terms, state.nodes, state.totals[CURRENT]
    here, route = nodes[start], nodes[start].route
    mark_changed(state, route)
    _count(totals, nodes[route], -1.0)
    while True:
        row = here.next
        there, arrival = nodes[row], here.departure + here.duration
        load = here.load + there.demand
        is_trip = there.place != here.place  # and not a vehicle that stays at home
        if is_trip and (arrival > there.due or not formulas.fits(terms, load)):
            if row == route:  # late home: the last customer has to go
                row, here = there.previous, nodes[here.previous]
            remove(state, row)
            continue
        there.route, there.load = route, load
        there.stops = here.stops + (row != route)
        there.distance = here.distance + here.length
        there.departure = departure(terms, there, arrival)
        if terms.soft_windows:
            there.window_cost = here.window_cost + is_trip * window_cost(terms, there, arrival)
        if row == route:
            _count(totals, there, 1.0)
            return route  # type: ignore[no-any-return]
        here = there


@formula
def _count(totals: Record, tail: Record, sign: float) -> None:
    totals.distance += sign * tail.distance
    totals.window_cost += sign * tail.window_cost
    totals.delivered += sign * tail.load
    totals.served += sign * tail.stops
    totals.routes += sign * (tail.stops > 0)
    totals.squared_stops += sign * tail.stops * tail.stops


@formula
def _look_back(terms: Record, nodes: Array, tail: int) -> None:
    """Tell each node before `tail` what a delay on its next leg would do."""
    there = nodes[tail]
    deadline, delay_rate = there.due, 0.0
    while there.previous != NONE:
        here = nodes[there.previous]
        if terms.soft_windows:
            arrival = here.departure + here.duration
            if arrival < there.early:  # a wait absorbs the delay
                delay_rate = (0.0 if terms.wait else delay_rate) - terms.early_rate
            elif arrival > there.late and (here.place != DEPOT or there.place != DEPOT):
                delay_rate += terms.late_rate
            here.delay_rate = delay_rate
        here.deadline = deadline
        deadline = min(here.due, deadline - here.duration - here.service)
        there = here


@formula
def copy_changes(state: State, source: Array, target: Array) -> None:
    """Copy the nodes that this iteration has changed."""
    for index in range(state.run.pool_size):
        target[state.pool[index]] = source[state.pool[index]]
    for index in range(state.run.changed_size):
        route = state.changed[index]
        row = head_of(route)
        while row != route:
            target[row] = source[row]
            row = source[row].next
        target[route] = source[route]


@routine
def write_best_tour(state: State) -> None:
    """Write down the accepted plan, if it is the best one."""
    run, nodes, tour = state.run, state.accepted, state.best_tour
    if not run.best_is_accepted:
        return
    run.best_is_accepted, size = False, 0
    for route in range(first_route(run), run.last_route + 1, 2):
        row = head_of(route)
        while row != route:
            tour[size], row = nodes[row].next_place, nodes[row].next
            size += 1
    for index in range(size, len(tour)):
        tour[index] = DEPOT

"""Which customers are worth considering when the fleet need not, and cannot, serve everyone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from tcvrp_env import InputError, Instance, Plan, Rules, evaluate
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, listed_instances
from tcvrp_env.problem.tolerances import load_limit

type Routes = list[list[int]]
Start = Plan | Iterable[Iterable[int]] | None

_ALWAYS_KEPT = 64  # up to so many customers, there is nothing to gain
_CHOICE = 300  # customers, at least, that a greedy route chooses from


def customers_to_consider(instance: Instance, rules: Rules) -> Array:
    """Row numbers, ascending, of the customers that the best plan is likely to choose from.

    A greedy plan shows what a route costs at worst, its unused capacity included. Whoever lies so
    far away that the way there and back alone costs about as much is left out. That argument
    holds for one depot, like vehicles and deliveries alone.
    """
    everyone = np.array(instance.customers)
    has_choice = instance.demand.sum() > 2 * instance.vehicles * instance.capacity
    costs_more = rules.serve_all or rules.soft_windows or rules.balance_penalty
    if instance.features or costs_more or not has_choice or len(everyone) <= _ALWAYS_KEPT:
        return everyone
    routes, dearest = _greedy_plan(instance, rules)
    if np.isinf(dearest):
        return everyone
    # The more stops a route has, the less of its length is the way to the farthest and back.
    served = [customer for route in routes for customer in route]
    limit = dearest * (0.75 + 0.35 / np.sqrt(max(len(served) / len(routes), 1)))
    is_near = _round_trips(instance, limit) <= limit
    is_near[served] = True
    return np.intersect1d(everyone, np.flatnonzero(is_near))


def judged_start(instance: Instance, rules: Rules, start: Plan | Iterable[Iterable[int]]) -> Plan:
    if isinstance(start, Plan):
        given = evaluate(instance, start.routes, rules, start.vehicles)
    else:
        given = evaluate(instance, start, rules)
    if given.violations:
        raise InputError(f"the start breaks the rules: {given.violations[0]}")
    return given


@dataclass(frozen=True)
class Reduced:
    """What a planner works on: the customers to consider and those of its start, renumbered."""

    instance: Instance
    rules: Rules
    start: Routes  # none is empty
    vehicles: list[int]  # of those routes
    whole: Instance
    given: Plan | None  # the start, on the whole instance
    rows: Array  # (nodes,) each node's row in the whole instance

    @staticmethod
    def of(instance: Instance, rules: Rules, start: Start) -> "Reduced":
        [whole] = listed_instances([instance])
        rules = rules.on(whole)
        given = None if start is None else judged_start(whole, rules, start)
        routes, vehicles = (given.routes, given.vehicles) if given else ([], [])
        kept = [*range(whole.depots), *(customer for route in routes for customer in route)]
        rows = np.union1d(customers_to_consider(whole, rules), kept)
        if len(rows) == 1:  # an instance needs a customer, even one that fits no vehicle
            rows = np.arange(2)
        if len(rows) < instance.num_nodes:
            instance = instance.subset(rows[instance.depots :])
        routes = [np.searchsorted(rows, route).tolist() for route in routes]
        return Reduced(instance, rules, routes, vehicles, whole, given, rows)

    def plan(self, routes: Routes, vehicles: Iterable[int] | None = None) -> Plan:
        """Routes of the reduced instance, judged on the whole one."""
        renumbered = [self.rows[route].tolist() for route in routes]
        return evaluate(self.whole, renumbered, self.rules, vehicles)


def _greedy_plan(instance: Instance, rules: Rules) -> tuple[Routes, float]:
    """Routes of customers whose windows are no obstacle, and the dearest one's cost, or inf."""
    price = rules.capacity_penalty * instance.scale / instance.capacity  # of a unit not delivered
    usable = (instance.demand > 0) & (instance.early <= instance.early[DEPOT])
    for _ in range(3):
        routes, costs = _greedy_routes(instance, usable, price)
        plan = evaluate(instance, routes, rules)
        if not plan.violations:
            return routes, max(costs)
        usable &= instance.late >= max(stops[-1].arrival for stops in plan.schedule)
    return [], np.inf


def _greedy_routes(instance: Instance, usable: Array, price: float) -> tuple[Routes, list[float]]:
    """Each route goes on to whoever adds the least way for a unit of demand, while that pays."""
    nodes = np.flatnonzero(usable)
    nodes = nodes[np.isfinite(instance.legs(nodes, DEPOT)[0])]
    nodes = nodes[np.argsort(instance.legs(DEPOT, nodes)[0], kind="stable")]
    routes, costs, slack = [], [], load_limit(instance.capacity) - instance.capacity
    for _ in range(instance.vehicles):
        four_loads = np.searchsorted(instance.demand[nodes].cumsum(), 4 * instance.capacity)
        near = nodes[: max(four_loads, _CHOICE)]
        demand, home = instance.demand[near], instance.legs(near, DEPOT)[0]
        here, way_home, room, route = DEPOT, 0.0, instance.capacity, list[int]()
        cost = least = price * room
        waiting, stops = np.ones(len(near), np.bool_), 0
        while (waiting := waiting & (demand <= room + slack)).any():
            detour = np.where(waiting, instance.legs(here, near)[0] + home - way_home, np.inf)
            if np.isinf(detour[best := (detour / demand).argmin()]):
                break
            here, way_home, room = int(near[best]), home[best], room - demand[best]
            cost, waiting[best] = cost + detour[best] - price * demand[best], False
            route.append(here)
            if cost < least:
                least, stops = cost, len(route)
        routes.append(route[:stops])
        costs.append(least)
        if not stops:
            break
        nodes = nodes[~np.isin(nodes, route[:stops])]
    return routes, costs


def _round_trips(instance: Instance, limit: float) -> Array:
    """(nodes,) the shortest way from the depot to each and back, exact up to `limit`."""
    nodes = np.arange(instance.num_customers + 1)
    if not instance.has_matrix and instance.rounding == "exact":
        return 2 * instance.legs(DEPOT, nodes)[0]
    there = _shortest_ways(lambda node: instance.legs(node, nodes)[0], limit)
    back: Array = _shortest_ways(lambda node: instance.legs(nodes, node)[0], limit)
    return there + back


def _shortest_ways(legs_at: Callable[[int], Array], limit: float) -> Array:
    """Dijkstra's algorithm from the depot, which reads only the rows that lie within `limit`."""
    ways = legs_at(DEPOT).copy()
    settled = np.zeros(len(ways))  # infinite once a node's way is final
    while (unsettled := ways + settled).min() <= limit:
        node = int(unsettled.argmin())
        ways, settled[node] = np.minimum(ways, ways[node] + legs_at(node)), np.inf
    return ways

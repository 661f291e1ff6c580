"""Which customers are worth considering when the fleet need not, and cannot, serve everyone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tcvrp_env import InputError, Instance, Plan, Rules, evaluate
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT

Routes = list[list[int]]

MARGIN = 2.5  # times the fleet's capacity: the demand that is kept to choose from


def promising_customers(
    *,
    distance: Array,
    travel_time: Array,
    demand: Array,
    early: Array,
    late: Array,
    service: Array,
    vehicles: float,
    fleet_clock: bool,
    margin: float = MARGIN,
) -> Array:
    """Row numbers, ascending, of the customers that a good plan is likely to choose from.

    These are the nearest, until their demand would fill the fleet `margin` times, and the few
    beyond them whose large demand makes up for the way. A customer counts towards that only as far
    as its window covers the fleet's working time, so tight or missed windows widen the circle.

    Args:
        distance, travel_time: (nodes,) between the depot, in row 0, and each node.
        demand: (nodes,) as a share of one vehicle's capacity.
        early, late, service: (nodes,) in the unit of `travel_time`, from the depot's opening.
    """
    nearest = 1 + np.argsort(distance[1:], kind="stable")
    nearest = nearest[demand[nearest] <= 1 + 1e-6]
    fill_the_fleet = _until(nearest, demand, vehicles)
    if len(fill_the_fleet) == len(nearest):
        return np.sort(nearest)

    # So many customers, scattered over a disc, lie about its radius / sqrt(count) apart.
    count, edge = len(fill_the_fleet), fill_the_fleet[-1]
    hop, hop_time = distance[edge] / np.sqrt(count), travel_time[edge] / np.sqrt(count)
    at_stops = count * hop_time + service[fill_the_fleet].sum()
    trip = 2 * travel_time[edge] + at_stops / vehicles
    working_time = trip * (vehicles if fleet_clock else 1)
    last_arrival = np.minimum(late, late[DEPOT] - travel_time - service)
    open_for = np.clip(last_arrival - np.maximum(early, travel_time), 0, working_time)
    dependable = demand * open_for / (working_time or 1.0)

    # The length of a route filled with customers like this one.
    per_load = 2 * distance[nearest] + hop / np.maximum(demand[nearest], 1e-9)
    cheapest = nearest[np.argsort(per_load, kind="stable")]
    return np.union1d(
        _until(nearest, dependable, margin * vehicles),
        _until(cheapest, dependable, margin * vehicles / 2),
    )


def customers_to_consider(instance: Instance, rules: Rules, margin: float = MARGIN) -> Array:
    """`promising_customers` of an instance, or everyone if the rules leave no such choice."""
    nodes = np.arange(instance.num_customers + 1)
    if rules.serve_all or rules.soft_windows:  # under soft windows, a far customer may cost less
        return nodes[1:]
    distance, travel_time = np.add(instance.legs(DEPOT, nodes), instance.legs(nodes, DEPOT)) / 2
    return promising_customers(
        distance=distance,
        travel_time=travel_time,
        demand=instance.demand / instance.capacity,
        early=instance.early - instance.early[DEPOT],
        late=instance.late - instance.early[DEPOT],
        service=instance.service,
        vehicles=instance.vehicles,
        fleet_clock=rules.clock == "fleet",
        margin=margin,
    )


@dataclass(frozen=True)
class Reduced:
    """What a planner works on: the customers to consider and those of its start, renumbered."""

    instance: Instance
    start: Routes
    given: Plan  # the start on the whole instance; without one, the plan that serves nobody
    rows: Array  # (nodes,) each node's row in the whole instance

    @staticmethod
    def of(instance: Instance, rules: Rules, start: Iterable[Iterable[int]] | None) -> "Reduced":
        given = evaluate(instance, [] if start is None else start, rules)
        if given.violations:
            raise InputError(f"the start breaks the rules: {given.violations[0]}")
        served = [customer for route in given.routes for customer in route]
        rows = np.union1d(customers_to_consider(instance, given.rules), [DEPOT, *served])
        if len(rows) == 1:  # an instance needs a customer, even one that fits no vehicle
            rows = np.arange(2)
        if len(rows) <= instance.num_customers:
            instance = instance.subset(rows[1:])
        routes = [np.searchsorted(rows, route).tolist() for route in given.routes]
        return Reduced(instance, routes, given, rows)

    def plan(self, routes: Routes) -> Plan:
        """Routes of the reduced instance, judged on the whole one."""
        whole = [self.rows[route].tolist() for route in routes]
        return evaluate(self.given.instance, whole, self.given.rules)


def _until(customers: Array, demand: Array, total: float) -> Array:
    """The first of `customers` whose demand adds up to `total`, or all of them."""
    return customers[: np.searchsorted(np.cumsum(demand[customers]), total) + 1]

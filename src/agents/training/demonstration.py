"""A plan as a sequence of actions for a policy to imitate."""

import math
from dataclasses import dataclass

import numpy as np

from tcvrp_env import Instance, Plan, evaluate
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT

# Along this oblique line, each of the square's 8 symmetries meets the routes in another order.
# Then their episodes make different mistakes, and the best of them is much better.
_SWEEP = np.array([np.cos(np.pi / 8), np.sin(np.pi / 8)])
_ORDER_NOISE = 0.15  # a policy that starts elsewhere, as in multistart, must still know its way


@dataclass(frozen=True)
class Demonstration:
    """A plan in the one form that the policy is taught, of the many that cost the same.

    Routes run anticlockwise where they can, and take their turns in a regular order.
    """

    instance: Instance
    routes: list[list[int]]
    kinds: list[int]  # of each route's vehicle
    passes: list[int]  # in the episode's order: the kinds passed over just before each route
    reach: Array  # (routes,) from the depot; infinite for those that must keep their early turn
    metrics: dict[str, float]

    @staticmethod
    def of(plan: Plan, customers: int) -> "Demonstration":
        """`customers` includes those who were left out of the plan's instance."""
        instance, routes = plan.instance, plan.routes
        reach = np.zeros(len(routes))
        for index, (route, trip) in enumerate(zip(plan.routes, plan.trips, strict=True)):
            depot, waits = trip.vehicle.start, any(stop.earliness for stop in trip.stops)
            reach[index] = instance.legs(depot, route)[0].max()
            if _is_clockwise(instance, depot, route) and not waits:
                turned = [*routes[:index], route[::-1], *routes[index + 1 :]]
                cost = evaluate(instance, turned, plan.rules, plan.vehicles).cost
                routes = turned if math.isclose(cost, plan.cost) else routes
        if plan.rules.clock == "fleet" and routes:
            end = plan.schedule[-1][-1].arrival
            is_urgent = np.array([instance.late[route].min() < end for route in routes])
            may_be_early = instance.early.max() > instance.early[DEPOT]
            reach[is_urgent | may_be_early | bool(instance.features)] = np.inf
        metrics = plan.parts | {"cost": plan.cost, "served_share": plan.served / customers}
        kinds = [instance.kind_of(vehicle) for vehicle in plan.vehicles]
        return Demonstration(instance, routes, kinds, _passes(plan.actions), reach, metrics)

    def actions(self, coords: Array, order: str, rng: np.random.Generator) -> Array:
        """Up to the last route's end. `coords` are as the policy is shown them."""
        noise = rng.uniform(-_ORDER_NOISE, _ORDER_NOISE, len(self.routes))
        if order == "far":
            turns = -self.reach * (1 + noise)
        elif order == "around":
            x, y = (coords - coords[DEPOT]).T
            angles = np.array([np.arctan2(y[own].sum(), x[own].sum()) for own in self.routes])
            turns = (angles - rng.permutation(angles)[:1]) % (2 * np.pi)
        else:
            along = coords @ _SWEEP
            turns = np.array([along[route].mean() for route in self.routes]) + noise * along.std()
        ranks = np.lexsort([np.where(np.isinf(self.reach), -np.inf, turns), np.array(self.kinds)])
        tour = []
        for passes, index in zip(self.passes, ranks, strict=True):
            tour += [*[DEPOT] * passes, *self.routes[index], DEPOT]
        return np.array(tour, np.int64)


def _passes(actions: list[int]) -> list[int]:
    """For each route, how often the episode takes action 0 at home just before it."""
    stops = np.flatnonzero(actions)
    between: Array = np.diff(stops, prepend=-2) - 2  # one of those actions ends the route before
    return [int(count) for count in between[between >= 0]]


def _is_clockwise(instance: Instance, depot: int, route: list[int]) -> bool:
    x, y = (instance.positions[route] - instance.positions[depot]).T
    return bool(x[:-1] @ y[1:] < y[:-1] @ x[1:])

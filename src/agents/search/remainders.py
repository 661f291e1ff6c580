"""Search on what is left of a day, where customers may already have their vehicles."""

import threading
from collections.abc import Sequence

from agents.planning.budget import Budget
from agents.search.annealing import Annealing
from agents.search.planners import compile_search
from agents.search.state import State
from tcvrp_env import Instance, Rules
from tcvrp_env.problem.driving import Driver
from tcvrp_env.problem.remainder import Remainder
from tcvrp_env.problem.rules import UNSERVED_SURCHARGE

type Tours = Sequence[tuple[int, list[int]]]  # a kind of the remainder, and rows of the whole day


def search_remainder(
    remainder: Remainder, rules: Rules, start: Tours, budget: Budget, seed: int = 0
) -> Tours:
    """From as much of `start` as is still legal. A budget of 0 only inserts the others."""
    compile_search()
    instance, driver = remainder.instance, Driver(remainder.instance, rules.on(remainder.instance))
    legal = [
        (kind, _legal_part(driver, kind, remainder.allowed(kind, route))) for kind, route in start
    ]
    kinds, routes = [kind for kind, route in legal if route], [route for _, route in legal if route]

    def bind(state: State) -> None:
        state.fleet["fixed_cost"] -= remainder.ways_home
        state.places["is_at_depot"][: instance.num_nodes] = at_depot = remainder.at_depot
        state.run["has_owners"] = bool(remainder.owners) or at_depot.any()
        state.run["real_depots"] = remainder.real_depots
        for row, (kind, move_cost) in remainder.owners.items():
            place = state.places[row]
            place["owner"], place["move_cost"] = kind, move_cost
            if place["is_required"]:  # where not all can be served, a promise comes first
                place["loss"] += UNSERVED_SURCHARGE * instance.scale
        state.totals["loss"] = state.places["loss"].sum()

    annealing = Annealing(instance, rules, seed, routes, instance.vehicles_of(kinds), bind)
    annealing.extend()
    if budget.left():
        annealing.run(budget, threading.Event())
    return [
        (instance.kind_of(vehicle), remainder.rows[route].tolist())
        for route, vehicle in zip(*annealing.best, strict=True)
    ]


def _legal_part(driver: Driver, kind: int, route: list[int]) -> list[int]:
    """Without the first late stop, or else the last stop, until no rule is broken."""
    instance: Instance = driver.instance
    while route and (trip := next(driver.drive([route], [instance.fleet[kind]]))).violations:
        late = (stop.node for stop in trip.stops if stop.lateness and stop.node in route)
        dropped = next(late, route[-1])
        route = [each for each in route if each not in (dropped, instance.partner[dropped])]
    return route

"""OR-Tools' routing solver, under any rules. It cannot see the balance term."""

import functools
import math
from typing import Any

import numpy as np

from agents.baselines.driver import Solver
from agents.baselines.model import Model
from agents.planning.budget import Budget
from agents.reduction import Routes, Start
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.errors import check_choice
from tcvrp_env.problem.instance import DEPOT

METAHEURISTICS = (
    *("guided_local_search", "simulated_annealing", "tabu_search", "generic_tabu_search"),
    "greedy_descent",
)
# Penalties per step of time must be whole numbers, so cost is counted much finer than time.
_COST_STEPS = 1e10
_DAY = 86_400  # seconds
_PATIENCE = 2e-4  # seconds for each iteration and pair of nodes, far more than is ever needed


def solve_ortools(
    instance: Instance,
    rules: str | Rules,
    *,
    seconds: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
    start: Start = None,
    metaheuristic: str = "guided_local_search",
) -> Plan:
    """OR-Tools' best plan within `seconds` (1 by default), no worse than `start`.

    `iterations` counts the solutions that it moves through instead.

    Raises:
        SolverError: it found no legal plan.
    """
    check_choice("metaheuristic", metaheuristic, METAHEURISTICS)
    try:
        from ortools.constraint_solver import pywrapcp, routing_enums_pb2
    except ImportError:
        raise InputError("OR-Tools is not installed: pip install ortools") from None
    rules = Rules.of(rules)
    params = pywrapcp.DefaultRoutingSearchParameters()
    params.time_limit.FromSeconds(_DAY)  # OR-Tools warns if a model is closed without a limit
    first_solutions = routing_enums_pb2.FirstSolutionStrategy
    params.first_solution_strategy = (
        first_solutions.PARALLEL_CHEAPEST_INSERTION
        if rules.serve_all
        else first_solutions.PATH_CHEAPEST_ARC
    )
    metaheuristics = routing_enums_pb2.LocalSearchMetaheuristic
    params.local_search_metaheuristic = getattr(metaheuristics, metaheuristic.upper())
    solver = Solver("OR-Tools", functools.partial(_run, pywrapcp, params), _COST_STEPS)
    return solver.solve(instance, rules, seconds, iterations, seed, start)


def _run(
    library: Any,
    params: Any,
    model: Model,
    budget: Budget,
    seed: int,
    start: Routes,
    *,
    chained: bool,
) -> Routes | None:
    manager = library.RoutingIndexManager(len(model.demand), model.vehicles, DEPOT)
    routing = library.RoutingModel(manager)
    routing.solver().ReSeed(seed)
    routing.SetArcCostEvaluatorOfAllVehicles(
        routing.RegisterTransitMatrix(model.distances.tolist())
    )
    demand = routing.RegisterUnaryTransitVector(model.demand.tolist())
    routing.AddDimension(demand, 0, model.capacity, True, "load")
    _add_time(routing, manager, model, chained)
    _add_choice_of_customers(routing, manager, model, chained)

    routing.CloseModelWithParameters(params)
    indices = [[manager.NodeToIndex(customer) for customer in route] for route in start]
    first = routing.ReadAssignmentFromRoutes(indices, True) if start else None
    if budget.timed:
        params.time_limit.FromNanoseconds(int(budget.left() * 1e9))
    else:
        params.solution_limit = max(math.ceil(budget.amount), 1)
        # Where no other solution exists, a metaheuristic would look for one forever.
        patience = _PATIENCE * (budget.amount + 10) * model.distances.size
        params.time_limit.FromNanoseconds(int(patience * 1e9))
    if first is None:
        solution = routing.SolveWithParameters(params)
    else:
        solution = routing.SolveFromAssignmentWithParameters(first, params)
    if solution is None:
        return None
    routes = [_route(routing, manager, solution, vehicle) for vehicle in range(model.vehicles)]
    return [route for route in routes if route]


def _add_time(routing: Any, manager: Any, model: Model, chained: bool) -> None:
    """A node's time is its start of service, and slack is waiting."""
    rules = model.rules
    transit = routing.RegisterTransitMatrix((model.durations + model.service[:, None]).tolist())
    longest_wait = int(model.early.max()) if rules.wait else 0
    # A free start would let a vehicle evade the price of being early.
    routing.AddDimension(transit, longest_wait, model.horizon, not chained, "time")
    time = routing.GetDimensionOrDie("time")
    early_rate = round(rules.early_penalty * model.speed)
    late_rate = round(rules.late_penalty * model.speed)
    if rules.wait and early_rate:
        time.SetSlackCostCoefficientForAllVehicles(early_rate)

    starts = [routing.Start(vehicle) for vehicle in range(model.vehicles)]
    ends = [routing.End(vehicle) for vehicle in range(model.vehicles)]
    customers = [manager.NodeToIndex(node) for node in np.flatnonzero(model.possible).tolist()]
    for index in (*customers, *ends):
        node = manager.IndexToNode(index)
        early, late = int(model.early[node]), int(model.late[node])
        if rules.wait:
            time.CumulVar(index).SetMin(early)
        elif early > 0:
            time.SetCumulVarSoftLowerBound(index, early, early_rate)
        if not rules.soft_windows:
            time.CumulVar(index).SetMax(late)
        elif late < model.horizon:
            time.SetCumulVarSoftUpperBound(index, late, late_rate)
    if chained:
        time.CumulVar(starts[0]).SetValue(0)
        for vehicle, start in enumerate(starts):  # an unused vehicle could wait for free
            in_use = routing.ActiveVehicleVar(vehicle)
            routing.solver().Add(time.SlackVar(start) <= longest_wait * in_use)
        for leaves, last_is_home in zip(starts[1:], ends, strict=False):
            routing.solver().Add(time.CumulVar(leaves) == time.CumulVar(last_is_home))


def _add_choice_of_customers(routing: Any, manager: Any, model: Model, chained: bool) -> None:
    """A customer is mandatory only where a vehicle is sure to be there for it."""
    one_each = model.rules.serve_all and not chained and model.vehicles >= model.possible.sum()
    for node in range(1, len(model.demand)):
        index = manager.NodeToIndex(node)
        if not (one_each and model.direct[node]):
            routing.AddDisjunction([index], int(model.prize[node]))
        if not model.possible[node]:
            routing.ActiveVar(index).SetValue(0)


def _route(routing: Any, manager: Any, solution: Any, vehicle: int) -> list[int]:
    route, index = [], routing.Start(vehicle)
    while not routing.IsEnd(index := solution.Value(routing.NextVar(index))):
        route.append(manager.IndexToNode(index))
    return route

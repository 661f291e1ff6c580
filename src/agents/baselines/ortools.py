"""OR-Tools' routing solver, under any rules. It cannot see the balance term."""

import functools
import math
import signal
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agents.baselines.driver import Solver
from agents.baselines.model import Model, Tours
from agents.baselines.ortools_data import Formulation, unsupported
from agents.planning.budget import Budget
from agents.reduction import Start
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.errors import check_choice

METAHEURISTICS = (
    *("guided_local_search", "simulated_annealing", "tabu_search", "generic_tabu_search"),
    "greedy_descent",
)
_RATE_STEPS = 1e5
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
        from ortools.util.optional_boolean_pb2 import BOOL_TRUE
    except ImportError:
        raise InputError("OR-Tools is not installed: pip install ortools") from None
    rules = Rules.of(rules)
    params = pywrapcp.DefaultRoutingSearchParameters()
    first_solutions = routing_enums_pb2.FirstSolutionStrategy
    params.first_solution_strategy = (
        first_solutions.PARALLEL_CHEAPEST_INSERTION
        if rules.serve_all or instance.shipments
        else first_solutions.PATH_CHEAPEST_ARC
    )
    if rules.serve_all:  # a customer who is left out may need another one moved to make room
        params.local_search_operators.use_relocate_and_make_active = BOOL_TRUE
    metaheuristics = routing_enums_pb2.LocalSearchMetaheuristic
    params.local_search_metaheuristic = getattr(metaheuristics, metaheuristic.upper())
    solver = Solver("OR-Tools", functools.partial(_run, pywrapcp, params), unsupported, _RATE_STEPS)
    return solver.solve(instance, rules, seconds, iterations, seed, start)


def _run(
    library: Any,
    params: Any,
    model: Model,
    budget: Budget,
    seed: int,
    start: Tours,
    *,
    chained: bool,
) -> Tours | None:
    formulation = Formulation(library, model, chained)
    routing = formulation.routing
    routing.solver().ReSeed(seed)
    with _interruptible(routing):
        _limit(params, model, budget)
        routing.CloseModelWithParameters(params)
        first = routing.ReadAssignmentFromRoutes(formulation.routes(start), True) if start else None
        _limit(params, model, budget)  # closing the model took some of it
        if first is None:
            solution = routing.SolveWithParameters(params)
        else:
            solution = routing.SolveFromAssignmentWithParameters(first, params)
    return None if solution is None else formulation.tours(solution)


@contextmanager
def _interruptible(routing: Any) -> Iterator[None]:
    """Ctrl-C ends the search at its next solution, and takes its usual effect after that."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    # Python sees a signal only in a callback, and no exception could pass from there through C++.
    pressed, weak = threading.Event(), weakref.proxy(routing)  # a cycle there is never collected
    routing.AddAtSolutionCallback(lambda: weak.CancelSearch() if pressed.is_set() else None)
    signal.signal(signal.SIGINT, lambda number, frame: pressed.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed.is_set():
        signal.raise_signal(signal.SIGINT)


def _limit(params: Any, model: Model, budget: Budget) -> None:
    seconds = budget.left()
    if not budget.timed:
        params.solution_limit = max(math.ceil(budget.amount), 1)
        # Where no other solution exists, a metaheuristic would look for one forever.
        seconds = _PATIENCE * (budget.amount + 10) * model.distances.size
    params.time_limit.FromNanoseconds(int(seconds * 1e9))

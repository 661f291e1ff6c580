"""PyVRP's iterated local search, under any rules with hard windows."""

import itertools
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pyvrp
from pyvrp import search
from pyvrp.exceptions import PenaltyBoundWarning

from agents.baselines.driver import Solver
from agents.baselines.model import Model
from agents.planning.budget import Budget
from agents.reduction import Routes, Start
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT
from tcvrp_env.problem.plan import split_routes

_INFEASIBLE = np.iinfo(np.int64).max  # the cost that PyVRP gives such a solution
# PyVRP's own settings suit runs of minutes. These do better in seconds.
_PENALTY_UPDATE_INTERVAL = 50  # iterations
_NEIGHBOURS, _MOST_PERTURBED = 20, 10
_LOAD_WORTH = 5  # times the mean distance from the depot
_HISTORY_PER_SECOND = 40  # of late acceptance, on up to 100 customers
_ITERATIONS_PER_SECOND = 4000  # roughly, to size the history for a budget of iterations


def solve_pyvrp(
    instance: Instance,
    rules: str | Rules,
    *,
    seconds: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
    start: Start = None,
) -> Plan:
    """PyVRP's best plan within `seconds` (1 by default) or `iterations`, no worse than `start`.

    Raises:
        SolverError: it found no legal plan.
    """
    rules = Rules.of(rules)
    if rules.soft_windows:
        raise InputError("PyVRP has no soft windows: use the method 'search' or 'ortools'")
    return Solver("PyVRP", _run, cost_steps=1e6).solve(
        instance, rules, seconds, iterations, seed, start
    )


def _run(model: Model, budget: Budget, seed: int, start: Routes, *, chained: bool) -> Routes | None:
    """PyVRP is stronger with required clients, so prizes stand in only if not everyone fits."""
    has_room = model.demand[model.direct].sum() <= model.vehicles * model.capacity
    if model.rules.serve_all and has_room:
        routes = _search(model, model.direct, budget, seed, start, chained)
        if routes is not None:
            return routes
        budget = budget.part(1.0 if budget.timed else 0.5)
    nobody = np.zeros_like(model.direct)
    if (share := _prize_share(model)) < 1:
        start = _search(model, nobody, budget.part(0.8), seed, start, chained, share) or start
        budget = budget.part(1.0 if budget.timed else 0.2)
    return _search(model, nobody, budget, seed, start, chained)


def _prize_share(model: Model) -> float:
    """Prizes far above the cost of driving hold PyVRP in the first plan that fills the fleet
    exactly. So it begins with this share of them, at which a full load is worth some trips."""
    demand, prizes = model.demand[model.possible].sum(), model.prize.sum()
    if model.rules.serve_all or demand <= model.vehicles * model.capacity or not prizes:
        return 1.0
    return float(_LOAD_WORTH * _reach(model) / (prizes / demand * model.capacity))


def _reach(model: Model) -> float:
    """The mean distance from the depot."""
    return max(float(model.distances[DEPOT, model.possible].mean()), 1.0)


def _search(
    model: Model,
    required: Array,
    budget: Budget,
    seed: int,
    start: Routes,
    chained: bool,
    prize_share: float = 1.0,
) -> Routes | None:
    """`pyvrp.solve`, but with penalties that begin at the instance's own scale."""
    customers = np.flatnonzero(model.possible)
    model = replace(model, prize=np.rint(model.prize * prize_share))
    data = _problem_data(model, customers, required, chained)
    rng = pyvrp.RandomNumberGenerator(seed=seed)
    wait_weight = search.NeighbourhoodParams().weight_wait_time * model.speed
    neighbours = search.compute_neighbours(
        data, search.NeighbourhoodParams(wait_weight, _NEIGHBOURS)
    )
    perturbation = search.PerturbationManager(search.PerturbationParams(1, _MOST_PERTURBED))
    local_search = search.LocalSearch(data, rng, neighbours, perturbation)
    for operator in search.OPERATORS:
        if operator.supports(data):
            local_search.add_operator(operator(data))

    penalties = _penalties(model, required)
    first = _solution(data, customers, start, chained)
    if not start:
        first = pyvrp.Solution.make_random(data, rng)
    if not start or not first.is_feasible():
        first = local_search(first, penalties.max_cost_evaluator(), exhaustive=True)
    iterations = itertools.count()

    def stop(best_cost: int) -> bool:
        gives_up = best_cost == _INFEASIBLE and required.any()
        return budget.left(next(iterations)) <= (budget.amount / 2 if gives_up else 0)

    seconds = budget.amount / (1 if budget.timed else _ITERATIONS_PER_SECOND)
    history = _HISTORY_PER_SECOND * seconds * min(100 / len(customers), 1) ** 1.5
    true_best = _TrueBest(first, prize_share)
    params = pyvrp.IteratedLocalSearchParams(
        history_length=int(np.clip(history, 20, 300)), callbacks=true_best
    )
    algorithm = pyvrp.IteratedLocalSearch(data, penalties, local_search, first, params)
    with warnings.catch_warnings(action="ignore", category=PenaltyBoundWarning):
        algorithm.run(stop, collect_stats=False)
    best = true_best.solution
    if not best.is_feasible():
        return None
    visits = (visit for route in best.routes() for visit in route)
    return split_routes(customers[visit.idx] if visit.is_client() else DEPOT for visit in visits)


class _TrueBest(pyvrp.IteratedLocalSearchCallbacks):
    """Keeps the solution that is best at the full prizes."""

    def __init__(self, first: pyvrp.Solution, prize_share: float) -> None:
        self.solution, self.prize_share = first, prize_share

    def on_iteration(
        self,
        current: pyvrp.Solution,
        candidate: pyvrp.Solution,
        best: pyvrp.Solution,
        cost_evaluator: pyvrp.CostEvaluator,
    ) -> None:
        self.solution = min(self.solution, candidate, best, key=self._rank)

    def _rank(self, solution: pyvrp.Solution) -> tuple[bool, float]:
        missed = solution.uncollected_prizes() / self.prize_share
        return not solution.is_feasible(), solution.distance() + missed


def _problem_data(
    model: Model, customers: Array, required: Array, chained: bool
) -> pyvrp.ProblemData:
    clients = [
        pyvrp.Client(
            location=node,
            delivery=[int(model.demand[node])],
            service_duration=int(model.service[node]),
            tw_early=int(model.early[node]),
            tw_late=int(model.late[node]),
            prize=0 if required[node] else int(model.prize[node]),
            required=bool(required[node]),
        )
        for node in customers.tolist()
    ]
    # One vehicle that reloads at the depot keeps the fleet's clock exactly.
    fleet = pyvrp.VehicleType(
        num_available=1 if chained else model.vehicles,
        capacity=[model.capacity],
        tw_late=int(model.late[DEPOT]),
        reload_depots=[DEPOT] if chained else [],
        max_reloads=model.vehicles - 1 if chained else 0,
    )
    locations = [pyvrp.Location(0, 0) for _ in model.demand]  # only the matrices are read
    depots = [pyvrp.Depot(location=DEPOT)]
    matrices: tuple[list[Any], list[Any]] = [model.distances], [model.durations]
    return pyvrp.ProblemData(locations, clients, depots, [fleet], *matrices)


def _penalties(model: Model, required: Array) -> pyvrp.PenaltyManager:
    """The costs of a step of overload and of lateness, which PyVRP adapts from here."""
    reach = _reach(model)
    prize = float(model.prize[~required].max())
    mean_demand = max(float(model.demand[model.possible].mean()), 1.0)
    per_load, per_time = 0.2 * reach / mean_demand, 2 * model.speed
    if model.rules.serve_all:
        per_load, per_time = (each * (1 + prize / reach) for each in (per_load, per_time))
    else:  # overloading must cost more than leaving as much room
        per_load += 2 * float(model.prize[model.possible].mean()) / mean_demand
    # At its highest, one step outweighs any gain, as far as int64 can hold the product.
    worst_violation = max(float(model.horizon) * 10, float(model.demand.sum()), 1.0)
    highest = min(2 * (prize + reach), 1e18 / worst_violation)
    params = pyvrp.PenaltyParams(
        solutions_between_updates=_PENALTY_UPDATE_INTERVAL, min_penalty=1e-6, max_penalty=highest
    )
    return pyvrp.PenaltyManager(([per_load], per_time, per_time), params)


def _solution(
    data: pyvrp.ProblemData, customers: Array, routes: Routes, chained: bool
) -> pyvrp.Solution:
    clients = [np.searchsorted(customers, route).tolist() for route in routes]
    if not chained or not routes:
        return pyvrp.Solution(data, clients)
    reload = pyvrp.Activity(pyvrp.ActivityType.DEPOT, DEPOT)
    trips = [[pyvrp.Activity(pyvrp.ActivityType.CLIENT, each) for each in trip] for trip in clients]
    activities = [activity for trip in trips for activity in (reload, *trip)]
    return pyvrp.Solution(data, [pyvrp.Route(data, activities[1:], 0)])

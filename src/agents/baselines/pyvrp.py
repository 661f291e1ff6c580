"""PyVRP's iterated local search, under any rules with hard windows."""

import itertools
import warnings

import numpy as np
import pyvrp
from pyvrp import search
from pyvrp.exceptions import PenaltyBoundWarning

from agents.baselines.driver import Solver
from agents.baselines.model import Model, Tours
from agents.baselines.pyvrp_data import Formulation, unsupported
from agents.baselines.units import long_leg
from agents.planning.budget import Budget
from agents.reduction import Start
from tcvrp_env import Instance, Plan, Rules
from tcvrp_env.problem.geometry import Array

_INFEASIBLE = np.iinfo(np.int64).max  # the cost that PyVRP gives such a solution
_RATE_STEPS = 1e3  # finer costs would leave its penalties too little room in int64
_LOAD_WORTH = 5  # times the mean cost of the way from the depot

# PyVRP's own settings suit runs of minutes. A budget too short for them gets these.
_PENALTY_UPDATE_INTERVAL = 50  # iterations
_MOST_PERTURBED = 10
_HISTORY_PER_SECOND = 75  # of late acceptance, on up to 100 customers
_ITERATIONS_PER_SECOND = 4000  # roughly, to size the history for a budget of iterations
# With these features they showed no gain, so PyVRP keeps its own, and starts as strict as it does.
_NEEDS_OWN_SETTINGS = {"mixed_fleet", "vehicle_costs", "shipments"}
_STRICT = np.array([2_500, 25_000, 25_000])  # times our first penalties: load, time, distance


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
    solver = Solver("PyVRP", _run, unsupported, _RATE_STEPS)
    return solver.solve(instance, Rules.of(rules), seconds, iterations, seed, start)


def _run(model: Model, budget: Budget, seed: int, start: Tours, *, chained: bool) -> Tours | None:
    """PyVRP is stronger with required clients, so prizes stand in only if not everyone fits."""
    loads = (model.demand[model.expected].sum(), model.pickup[model.expected].sum())
    if model.expected.any() and max(loads) <= model.room:
        tours = _search(model, model.expected, budget, seed, start, chained)
        if tours is not None:
            return tours
        budget = budget.part(1.0 if budget.timed else 0.5)
    nobody = np.zeros_like(model.expected)
    if (share := _prize_share(model)) < 1:
        start = _search(model, nobody, budget.part(0.8), seed, start, chained, share) or start
        budget = budget.part(1.0 if budget.timed else 0.2)
    return _search(model, nobody, budget, seed, start, chained)


def _prize_share(model: Model) -> float:
    """Prizes far above the cost of driving hold PyVRP in the first plan that fills the fleet
    exactly. So it begins with this share of them, at which a full load is worth some trips."""
    demand = model.demand.sum()
    if model.rules.serve_all or demand <= model.room or not model.prize.any():
        return 1.0
    full_load = model.prize.sum() / demand * model.room / model.vehicles
    return float(_LOAD_WORTH * _reach(model) / full_load)


def _search(
    model: Model,
    required: Array,
    budget: Budget,
    seed: int,
    start: Tours,
    chained: bool,
    prize_share: float = 1.0,
) -> Tours | None:
    """`pyvrp.solve`, but with penalties that begin at the instance's own scale."""
    has_choice = (model.possible & ~required).any()
    prizes = np.rint(model.prize * prize_share) * ~required if has_choice else 0 * model.demand
    formulation = Formulation(model, required, prizes, chained)
    data, rng = formulation.data, pyvrp.RandomNumberGenerator(seed=seed)
    history, perturbation = _effort(model, budget)
    wait_weight = search.NeighbourhoodParams().weight_wait_time * _cost_of_time(model)
    neighbours = search.compute_neighbours(data, search.NeighbourhoodParams(wait_weight))
    local_search = search.LocalSearch(data, rng, neighbours, perturbation)
    for operator in search.OPERATORS:
        if operator.supports(data):
            local_search.add_operator(operator(data))

    penalties = _penalties(model, prizes)
    first = formulation.solution(start) if start else pyvrp.Solution.make_random(data, rng)
    if not start or not first.is_feasible():
        first = local_search(first, penalties.max_cost_evaluator(), exhaustive=True)
    iterations = itertools.count()

    def stop(best_cost: int) -> bool:
        gives_up = best_cost == _INFEASIBLE and required.any()
        return budget.left(next(iterations)) <= (budget.amount / 2 if gives_up else 0)

    params = pyvrp.IteratedLocalSearchParams(history_length=history)
    true_best = _TrueBest(first, prize_share)
    if prize_share < 1:
        params.callbacks = true_best
    algorithm = pyvrp.IteratedLocalSearch(data, penalties, local_search, first, params)
    with warnings.catch_warnings(action="ignore", category=PenaltyBoundWarning):
        best = algorithm.run(stop, collect_stats=False).best
    best = min(best, true_best.solution, key=true_best.rank)
    return formulation.tours(best) if best.is_feasible() else None


def _effort(model: Model, budget: Budget) -> tuple[int, search.PerturbationManager]:
    """A history that lets the search settle within the budget; with time enough, PyVRP's own."""
    seconds = budget.amount / (1 if budget.timed else _ITERATIONS_PER_SECOND)
    history = max(round(_HISTORY_PER_SECOND * seconds * min(100 / model.possible.sum(), 1)), 20)
    usual = pyvrp.IteratedLocalSearchParams().history_length
    if history >= usual or model.instance.features & _NEEDS_OWN_SETTINGS:
        return usual, search.PerturbationManager(search.PerturbationParams())
    return history, search.PerturbationManager(search.PerturbationParams(1, _MOST_PERTURBED))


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
        self.solution = min(self.solution, candidate, best, key=self.rank)

    def rank(self, solution: pyvrp.Solution) -> tuple[bool, float]:
        driving = (
            solution.distance_cost() + solution.duration_cost() + solution.fixed_vehicle_cost()
        )
        return (
            not solution.is_feasible(),
            driving + solution.uncollected_prizes() / self.prize_share,
        )


def _penalties(model: Model, prizes: Array) -> pyvrp.PenaltyManager:
    """The costs of a step of overload, of lateness and of excess distance, which PyVRP adapts."""
    reach, prize, customers = _reach(model), float(prizes.max()), int(model.possible.sum())
    mean_load = max(model.total_load / customers, 1.0)
    rates = np.array([0.2 * reach / mean_load, 2 * _cost_of_time(model), 2 * _cost_of_way(model)])
    if model.rules.serve_all:
        rates *= 1 + prize / reach
    else:  # overloading must cost more than leaving as much room
        rates[0] += 2 * prizes.sum() / customers / mean_load
    # At its highest, one step outweighs any gain, as far as int64 can hold the product.
    stops = max(customers, 10)
    worst_violation = max(
        model.horizon * stops, int(model.distances.max()) * stops, model.total_load
    )
    highest = min(2 * (prize + reach), 1e18 / max(worst_violation, 1))
    params = pyvrp.PenaltyParams(
        solutions_between_updates=_PENALTY_UPDATE_INTERVAL, min_penalty=1e-6, max_penalty=highest
    )
    if model.instance.features & _NEEDS_OWN_SETTINGS and not prize:
        params, rates = pyvrp.PenaltyParams(min_penalty=1e-6, max_penalty=highest), _STRICT * rates
    per_load, per_time, per_way = rates.tolist()
    return pyvrp.PenaltyManager(([per_load], per_time, per_way), params)


def _reach(model: Model) -> float:
    """The mean cost of the way from the nearest depot, with half of a vehicle's fixed cost."""
    ways = model.distances[[kind.start for kind in model.kinds]].min(axis=0)[model.possible]
    way = np.minimum(ways, 2 * long_leg(model.instance)[0] * model.units.length).mean()
    fixed = np.mean([kind.fixed_cost for kind in model.kinds])
    return max(float(way * _cost_of_way(model) + fixed / 2), 1.0)


def _cost_of_way(model: Model) -> float:
    """Of driving one step of distance, in the mean kind of vehicle."""
    costs = [kind.distance_cost + kind.duration_cost / _speed(model) for kind in model.kinds]
    return float(np.mean(costs)) or 1.0


def _cost_of_time(model: Model) -> float:
    """Of driving for one step of time."""
    return _cost_of_way(model) * _speed(model)


def _speed(model: Model) -> float:
    return model.instance.speed * model.units.length / model.units.time

"""Each solver's model allows the plans that `evaluate` allows, and prices them as it does."""

import numpy as np
import pytest
import pyvrp
from random_cases import random_rules, random_variant
from search.brute_force import best_plan

from agents.baselines import ortools_data, pyvrp_data
from agents.baselines.model import Model
from tcvrp_env import Rules, evaluate
from tcvrp_env.problem.instance import FEATURES

CASES = 8  # for each feature alone; ten times as many mix them


def pyvrp_cost(model, plan, chained):
    """In steps, without prizes; None if PyVRP finds the plan illegal."""
    nobody = np.zeros_like(model.possible)
    formulation = pyvrp_data.Formulation(model, nobody, 0 * model.demand, chained)
    solution = formulation.solution(model.tours(plan))
    assert formulation.tours(solution) == model.tours(plan)
    return pyvrp.CostEvaluator([0], 0, 0).cost(solution) if solution.is_feasible() else None


def ortools_cost(model, plan, chained):
    library = pytest.importorskip("ortools.constraint_solver.pywrapcp")
    model.expected = np.zeros_like(model.possible)
    model.prize = 0 * model.demand
    formulation = ortools_data.Formulation(library, model, chained)
    params = library.DefaultRoutingSearchParameters()
    params.time_limit.FromSeconds(5)
    formulation.routing.CloseModelWithParameters(params)
    solution = formulation.routing.ReadAssignmentFromRoutes(
        formulation.routes(model.tours(plan)), False
    )
    return solution.ObjectiveValue() if solution else None


def some_plans(rng, model):
    """The best one, and random ones of the customers that the model has."""
    instance, plans = model.instance, [best_plan(model.instance, model.rules)]
    for _ in range(4):
        chosen = [each for each in np.flatnonzero(model.possible) if rng.random() < 0.7]
        chosen = [each for each in rng.permutation(chosen).tolist() if not instance.partner[each]]
        chosen += [end for each in model.shipments for end in each[:2]]
        cut = rng.integers(len(chosen) + 1) * (not model.shipments) * (instance.vehicles > 1)
        plans.append(evaluate(instance, [chosen[cut:], chosen[:cut]], model.rules))
    return [plan for plan in plans if plan.routes and len(model.tours(plan)) == len(plan.routes)]


@pytest.mark.parametrize("feature", [*FEATURES, None])
@pytest.mark.parametrize(
    ("data", "cost"), [(pyvrp_data, pyvrp_cost), (ortools_data, ortools_cost)], ids=["py", "or"]
)
def test_legality_and_cost_agree_with_evaluate(data, cost, feature):
    legal = 0
    for seed in range(CASES if feature else 10 * CASES):
        rng = np.random.default_rng(seed)
        instance = random_variant(rng, 4, feature and [feature])
        rules = Rules.of(random_rules(rng, instance), balance_penalty=0)
        if data is pyvrp_data and rules.soft_windows:
            rules = Rules.of("vrptw", pickups_last=rules.pickups_last)
        if data.unsupported(instance, rules):
            continue
        model = Model(instance, rules, 1e5)
        for plan in some_plans(rng, model):
            steps = cost(model, plan, rules.clock == "fleet" and model.vehicles > 1)
            assert (steps is None) == bool(plan.violations), (seed, plan)
            if steps is not None:
                driving = plan.cost - plan.unused_capacity - plan.unserved_price - plan.lost_prizes
                near = pytest.approx(driving, rel=1e-4, abs=1e-5 * instance.scale)
                assert steps / model.units.cost == near, (seed, plan)
                legal += 1
    assert legal

"""Re-decoding: the policy plans a few neighbouring routes again, as an instance of their own.

The new routes stay if the whole plan is no worse. So more time gives better plans, and the policy
meets instances of the size that it was trained on, however large the whole one is.
"""

from dataclasses import replace

import numpy as np

from agents.planning.budget import Budget
from agents.planning.decoding import Decoding
from agents.planning.planner import Job
from agents.policy.agent import Agent
from tcvrp_env import Plan, evaluate
from tcvrp_env.problem.geometry import Array

_SIZES = (15, 60)  # of a part, in customers; the last route that is added may take it beyond
_SKIP = 0.3  # the chance of passing over a route, so that the same parts seldom come twice
_DECODING = Decoding(episodes=16, symmetries=2)


def redecode(agent: Agent, plan: Plan, job: Job, budget: Budget) -> Plan:
    """The best plan found from `plan`. An iteration is one part."""
    rng, done = np.random.default_rng(job.seed), 0
    while budget.left(done) > 0 and not job.stop.is_set():
        again = _with_part_again(agent, plan, *_part(plan, rng), int(rng.integers(8)))
        plan, done = min(again, plan, key=lambda each: each.rank), done + 1
    return plan


def _part(plan: Plan, rng: np.random.Generator) -> tuple[list[int], Array]:
    """Routes near a random customer, and their customers with the nearest of the unserved."""
    instance, size = plan.instance, rng.integers(*_SIZES)
    route_of = np.full(instance.num_nodes, -1)
    for index, route in enumerate(plan.routes):
        route_of[route] = index
    served = np.flatnonzero(route_of >= 0)
    centres = plan.missing if plan.missing and rng.random() < 0.5 else served
    centre = rng.choice(centres if len(centres) else plan.unserved)
    nearest = instance.depots + instance.legs(centre, instance.customers)[0].argsort(kind="stable")

    routes, customers = list[int](), list[int]()
    for index in dict.fromkeys(route_of[nearest].tolist()):
        if index >= 0 and rng.random() >= _SKIP * bool(routes):
            routes.append(index)
            customers += plan.routes[index]
        if len(customers) >= size:
            break
    customers += nearest[route_of[nearest] < 0][: max(len(customers), _SIZES[0])].tolist()
    partners = instance.partner[customers]
    return routes, np.union1d(customers, partners[partners > 0])


def _with_part_again(
    agent: Agent, plan: Plan, routes: list[int], customers: Array, symmetry: int
) -> Plan:
    instance = plan.instance
    kept = [index for index in range(len(plan.routes)) if index not in routes]
    kinds = [instance.kind_of(plan.vehicles[index]) for index in kept]
    free = np.subtract(instance.counts, np.bincount(kinds, minlength=len(instance.fleet)))
    if not len(free_kinds := np.flatnonzero(free)):
        return plan
    fleet = [replace(instance.fleet[kind], count=int(free[kind])) for kind in free_kinds]
    part = instance.subset(customers).replace(fleet=fleet)
    [found] = agent.plans([part], plan.rules, replace(_DECODING, first_symmetry=symmetry))

    # On the fleet clock the order counts, so the new routes take the turn of the first old one.
    at, rows = min(routes, default=len(kept)), np.append(range(instance.depots), customers)
    tours = [plan.routes[index] for index in kept]
    tours[at:at] = [rows[route].tolist() for route in found.routes]
    kinds[at:at] = [free_kinds[part.kind_of(vehicle)] for vehicle in found.vehicles]
    return evaluate(instance, tours, plan.rules, instance.vehicles_of(kinds))

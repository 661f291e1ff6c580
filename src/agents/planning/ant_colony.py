"""The thesis's ant colony, as Stützle and Hoos's MAX-MIN ant system.

An ant is an episode of the batched step, so the mask keeps it within any rules.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from agents.planning.planner import Job, Planner
from agents.planning.ranking import best_episode
from agents.reduction import Reduced
from agents.stepwise import worth_visiting
from tcvrp_env import InputError, Instance, Plan, Rules, evaluate
from tcvrp_env.errors import check_count, check_number
from tcvrp_env.problem.evaluation import plan_of_actions
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, MAX_MATRIX_CUSTOMERS
from tcvrp_env.step.compiled import Episodes
from tcvrp_env.step.observation import VEHICLE, Observation, changing_entries
from tcvrp_env.step.tables import Tables

MAX_ANTS = 1_000
_WAITING_WEIGHT = 0.5  # against driving, in how far away a customer seems
_GOING_HOME = 0.02  # the depot's appeal, as a share of the best customer's
_UNPROMISING = 0.02  # the factor in the appeal of a customer who is not `worth_visiting`
_BEST_EVERY = 4  # colonies: so often the best ant of all lays pheromone, else the colony's best


@dataclass
class AntColony(Planner):
    """An iteration is one colony of `ants`."""

    ants: int = 32
    evaporation: float = 0.2  # the share of the pheromone that each colony replaces
    greed: float = 3.0  # the power of a customer's closeness in an ant's choice

    def __post_init__(self) -> None:
        self.ants = check_count("ants", self.ants, most=MAX_ANTS)
        check_number("greed", self.greed)
        if check_number("evaporation", self.evaporation) > 1:
            raise InputError(f"evaporation is a share from 0 to 1, not {self.evaporation}")

    def prepare(self, rules: Rules) -> None:
        self.plan(Job(Instance([[0, 0], [1, 1]], capacity=1), rules, iterations=1))

    def plan(self, job: Job) -> Plan:
        budget, rng = job.budget(), np.random.default_rng(job.seed)
        reduced = Reduced.of(job.instance, job.rules, job.start)
        size = reduced.instance.num_customers
        check_count("the number of customers for ants", size, most=MAX_MATRIX_CUSTOMERS)
        tables = Tables.of([reduced.instance], job.rules)
        episodes = Episodes(tables, self.ants)
        best = evaluate(reduced.instance, reduced.start, job.rules, reduced.vehicles)
        pheromone = np.ones((episodes.shape[1],) * 2, np.float32)  # from row to column
        for colonies in itertools.count(1):
            actions = self._walk(episodes, tables.observe(), pheromone, rng)
            outcomes = (episodes.states[name] for name in ("missing", "cost", "dead_end"))
            ant = best_episode(reduced.instance, job.rules, actions, *outcomes)
            found = plan_of_actions(reduced.instance, ant.actions, job.rules)
            best = min(best, found, key=lambda plan: plan.rank)
            if not budget.left(colonies):
                break
            self._lay(pheromone, found if colonies % _BEST_EVERY else best)
        return reduced.plan(best.routes, best.vehicles)

    def _walk(
        self, episodes: Episodes, fixed: Observation, pheromone: Array, rng: np.random.Generator
    ) -> Array:
        """Play every ant's episode, and give their actions, (ants, steps)."""
        view, taken = episodes.start(), []
        while not episodes.states["done"].all():
            obs = fixed | changing_entries(*view)
            appeal = _closeness(obs) ** self.greed
            if episodes.tables.layout.entries:
                appeal *= np.where(worth_visiting(obs), 1, _UNPROMISING)
            appeal[:, DEPOT] = _GOING_HOME
            weights = pheromone[obs["here"].argmax(1)] * (appeal + 1e-20) * obs["action_mask"]
            totals = weights.cumsum(1, dtype=np.float64)
            actions = (totals > rng.random((self.ants, 1)) * totals[:, -1:]).argmax(1)
            view, _, _ = episodes.step(actions)
            taken.append(actions)
        return np.stack(taken, 1)

    def _lay(self, pheromone: Array, plan: Plan) -> None:
        """The floor keeps every leg in reach, so that the ants never all walk one plan."""
        pheromone *= 1 - self.evaporation
        for trip, route in zip(plan.trips, plan.routes, strict=True):
            pheromone[[trip.vehicle.start, *route], [*route, DEPOT]] += self.evaporation
        pheromone.clip(0.5 / len(pheromone), 1, out=pheromone)


def _closeness(obs: Observation) -> Array:
    """(ants, nodes): 1 for the legal customer that takes least time to reach and to wait for."""
    clock = obs["vehicle"][:, VEHICLE.index("clock"), None]
    waiting = np.maximum(obs["early"] - clock - obs["travel_time"], 0)
    time = np.where(obs["action_mask"], obs["travel_time"] + _WAITING_WEIGHT * waiting, 1e9) + 1e-20
    time[:, DEPOT] = 1e9
    closeness: Array = np.maximum(time.min(1, keepdims=True) / time, 1e-3)
    return closeness

"""What both solvers share: the reduction, the way to the fleet clock, and the final check."""

import functools
from dataclasses import dataclass
from typing import Protocol

from agents.baselines.fleet_clock import in_sequence
from agents.baselines.model import Model
from agents.errors import SolverError
from agents.planning.budget import Budget
from agents.reduction import Reduced, Routes, Start
from tcvrp_env import Instance, Plan, Rules, evaluate
from tcvrp_env.errors import check_count

# Under a fleet clock: each round's share of the budget, and the share of its customers that may be
# lost to putting its routes in sequence before the vehicles are chained.
_ROUNDS = ((0.15, 0.1), (0.65, 0.0), (0.2, 0.0))


class Run(Protocol):
    def __call__(
        self, model: Model, budget: Budget, seed: int, start: Routes, *, chained: bool
    ) -> Routes | None:
        """The best routes found, if any. `chained` vehicles each leave when the last is home."""


@dataclass(frozen=True)
class Solver:
    name: str
    run: Run
    cost_steps: float  # see Model.of

    def solve(
        self,
        instance: Instance,
        rules: Rules,
        seconds: float | None,
        iterations: int | None,
        seed: int,
        start: Start,
    ) -> Plan:
        _load_kernels()
        budget = Budget.of(seconds, iterations)
        seed = check_count("seed", seed, least=0) % 2**30
        reduced = Reduced.of(instance, rules, start)
        model = Model.of(reduced.instance, rules, self.cost_steps)
        if not model.possible.any():
            return reduced.given
        chained = rules.clock == "fleet" and model.vehicles > 1
        if chained and not rules.soft_windows:
            routes = self._on_fleet_clock(reduced, model, budget, seed)
        else:
            routes = self.run(model, budget, seed, reduced.start, chained=chained)
        if routes is None:
            raise SolverError(f"{self.name} found no plan in {budget}: give it more, or a start")
        plan = reduced.plan(routes)
        if plan.violations:
            raise SolverError(f"{self.name}'s plan breaks the rules: {plan.violations[0]}")
        return plan if start is None else min(plan, reduced.given, key=lambda each: each.rank)

    def _on_fleet_clock(
        self, reduced: Reduced, model: Model, budget: Budget, seed: int
    ) -> Routes | None:
        """Solvers do far better on vehicles that leave together, so they are chained only once
        such routes fail to fit one after another, and then start from the best plan so far."""

        def rank(routes: Routes) -> tuple[bool, int, float]:
            return evaluate(reduced.instance, routes, model.rules).rank

        best, chained = reduced.start or None, False
        shares = [share for share, _ in _ROUNDS]
        for number, (share, tolerated_loss) in enumerate(_ROUNDS):
            part = budget.part(share / sum(shares[number:]) if budget.timed else share)
            routes = self.run(model, part, seed + number, best or [], chained=chained)
            if routes is None:
                continue
            if not chained:
                planned = sum(map(len, routes))
                routes = min(routes, in_sequence(model, routes), key=rank)
                chained = sum(map(len, routes)) < (1 - tolerated_loss) * planned
            best = routes if best is None else min(best, routes, key=rank)
        return best


@functools.cache
def _load_kernels() -> None:
    """A model needs compiled code, which must not be loaded on the solver's time."""
    Model.of(Instance([[0, 0], [1, 1]], capacity=1), Rules(), cost_steps=1.0)

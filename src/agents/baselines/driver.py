"""What both solvers share: the reduction, the way to the fleet clock, and the final check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from agents.baselines.fleet_clock import in_sequence
from agents.baselines.model import Model, Tours
from agents.errors import SolverError
from agents.planning.budget import Budget
from agents.reduction import Reduced, Start
from tcvrp_env import InputError, Instance, Plan, Rules, evaluate
from tcvrp_env.errors import check_count

# Under a fleet clock: each round's share of the budget, and the share of its customers that may be
# lost to putting its routes in sequence before the vehicles are chained.
_ROUNDS = ((0.15, 0.1), (0.65, 0.0), (0.2, 0.0))


class Run(Protocol):
    def __call__(
        self, model: Model, budget: Budget, seed: int, start: Tours, *, chained: bool
    ) -> Tours | None:
        """The best routes found, if any. `chained` vehicles each leave when the last is home."""


@dataclass(frozen=True)
class Solver:
    name: str
    run: Run
    unsupported: Callable[[Instance, Rules], str | None]  # names what it cannot be given
    rate_steps: float  # see Units.of

    def solve(
        self,
        instance: Instance,
        rules: Rules,
        seconds: float | None,
        iterations: int | None,
        seed: int,
        start: Start,
    ) -> Plan:
        budget = Budget.of(seconds, iterations)
        seed = check_count("seed", seed, least=0) % 2**30
        reduced = Reduced.of(instance, rules, start)
        rules = reduced.rules
        if feature := self.unsupported(instance, rules):
            raise InputError(f"{self.name} has no {feature}: use the method 'search'")
        model = Model(reduced.instance, rules, self.rate_steps)
        if not (model.possible.any() and model.kinds):
            return reduced.given or reduced.plan([])
        first = evaluate(reduced.instance, reduced.start, rules, reduced.vehicles)
        chained = rules.clock == "fleet" and model.vehicles > 1
        if chained and not rules.soft_windows:
            found = self._on_fleet_clock(model, budget, seed, first)
        else:
            tours = self.run(model, budget, seed, model.tours(first), chained=chained)
            found = None if tours is None else model.plan(tours)
        plan = reduced.plan(found.routes, found.vehicles) if found else reduced.given
        if plan is None:
            raise SolverError(f"{self.name} found no plan in {budget}: give it more, or a start")
        if plan.violations:
            raise SolverError(f"{self.name}'s plan breaks the rules: {plan.violations[0]}")
        return min(reduced.given or plan, plan, key=lambda each: each.rank)  # on a tie, the start

    def _on_fleet_clock(self, model: Model, budget: Budget, seed: int, first: Plan) -> Plan | None:
        """Solvers do far better on vehicles that leave together, so they are chained only once
        such routes fail to fit one after another, and then start from the best plan so far."""
        plans, chained = [first] if first.routes else [], False
        shares = [share for share, _ in _ROUNDS]
        for number, (share, tolerated_loss) in enumerate(_ROUNDS):
            part = budget.part(share / sum(shares[number:]) if budget.timed else share)
            start = model.tours(_best(plans) or first)
            tours = self.run(model, part, seed + number, start, chained=chained)
            if tours is None:
                continue
            plans.append(planned := model.plan(tours))
            if not chained:
                routes = in_sequence(model.instance, model.rules, planned.routes)
                plans.append(evaluate(model.instance, routes, model.rules))
                kept = min(plans[-2:], key=lambda plan: plan.rank)
                chained = kept.served < (1 - tolerated_loss) * planned.served
                chained |= bool(model.kinds[0].duration_cost)  # a sequence changes the waits
        return _best(plans)


def _best(plans: list[Plan]) -> Plan | None:
    return min(plans, key=lambda plan: plan.rank, default=None)

"""Planners side by side: the same instances, one judge, and paired confidence intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from scipy import stats

from agents.planning.entries import row_names, runs_of, setup_of, timed_plans
from agents.planning.solving import chosen_rules
from agents.planning.tables import GAP, Cell, Number, Table, Tabular
from tcvrp_env import InputError, Instance, KnownSet, Plan, Rules
from tcvrp_env.errors import check_choice
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import listed_instances
from tcvrp_env.problem.plan import COST_PARTS

if TYPE_CHECKING:
    from agents.episodes.making import EnvCode
    from agents.planning.returns import ReturnComparison

BEST_KNOWN = "best known"
SPREAD = "sd of runs"


@dataclass(frozen=True)
class Result:
    """One planner's plans, None where it failed, and its mean seconds for an instance."""

    plans: list[Plan | None]
    seconds: float

    @property
    def costs(self) -> Array:
        """NaN where there is no feasible plan."""
        return np.array([plan.cost if plan and plan.feasible else np.nan for plan in self.plans])

    @property
    def failures(self) -> int:
        return int(np.isnan(self.costs).sum())

    def mean(self, name: str) -> float:
        """Of an attribute of the plans. NaN if one is not feasible, as the rest are biased."""
        return math.nan if self.failures else float(np.mean([getattr(p, name) for p in self.plans]))


@dataclass(frozen=True)
class Comparison(Tabular):
    """A name is a planner's, a group's or, on a set with known costs, "best known".

    Attributes:
        groups: the planners that are runs of one experiment, by the name of their mean.
    """

    results: dict[str, Result]
    reference: str
    rules: Rules
    known: KnownSet | None = None
    groups: dict[str, list[str]] = field(default_factory=dict)

    def costs(self, name: str) -> Array:
        """On each instance. A group's are the means over its runs."""
        if name == BEST_KNOWN and self.known and self.known.costs is not None:
            return self.known.costs
        costs: Array = np.mean([self.results[run].costs for run in self._runs(name)], axis=0)
        return costs

    def gap(self, name: str) -> tuple[float, float]:
        """Mean cost over the reference's, less 1, and half the width of its paired 95% interval.

        On a folder of files it is the mean of each one's gap.
        """
        costs, reference = self.costs(name), self.costs(self.reference)
        units = reference if self.known and self.known.mean_of_gaps else 1
        return paired_gap(costs / units, reference / units)

    def spread(self, name: str) -> float:
        """The sample standard deviation of the gaps of a group's runs."""
        gaps = [self.gap(run)[0] for run in self._runs(name)]
        return float(np.std(gaps, ddof=1)) if len(gaps) > 1 else math.nan

    def table(self) -> Table:
        plans = [plan for result in self.results.values() for plan in result.plans if plan]
        plans = [plan for plan in plans if plan.feasible]
        parts = {
            name.replace("_", " "): name
            for name in COST_PARTS
            if any(getattr(plan, name) for plan in plans)
        }
        rows = [self._row(name, parts) for name in row_names(self.results, self.groups)]
        labels = {"rules": rules_label(self.rules)}
        if self.known and self.known.name:
            labels |= {"set": self.known.name, "instances": str(len(self.known.instances))}
        if self.known and self.known.costs is not None:
            rows.append({"planner": BEST_KNOWN, "cost": Number(self.known.costs.mean())})
        gaps = [f"against {self.reference}", *[SPREAD] * bool(self.groups)]
        return Table(["planner", "cost", *gaps, *parts, "served", "fill", "s each"], rows, labels)

    def _runs(self, name: str) -> list[str]:
        return self.groups.get(name, [name])

    def _row(self, name: str, parts: dict[str, str]) -> dict[str, Cell]:
        runs = [self.results[run] for run in self._runs(name)]
        plans = [plan for run in runs for plan in run.plans]
        result = Result(plans, float(np.mean([run.seconds for run in runs])))
        served = float(np.mean([plan.served if plan else 0 for plan in plans]))
        against = f"against {self.reference}"
        row: dict[str, Cell] = {
            "planner": f"{name}, mean of {len(runs)}" if name in self.groups else name,
            **{column: Number(result.mean(part)) for column, part in parts.items()},
            "cost": Number(result.mean("cost")),
            "served": Number(served, ".1f"),
            "fill": Number(result.mean("fill"), ".0%"),
            "s each": Number(result.seconds),
            SPREAD: Number(self.spread(name), ".2%"),
        }
        if result.failures:
            row[against] = f"{result.failures} of {len(plans)} not feasible"
        elif name != self.reference:
            gap, margin = self.gap(name)
            row[against] = "n/a" if math.isnan(gap) else Number(gap, GAP, margin)
        return row


@overload
def compare(
    instances: Sequence[Instance] | KnownSet,
    planners: Mapping[str, Any],
    rules: str | Rules | None = None,
    *,
    reference: str | None = None,
    pairs: bool = False,
) -> Comparison: ...


@overload
def compare(
    instances: int | Sequence[Instance],
    planners: Mapping[str, Any],
    *,
    env: "EnvCode",
    reference: str | None = None,
) -> "ReturnComparison": ...


def compare(
    instances: int | Sequence[Instance] | KnownSet,
    planners: Mapping[str, Any],
    rules: str | Rules | None = None,
    *,
    reference: str | None = None,
    pairs: bool = False,
    env: "EnvCode | None" = None,
) -> "Comparison | ReturnComparison":
    """Run each planner on all instances, or on a set from `load_set`.

    A planner is a dict of `solve_many`'s keywords, a `Planner`, an `Agent`, a Stable-Baselines3
    model, or a function from an observation to an action. With `pairs`, the last two see pair
    matrices. A list of planners is the runs of one experiment, and also gets their mean.

    Gaps are to `reference`: by default the set's best costs known, else the last planner. The
    rules are by default the set's, else those of the agents, else "vrptw".

    With `env`, the planners play your own environment and are compared by its return. `instances`
    may then be a number, for the environment to draw.
    """
    if env is not None:
        from agents.planning.playing import Trial
        from agents.planning.returns import compare_returns

        if rules or pairs or isinstance(instances, KnownSet):
            raise InputError("env has its own rules and observation: drop rules, pairs and the set")
        return compare_returns(Trial.of(env, instances, seed=0), planners, reference)
    if isinstance(instances, int):
        raise InputError("only an environment can draw instances: give env, or a list of them")
    known = instances if isinstance(instances, KnownSet) else None
    instances = listed_instances(
        instances.instances if isinstance(instances, KnownSet) else instances
    )
    if not instances or not planners:
        raise InputError("a comparison needs at least one instance and one planner")
    if known:
        rules = Rules.of(rules or known.rules)
        known.check_rules(rules)
    best = [BEST_KNOWN] if known and known.costs is not None else []
    entries, groups = runs_of(planners, taken=best)
    reference = reference or [*planners, *best][-1]
    check_choice("reference", reference, [*entries, *groups, *best])
    setups = {name: setup_of(each, pairs) for name, each in entries.items()}
    rules = chosen_rules(rules, (setup.planner for setup in setups.values()))
    results = {name: Result(*timed_plans(each, instances, rules)) for name, each in setups.items()}
    return Comparison(results, reference, rules, known, groups)


def rules_label(rules: Rules) -> str:
    """A preset's name, and whatever differs from it."""
    preset = vars(Rules.of(rules.family))
    changes = [f"{name}={value}" for name, value in vars(rules).items() if value != preset[name]]
    return ", ".join([rules.family, *changes])


def paired_gap(costs: Array, reference: Array) -> tuple[float, float]:
    """mean(costs) / mean(reference) − 1, and half the width of its 95% interval."""
    return paired_difference((costs - reference) / reference.mean())


def paired_difference(differences: Array) -> tuple[float, float]:
    """Their mean, and half the width of its 95% interval."""
    if len(differences) < 2:
        return float(differences.mean()), math.nan
    margin = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return float(differences.mean()), float(margin)

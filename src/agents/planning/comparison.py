"""Planners side by side: the same instances, one judge, and paired confidence intervals."""

import math
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from agents.planning.planner import Job, Planner
from agents.planning.solving import Setup, chosen_rules
from agents.stepwise import Act, play_stepwise
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.errors import check_choice
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import listed_instances
from tcvrp_env.problem.plan import COST_PARTS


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
        """Of an attribute of the plans. NaN if one is not feasible: the rest would flatter."""
        return math.nan if self.failures else float(np.mean([getattr(p, name) for p in self.plans]))


@dataclass(frozen=True)
class Comparison:
    """Prints as a Markdown table, under the name of its rules."""

    results: dict[str, Result]
    reference: str
    rules: Rules

    def gap(self, name: str) -> tuple[float, float]:
        """Mean cost over the reference's, less 1, and half the width of its paired 95% interval."""
        return paired_gap(self.results[name].costs, self.results[self.reference].costs)

    def __str__(self) -> str:
        plans = [plan for result in self.results.values() for plan in result.plans if plan]
        plans = [plan for plan in plans if plan.feasible]
        parts = [name for name in COST_PARTS if any(getattr(plan, name) for plan in plans)]
        header = ["planner", "cost", f"against {self.reference}"]
        header += [name.replace("_", " ") for name in parts]
        rows = [[*header, "served", "fill", "s each"]]
        for name, result in self.results.items():
            if result.failures:
                served = np.mean([plan.served if plan else 0 for plan in result.plans])
                failed = f"{result.failures} of {len(result.plans)} not feasible"
                cells = ["", failed, *[""] * len(parts), f"{served:.1f}", ""]
            else:
                gap = "" if name == self.reference else format_gap(*self.gap(name))
                cells = [f"{result.mean('cost'):.3f}", gap]
                cells += [f"{result.mean(part):.3f}" for part in parts]
                cells += [f"{result.mean('served'):.1f}", f"{result.mean('fill'):.0%}"]
            rows.append([name, *cells, f"{result.seconds:.3f}"])
        return f"Rules: {rules_label(self.rules)}\n\n{markdown_table(rows)}"


def compare(
    instances: Sequence[Instance],
    planners: Mapping[str, Any],
    rules: str | Rules | None = None,
    *,
    reference: str | None = None,
    pairs: bool = False,
) -> Comparison:
    """Run each planner on all instances. Gaps are to `reference`, by default the last planner.

    A planner is a dict of `solve_many`'s keywords, a `Planner`, an `Agent`, a Stable-Baselines3
    model, or a function from an observation to an action. With `pairs`, the last two see pair
    matrices. The rules are by default those of the agents, or "vrptw" if there is none.
    """
    instances = listed_instances(instances)
    if not instances or not planners:
        raise InputError("a comparison needs at least one instance and one planner")
    reference = reference or list(planners)[-1]
    check_choice("reference", reference, planners)
    setups = {name: setup_of(each, pairs) for name, each in planners.items()}
    rules = chosen_rules(rules, (setup.planner for setup in setups.values()))
    results = {name: _run(setup, instances, rules) for name, setup in setups.items()}
    return Comparison(results, reference, rules)


@dataclass
class Stepwise(Planner):
    act: Act
    pairs: bool

    def plan(self, job: Job) -> Plan:
        return play_stepwise(self.act, [job.instance], job.rules, self.pairs)[0]


def setup_of(entry: Any, pairs: bool) -> Setup:
    if isinstance(entry, Mapping):
        return Setup.of(**entry)
    if isinstance(entry, Planner):
        return Setup.of(entry)
    if callable(entry):
        return Setup(Stepwise(entry, pairs))
    sb3 = sys.modules.get("stable_baselines3.common.base_class")  # an optional dependency
    if sb3 and isinstance(entry, sb3.BaseAlgorithm):
        from agents.sb3.models import as_function

        return Setup(Stepwise(as_function(entry), pairs))
    return Setup.of("policy", agent=entry)


def _run(setup: Setup, instances: Sequence[Instance], rules: Rules) -> Result:
    jobs = setup.jobs(instances, rules)
    started = time.perf_counter()
    plans = [each if isinstance(each, Plan) else None for each in setup.outcomes(jobs)]
    if any(job.stop.is_set() for job in jobs):  # searches that were cut short are no result
        raise KeyboardInterrupt
    return Result(plans, (time.perf_counter() - started) / len(jobs))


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


def format_gap(gap: float, margin: float) -> str:
    if math.isnan(gap):
        return "n/a"
    return f"{gap:+.2%}" if math.isnan(margin) else f"{gap:+.2%} ± {100 * margin:.2f}"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Columns are padded, so that it reads in a terminal too."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        for row in (rows[0], rule, *rows[1:])
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

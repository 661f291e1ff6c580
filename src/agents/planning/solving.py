"""`solve` and `solve_many`: every method behind one call, every plan judged by `evaluate`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import agents.planning.methods  # noqa: F401  (registers the built-in planners)
from agents.errors import SolverError
from agents.planning.budget import Budget
from agents.planning.planner import Job, Planner, make_planner
from agents.reduction import Routes
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.errors import check_count
from tcvrp_env.problem.instance import listed_instances

DEFAULT_RULES = "vrptw"
MAX_WORKERS = 256
type Starts = Sequence[Plan | Routes | None]


def solve(
    instance: Instance,
    rules: str | Rules | None = None,
    method: str | Planner | None = None,
    *,
    start: Plan | Routes | None = None,
    **options: Any,
) -> Plan:
    """One instance's plan, from `start` if one is given. The options are `solve_many`'s."""
    return solve_many([instance], rules, method, starts=[start], **options)[0]


def solve_many(
    instances: Iterable[Instance],
    rules: str | Rules | None = None,
    method: str | Planner | None = None,
    **options: Any,
) -> list[Plan]:
    """A plan for each instance, in their order.

    Args:
        rules: by default those of `agent`, or "vrptw" if none is given.
        method: "policy"; "redecode", the policy on a few routes at a time; "hybrid", the policy
            and then search; "search"; "insertion"; "ant-colony"; "pyvrp"; "ortools"; a name given
            to `register_planner`; or a `Planner`. By default "search", or "hybrid" if `agent` or
            `decoding` is given.
        agent: for "policy", "redecode" and "hybrid": an agent, a run's folder or a shipped
            model's name. By default the `shipped_model` for each instance.
        decoding: "greedy", "sampling", "multistart" or, by default, "best". The first plan of
            "hybrid" or "redecode" goes no further than this, and than the budget allows.
        seconds: for each instance, loading and compiling apart; 1 by default.
        iterations: instead of seconds; a `seed` then always gives the same plans.
        workers: threads for "hybrid", "redecode" and "search". Those that instances leave over
            plan the same instances with other seeds.
        starts: a plan, routes or None for each instance, to extend or improve.
        options: any other goes to the method's planner, such as `metaheuristic` to "ortools".
    """
    instances, setup = listed_instances(instances), Setup.of(method, **options)
    jobs = setup.jobs(instances, chosen_rules(rules, [setup.planner]))
    plans = []
    for outcome in setup.outcomes(jobs):
        if isinstance(outcome, SolverError):
            raise outcome
        plans.append(outcome)
    return plans


def chosen_rules(rules: str | Rules | None, planners: Iterable[Planner]) -> Rules:
    """The rules given, else those that the planners bring, else the default."""
    if rules is not None:
        return Rules.of(rules)
    brought = {own for planner in planners if (own := planner.own_rules())}
    if len(brought) > 1:
        raise InputError("the agents were trained under different rules: say which to use")
    return brought.pop() if brought else Rules.of(DEFAULT_RULES)


@dataclass(frozen=True)
class Setup:
    """A planner with its budget: `solve_many`'s options, checked."""

    planner: Planner
    seconds: float | None = None
    iterations: int | None = None
    seed: int = 0
    workers: int = 1
    starts: Starts | None = None

    @staticmethod
    def of(
        method: str | Planner | None = None,
        *,
        seconds: float | None = None,
        iterations: int | None = None,
        seed: int = 0,
        workers: int = 1,
        starts: Starts | None = None,
        **options: Any,
    ) -> "Setup":
        Budget.of(seconds, iterations)  # refuses a bad budget before anything is loaded
        seed = check_count("seed", seed, least=0)
        workers = check_count("workers", workers, most=MAX_WORKERS)
        if isinstance(method, str | None):
            method = make_planner(method, **options)
        elif isinstance(method, type) or not isinstance(method, Planner):
            raise InputError(f"method must be a name or a Planner object, not {method!r}")
        elif options:
            raise InputError(f"give {', '.join(options)} to the planner's constructor")
        return Setup(method, seconds, iterations, seed, workers, starts)

    def jobs(self, instances: Sequence[Instance], rules: Rules) -> list[Job]:
        """Also prepares the planner for them."""
        starts = self.starts or [None] * len(instances)
        if len(starts) != len(instances):
            raise InputError(f"there are {len(starts)} starts for {len(instances)} instances")
        self.planner.prepare(rules)
        return [
            Job(instance, rules, start, self.seconds, self.iterations, self.seed)
            for instance, start in zip(instances, starts, strict=True)
        ]

    def outcomes(self, jobs: Sequence[Job]) -> Iterator[Plan | SolverError]:
        for job, outcome in zip(jobs, self.planner.plan_many(jobs, self.workers), strict=True):
            is_its_plan = isinstance(outcome, Plan) and outcome.rules == job.rules.on(job.instance)
            if not is_its_plan and not isinstance(outcome, SolverError):
                name = type(self.planner).__name__
                raise InputError(f"{name} must return evaluate(job.instance, routes, job.rules)")
            yield outcome

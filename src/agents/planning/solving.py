"""`solve` and `solve_many`: every method behind one call, every plan judged by `evaluate`."""

import functools
import gc
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from os import PathLike
from typing import TYPE_CHECKING, Any

from agents.planning.budget import Budget
from agents.reduction import Routes
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.errors import check_choice, check_count
from tcvrp_env.problem.instance import listed_instances

if TYPE_CHECKING:
    from agents.planning.decoding import Decoding
    from agents.policy.agent import Agent

METHODS = ("hybrid", "policy", "search", "insertion", "pyvrp", "ortools")
SOLVERS = ("pyvrp", "ortools")
MAX_WORKERS = 256
_USED_BY = {
    "agent": ("hybrid", "policy"),
    "decoding": ("hybrid", "policy"),
    "metaheuristic": ("ortools",),
}


def solve(
    instance: Instance,
    rules: str | Rules = "vrptw",
    method: str = "hybrid",
    *,
    start: Plan | Routes | None = None,
    **options: Any,
) -> Plan:
    """One instance's plan, from `start` if one is given. The options are `solve_many`'s."""
    return solve_many([instance], rules, method, starts=[start], **options)[0]


def solve_many(
    instances: Iterable[Instance],
    rules: str | Rules = "vrptw",
    method: str = "hybrid",
    *,
    agent: "Agent | str | None" = None,
    decoding: "str | Decoding | None" = None,
    seconds: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
    workers: int = 1,
    starts: Sequence[Plan | Routes | None] | None = None,
    metaheuristic: str | None = None,
) -> list[Plan]:
    """A plan for each instance, in their order.

    Args:
        method: "policy"; "hybrid", the policy and then search; "search"; "insertion"; "pyvrp";
            or "ortools".
        agent: for the first two, an agent, a run's folder or a shipped model's name. By default
            the shipped model for these rules.
        decoding: "greedy", "sampling", "multistart" or, by default, "best". "hybrid" goes no
            further than this, and than its budget allows.
        seconds: for each instance, loading and compiling apart; 1 by default.
        iterations: instead of seconds; a seed then always gives the same plans.
        workers: threads for "hybrid" and "search". Those that instances leave over search the
            same instances with other seeds.
        starts: a plan, routes or None for each instance, to extend or improve.
        metaheuristic: of "ortools"; guided local search by default.
    """
    instances, rules = listed_instances(instances), Rules.of(rules)
    check_choice("method", method, METHODS)
    routes = [getattr(start, "routes", start) for start in starts or [None] * len(instances)]
    if len(routes) != len(instances):
        raise InputError(f"there are {len(routes)} starts for {len(instances)} instances")
    Budget.of(seconds, iterations)  # refuses a bad budget before anything is loaded
    seed, workers = (
        check_count("seed", seed, least=0),
        check_count("workers", workers, most=MAX_WORKERS),
    )
    if workers > 1 and method in SOLVERS:
        raise InputError(f"{method} runs on one core, so workers={workers} would not help it")
    _check_used(method, agent=agent, decoding=decoding, metaheuristic=metaheuristic)
    loaded, decoding = prepare(method, rules, agent), decoding or "best"

    if loaded and method == "policy":
        if any(start is not None for start in routes):
            raise InputError('the method "policy" takes no start: use "hybrid" or "search"')
        return loaded.plans(instances, rules, decoding, seed)
    if method in ("hybrid", "search"):
        planner = functools.partial(
            _planner(method), rules=rules, agent=loaded, decoding=decoding, seconds=seconds,
            iterations=iterations,
        )  # fmt: skip
        return _search_in_threads(planner, instances, routes, seed, workers)

    options: dict[str, Any] = {"seconds": seconds, "iterations": iterations, "seed": seed}
    if metaheuristic:
        options["metaheuristic"] = metaheuristic
    planner = functools.partial(_planner(method), **(options if method in SOLVERS else {}))
    return [
        planner(instance, rules, start=start)
        for instance, start in zip(instances, routes, strict=True)
    ]


def prepare(method: str, rules: Rules, agent: "Agent | str | None") -> "Agent | None":
    """Load and compile what `method` needs, which no budget pays for. Returns its agent."""
    loaded = _agent(agent, rules) if method in _USED_BY["agent"] else None
    if method != "policy":
        _planner(method)
    return loaded


def _check_used(method: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and method not in _USED_BY[name]:
            users = " or ".join(f'"{each}"' for each in _USED_BY[name])
            raise InputError(f"the method {method!r} uses no {name}: choose {users}")


@functools.cache
def _planner(method: str) -> Callable[..., Plan]:
    planner: Callable[..., Plan]
    if method in SOLVERS:
        from agents.baselines import solve_ortools, solve_pyvrp

        planner = solve_pyvrp if method == "pyvrp" else solve_ortools
    else:
        from agents.planning.hybrid import policy_then_search
        from agents.search import compile_search, insert

        compile_search()
        planner = insert if method == "insertion" else policy_then_search
    # Loading makes a full collection due, which can take longer than a short budget.
    gc.collect()
    return planner


def _agent(agent: "Agent | str | None", rules: Rules) -> "Agent":
    from agents.policy.agent import Agent, load

    if agent is None:
        return shipped_agent(rules)
    if not isinstance(agent, Agent | str | PathLike):
        raise InputError(f"agent is a {type(agent).__name__}: wrap a module in agents.Agent")
    return agent if isinstance(agent, Agent) else load(agent)


def shipped_agent(rules: Rules) -> "Agent":
    return _load_shipped(rules.family)


@functools.cache
def _load_shipped(name: str) -> "Agent":
    from agents.policy.agent import SHIPPED, load

    agent = load(SHIPPED / name)
    agent.plans([Instance([[0, 0], [1, 1]], capacity=1)], decoding="greedy")  # loads the kernels
    return agent


def _search_in_threads(
    planner: Callable[..., Plan],
    instances: list[Instance],
    starts: list[Any],
    seed: int,
    workers: int,
) -> list[Plan]:
    """Ctrl-C ends every search, begun or not, with its best plan so far."""
    stop, tries = threading.Event(), max(workers // max(len(instances), 1), 1)
    with ThreadPoolExecutor(workers) as pool:
        jobs = [
            [pool.submit(planner, instance, start, stop, seed=seed + k) for k in range(tries)]
            for instance, start in zip(instances, starts, strict=True)
        ]
        try:
            wait([job for alike in jobs for job in alike], return_when="FIRST_EXCEPTION")
        except KeyboardInterrupt:
            pass
        finally:
            stop.set()
    return [min((job.result() for job in alike), key=lambda plan: plan.rank) for alike in jobs]

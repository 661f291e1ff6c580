"""What a planner is, and the registry that gives `solve` its methods."""

import inspect
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

from agents.errors import SolverError
from agents.planning.budget import Budget
from agents.reduction import Routes
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.errors import check_choice


@dataclass(frozen=True)
class Job:
    """One instance to plan."""

    instance: Instance
    rules: Rules
    start: Plan | Routes | None = None
    seconds: float | None = None
    iterations: int | None = None
    seed: int = 0
    stop: threading.Event = field(default_factory=threading.Event)  # see `AnytimePlanner`

    def budget(self) -> Budget:
        """Its seconds run from this call."""
        return Budget.of(self.seconds, self.iterations)


@runtime_checkable
class Planner(Protocol):
    """Subclass it and write `plan`. The constructor's keywords are options of `solve`."""

    @abstractmethod
    def plan(self, job: Job) -> Plan:
        """The best routes found, as `evaluate` judges them. Raises `SolverError` if none is."""

    def own_rules(self) -> Rules | None:
        """The rules to plan under if the caller names none."""
        return None

    def prepare(self, rules: Rules) -> None:
        """Load and compile here, where no budget pays for it."""
        return

    def plan_many(self, jobs: Sequence[Job], workers: int) -> Iterator[Plan | SolverError]:
        """An outcome for each job, in order."""
        if workers > 1:
            raise InputError(f"this method runs on one core, so {workers=} would not help it")
        for job in jobs:
            try:
                yield self.plan(job)
            except SolverError as error:
                yield error


class AnytimePlanner(Planner):
    """A planner that is safe in threads, and returns its best plan so far once `job.stop` is set.

    Ctrl-C sets that for every job, begun or not.
    """

    def plan_many(self, jobs: Sequence[Job], workers: int) -> Iterator[Plan]:
        """Workers that the jobs leave over plan the same jobs with other seeds."""
        tries = range(max(workers // max(len(jobs), 1), 1))
        with ThreadPoolExecutor(workers) as pool:
            futures = [
                [pool.submit(self.plan, replace(job, seed=job.seed + k)) for k in tries]
                for job in jobs
            ]
            try:
                every = [future for alike in futures for future in alike]
                cut_short = bool(wait(every, return_when="FIRST_EXCEPTION").not_done)
            except KeyboardInterrupt:
                cut_short = True
            for job in jobs if cut_short else ():
                job.stop.set()
        for alike in futures:
            yield min((future.result() for future in alike), key=lambda plan: plan.rank)


PLANNERS: dict[str, Callable[..., Planner]] = {}


def register_planner[Factory: Callable[..., Planner]](method: str) -> Callable[[Factory], Factory]:
    """A class decorator that makes a planner a `method` of `solve`. The last of a name counts."""
    if not isinstance(method, str):
        raise InputError('give the method a name: @register_planner("name")')

    def register(factory: Factory) -> Factory:
        PLANNERS[method] = factory
        return factory

    return register


def make_planner(method: str | None, **options: Any) -> Planner:
    """An option of None is one not given. The default method uses a policy only if asked to."""
    given = {name: value for name, value in options.items() if value is not None}
    if method is None:
        method = "hybrid" if given.keys() & {"agent", "decoding"} else "search"
    check_choice("method", method, PLANNERS)
    for name in given:
        if not takes_option(method, name):
            users = " or ".join(f'"{each}"' for each in PLANNERS if takes_option(each, name))
            advice = f"choose {users}" if users else "nor does any other"
            raise InputError(f"the method {method!r} uses no {name}: {advice}")
    return PLANNERS[method](**given)


def takes_option(method: str, name: str) -> bool:
    check_choice("method", method, PLANNERS)
    return name in inspect.signature(PLANNERS[method]).parameters

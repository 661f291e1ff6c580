"""The built-in planners. Each imports what it needs when it is used, since torch takes seconds."""

import functools
import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from agents.planning.ant_colony import AntColony
from agents.planning.budget import Budget
from agents.planning.models import shipped_model
from agents.planning.planner import AnytimePlanner, Job, Planner, register_planner
from agents.reduction import judged_start
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.step.params import check_playable

if TYPE_CHECKING:
    from agents.planning.decoding import Decoding
    from agents.policy.agent import Agent

_POLICY_SHARE = 0.1  # of a budget, at most, for the first plan


class _WithAgent(Planner):
    iteration_seconds = 1e-5  # nominal, so that iterations pick the same effort on any machine

    def __init__(self, agent: "Agent | str | None" = None, decoding: "str | Decoding" = "best"):
        from agents.planning.decoding import Decoding
        from agents.policy.agent import PRICES_WAVES, Agent, load

        if not isinstance(agent, Agent | str | PathLike | None):
            from agents.dispatch.agent import DispatchAgent

            if isinstance(agent, DispatchAgent):
                raise InputError(f"the agent {PRICES_WAVES}")
            raise InputError(f"agent is a {type(agent).__name__}: wrap a module in agents.Agent")
        self.agent = load(agent) if isinstance(agent, str | PathLike) else agent
        self.decoding = Decoding.of(decoding)
        self.shipped_used = set[str]()

    def own_rules(self) -> Rules | None:
        return self.agent.rules if self.agent else None

    def prepare(self, rules: Rules) -> None:
        from agents.live.playing import plays_live
        from agents.policy.live import LIVE_ONLY

        if self.agent and plays_live(self.agent):
            raise InputError(LIVE_ONLY)
        _load_shipped(rules.family)  # for its kernels, which any agent needs

    def agent_for(self, instance: Instance, rules: Rules) -> "Agent":
        return self.agent or _load_shipped(shipped_model(instance, rules))

    def note_use(self, job: Job) -> None:
        if not self.agent:
            self.shipped_used.add(shipped_model(job.instance, job.rules))

    def effort(self, agent: "Agent", job: Job, budget: Budget) -> "Decoding | None":
        """The decoding for a first plan that is then improved; None if the budget spares none."""
        from agents.planning.decoding import affordable_decoding

        spare = _POLICY_SHARE * budget.amount * (1 if budget.timed else self.iteration_seconds)
        return affordable_decoding(agent.policy, job.instance, job.rules, self.decoding, spare)


@register_planner("hybrid")
class Hybrid(_WithAgent, AnytimePlanner):
    """The policy's plan, at an effort that the budget can spare, as the start of the search.

    An instance with features that the policy never saw is searched without it, since the search's
    own first plan is better there.
    """

    def prepare(self, rules: Rules) -> None:
        super().prepare(rules)
        _load_search()

    def plan(self, job: Job) -> Plan:
        agent, budget, start = self.agent_for(job.instance, job.rules), job.budget(), job.start
        can_begin = start is None and _can_begin(agent, job) and not job.stop.is_set()
        if can_begin and (effort := self.effort(agent, job, budget)):
            [start] = agent.plans([job.instance], job.rules, effort, job.seed)
            self.note_use(job)
        seconds = budget.left() if budget.timed else None
        return Search().plan(replace(job, start=start, seconds=seconds))


@register_planner("policy")
class Policy(_WithAgent):
    def plan(self, job: Job) -> Plan:
        return next(self.plan_many([job], workers=1))

    def plan_many(self, jobs: Sequence[Job], workers: int) -> Iterator[Plan]:
        """In batches, on torch's threads. The jobs have the same rules and seed."""
        if any(job.start is not None for job in jobs):
            raise InputError('the method "policy" takes no start: use "hybrid" or "search"')
        agents = [self.agent_for(job.instance, job.rules) for job in jobs]
        plans: dict[int, Plan] = {}
        for agent in {id(each): each for each in agents}.values():
            own = [index for index, each in enumerate(agents) if each is agent]
            instances = [jobs[index].instance for index in own]
            self.note_use(jobs[own[0]])
            found = agent.plans(instances, jobs[0].rules, self.decoding, jobs[0].seed)
            plans.update(zip(own, found, strict=True))
        yield from (plans[index] for index in range(len(jobs)))


@register_planner("redecode")
class Redecode(_WithAgent, AnytimePlanner):
    """The policy alone, which plans a few routes at a time again until the budget is spent."""

    iteration_seconds = 0.03

    def plan(self, job: Job) -> Plan:
        from agents.planning.redecoding import redecode

        agent, budget = self.agent_for(job.instance, job.rules), job.budget()
        self.note_use(job)
        if job.start is None:
            effort = self.effort(agent, job, budget) or "greedy"
            [plan] = agent.plans([job.instance], job.rules, effort, job.seed)
        else:
            plan = judged_start(job.instance, job.rules, job.start)
        return redecode(agent, plan, job, budget)


@register_planner("search")
class Search(AnytimePlanner):
    def prepare(self, rules: Rules) -> None:
        _load_search()

    def plan(self, job: Job) -> Plan:
        from agents.search import search

        return search(job.instance, job.rules, stop=job.stop, **_settings(job))


@register_planner("insertion")
class Insertion(Search):
    def plan(self, job: Job) -> Plan:
        from agents.search import insert

        return insert(job.instance, job.rules, job.start)


@register_planner("pyvrp")
class PyVRP(Planner):
    def prepare(self, rules: Rules) -> None:
        _load_solvers()

    def plan(self, job: Job) -> Plan:
        from agents.baselines import solve_pyvrp

        return solve_pyvrp(job.instance, job.rules, **_settings(job))


@register_planner("ortools")
@dataclass
class ORTools(Planner):
    metaheuristic: str = "guided_local_search"

    def prepare(self, rules: Rules) -> None:
        _load_solvers()

    def plan(self, job: Job) -> Plan:
        from agents.baselines import solve_ortools

        return solve_ortools(
            job.instance, job.rules, metaheuristic=self.metaheuristic, **_settings(job)
        )


register_planner("ant-colony")(AntColony)


def _can_begin(agent: "Agent", job: Job) -> bool:
    try:
        check_playable(job.rules, job.instance.features)
    except InputError:
        return False
    return job.instance.features <= agent.features


def _settings(job: Job) -> dict[str, Any]:
    return {name: getattr(job, name) for name in ("seconds", "iterations", "seed", "start")}


@functools.cache
def _load_shipped(name: str) -> "Agent":
    from agents.policy.agent import load
    from agents.policy.cards import SHIPPED

    agent = load(SHIPPED / name)
    agent.plans([Instance([[0, 0], [1, 1]], capacity=1)], decoding="greedy")  # loads the kernels
    return agent


@functools.cache
def _load_search() -> None:
    from agents.search import compile_search

    compile_search()
    gc.collect()  # loading makes a full collection due, which can outlast a short budget


@functools.cache
def _load_solvers() -> None:
    import agents.baselines  # noqa: F401

    gc.collect()

"""The rows of `tcvrp benchmark`: which planners run, and which of them are averaged."""

import importlib.util
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agents.baselines import ortools_data, pyvrp_data
from agents.episodes.spaces import is_routing
from agents.planning.comparison import Comparison, compare
from agents.planning.planner import takes_option
from agents.planning.playing import Trial
from agents.planning.returns import ReturnComparison, compare_returns
from agents.policy.agent import Agent
from agents.policy.storage import read_json
from agents.stepwise import nearest_neighbour
from agents.training.run import SETTINGS
from tcvrp_env import Instance, KnownSet, Rules
from tcvrp_env.live.observation import is_live

_DECODINGS = ["greedy", "best"]
type _Agents = Mapping[str, Agent | None]
_SHIPPED: _Agents = {"policy": None}  # each instance gets the model that suits it


@dataclass(frozen=True)
class Lineup:
    """The planners that the flags name."""

    agents: dict[str, Agent]
    experiments: dict[str, list[str]]  # the agents that are averaged, by a name for them all
    decodings: list[str]  # none for the default
    models: dict[str, Any]
    methods: list[str]
    seconds: float

    def compare(self, known: KnownSet, pairs: bool) -> Comparison:
        """Where no costs are known, between nearest neighbour and a solver."""
        agents = self._labelled_agents()
        if not agents and (known.costs is None or not (self.models or self.methods)):
            agents = _SHIPPED
        planners, uses = self._planners(agents, _DECODINGS)
        reference = None
        if known.costs is None:
            reference, method = solver_for(known.instances, known.rules)
            planners.pop(method, None)  # the reference would run twice
            solver = {reference: {"method": method, "seconds": self.seconds}}
            planners = {"nearest neighbour": nearest_neighbour, **planners, **solver}
        comparison = compare(known, planners, reference=reference, pairs=pairs)
        return replace(comparison, groups=self._groups(uses))

    def compare_returns(self, trial: Trial) -> ReturnComparison:
        """In a user's environment. Differences are to the first agent, or else the first row."""
        agents = self._labelled_agents()
        if not (agents or self.models or self.methods):
            agents = _SHIPPED
        space = trial.env.observation_space
        # The best of several episodes of a live day would be chosen in hindsight.
        planners, uses = self._planners(agents, ["greedy"] if is_live(space) else _DECODINGS)
        nearest = {"nearest neighbour": nearest_neighbour} if is_routing(space) else {}
        comparison = compare_returns(trial, nearest | planners, next(iter(planners)))
        return replace(comparison, groups=self._groups(uses))

    def _groups(self, uses: list[str]) -> dict[str, list[str]]:
        return {
            f"{name}, {use}": [f"{run}, {use}" for run in runs]
            for name, runs in self.experiments.items()
            for use in uses
        }

    def _labelled_agents(self) -> _Agents:
        return (
            {"policy": next(iter(self.agents.values()))} if len(self.agents) == 1 else self.agents
        )

    def _planners(self, agents: _Agents, default: list[str]) -> tuple[dict[str, Any], list[str]]:
        """Also the decodings and methods in which each agent has a row."""
        uses: dict[str, dict[str, Any]] = {
            name: {"method": "policy", "decoding": name} for name in self.decodings or default
        }
        others = dict(self.models)
        for name in self.methods:
            planner = {"method": name, "seconds": self.seconds}
            if len(agents) > 1 and takes_option(name, "agent"):
                uses[name] = planner
            elif agents and takes_option(name, "agent"):
                others[name] = planner | {"agent": agents["policy"]}
            else:
                others[name] = planner
        planners = {
            f"{label}, {use}": planner | {"agent": agent}
            for label, agent in agents.items()
            for use, planner in uses.items()
        }
        return planners | others, [*uses]


def runs_by_experiment(agents: list[str], as_one: bool) -> dict[str, list[str]]:
    """Runs are of one experiment if their settings differ only in the seed."""
    alike: dict[str, list[str]] = {}
    for name in agents:
        key, settings = "" if as_one else name, Path(name, SETTINGS)
        if not as_one and settings.is_file():
            key = json.dumps(read_json(settings) | {"seed": None}, sort_keys=True)
        alike.setdefault(key, []).append(name)
    return {f"{runs[0]} to {runs[-1]}": runs for runs in alike.values() if len(runs) > 1}


def solver_for(instances: Sequence[Instance], rules: Rules) -> tuple[str, str]:
    """The name and method of the first solver that takes them all, else our search's."""
    if not any(pyvrp_data.unsupported(instance, rules) for instance in instances):
        return "PyVRP", "pyvrp"
    is_refused = any(ortools_data.unsupported(instance, rules) for instance in instances)
    if importlib.util.find_spec("ortools") and not is_refused:
        return "OR-Tools", "ortools"
    return "search", "search"

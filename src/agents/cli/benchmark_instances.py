"""What `tcvrp benchmark` plays on: sets, live days, an environment, or a run's own kind.

A run's settings are read only as far as that imports none of the user's code.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from agents.cli.lineup import Lineup
from agents.cli.outputs import warnings_as_notes
from agents.episodes.making import make_environment
from agents.live import comparison as live
from agents.live.playing import live_agent, plays_live
from agents.planning.playing import Trial
from agents.planning.tables import Tabular
from agents.policy.agent import Agent
from agents.training import start, validation
from agents.training.merging import merged
from agents.training.run import SETTINGS, stored_settings
from agents.training.settings import Settings
from tcvrp_env import InputError, KnownSet, Task, load_set
from tcvrp_env.generators.sources import CollectionSource
from tcvrp_env.tasks import ENVIRONMENTS, LIVE

_COUNT = 32  # of the instances that are drawn, by default


@dataclass(frozen=True)
class Choice:
    """The flags that choose the instances."""

    env: str | None
    flags: dict[str, Any]  # --customers and --instances as keywords; None if not given
    keywords: dict[str, Any]  # from -e
    count: int | None
    seed: int


def on_sets(lineup: Lineup, names: list[str], choice: Choice) -> Iterator[Tabular]:
    keywords: dict[str, Any] = {"count": choice.count} | choice.keywords
    pairs = bool(keywords.pop("pairs", False))
    with warnings_as_notes():
        sets = [load_set(name, **keywords) for name in names]  # so that a mistake costs no time
    for known in sets:
        against = "a solver, as no costs are known" if known.costs is None else "its best costs"
        typer.echo(f"\nOn {known.name}, against {against}, with 95% intervals of the paired gap:")
        yield lineup.compare(known, pairs)


def on_chosen(lineup: Lineup, choice: Choice) -> Tabular:
    """Where the flags leave it open, on instances like those of the first agent's training."""
    first = next(iter(lineup.agents), None)
    run = stored_settings(Path(first)) if first and Path(first, SETTINGS).exists() else None
    if choice.env in (None, LIVE) and run and run.env not in (*ENVIRONMENTS, LIVE):
        raise InputError(f"{first} was trained on your own environment: name it, --env {run.env}")
    if not choice.env and any(map(plays_live, lineup.agents.values())):
        choice = replace(choice, env=LIVE)
    if choice.env == LIVE and not (lineup.models or lineup.decodings):
        return _on_live_days(lineup, choice, run)
    if choice.env and choice.env not in ENVIRONMENTS:
        return _on_environment(lineup, choice.env, choice, run)
    return _on_task(lineup, _task(lineup.agents, choice, run), choice)


def _on_live_days(lineup: Lineup, choice: Choice, run: Settings | None) -> Tabular:
    given, options, kind = merged(choice.keywords, choice.flags), dict[str, Any](), "days"
    if run and run.env == LIVE and not given.get("instances") and not _draws_by_own_code(run):
        options, kind = live.unseen_options(run.model_copy(update={"reward": None}))
    days = live.days_of(options | given, choice.count or live.DAYS, choice.seed)
    agents = {name: live_agent(each) for name, each in lineup.agents.items()}
    typer.echo(f"\n{LIVE}, on {len(days)} {kind}. {live.NOTE}")
    methods = lineup.methods or live.BASELINES
    return live.compare_days(days, agents or {"policy": live_agent(None)}, methods)


def _on_environment(lineup: Lineup, env: str, choice: Choice, run: Settings | None) -> Tabular:
    inherited = _options_of_run(run, env) if run else {}
    if any(each is not None for each in choice.flags.values()):
        inherited = {name: each for name, each in inherited.items() if name not in choice.flags}
    keywords = merged(inherited | choice.keywords, choice.flags)
    made = make_environment(env, keywords, fast=False)
    trial = Trial.of(made, choice.count or _COUNT, choice.seed)
    label = " ".join([env, *(f"{name}={value}" for name, value in keywords.items())])
    typer.echo(
        f"\nOn {len(trial)} instances of {label}, with 95% intervals of the paired difference:"
    )
    return lineup.compare_returns(trial)


def _on_task(lineup: Lineup, task: Task, choice: Choice) -> Tabular:
    if isinstance(task.source, CollectionSource):
        instances, kind = task.source.instances[: choice.count], "of your instances"
    else:
        instances = task.sample(choice.count or _COUNT, choice.seed)
        kind = f"new instances of {task.num_customers} customers"
    typer.echo(f"\nOn {len(instances)} {kind}, with 95% intervals of the paired gap:")
    return lineup.compare(KnownSet("", instances, None, task.rules), task.pairs)


def _task(agents: dict[str, Agent], choice: Choice, run: Settings | None) -> Task:
    env, keywords = choice.env, dict[str, Any]()
    if env is None and agents:
        first, *others = agents.values()
        env, keywords = _like_its_training(first, run)
        if choice.flags["instances"]:
            keywords = {"rules": first.rules}
        if any(each.rules != first.rules for each in others) and "rules" not in choice.keywords:
            raise InputError("the agents were trained under different rules: choose with --env")
    keywords = merged(keywords, choice.flags) | choice.keywords
    return Task.of(env or ("VRPTW-v0" if keywords.get("instances") else "TCVRP-v0"), **keywords)


def _like_its_training(agent: Agent, run: Settings | None) -> tuple[str, dict[str, Any]]:
    """An environment's id and keywords."""
    keywords = {"rules": agent.rules, "num_customers": agent.num_customers}
    if run is None:
        hard = "VRPTW-v0" if agent.rules.serve_all else "TCVRP-v0"
        return "SoftVRPTW-v0" if agent.rules.soft_windows else hard, keywords
    if _draws_by_own_code(run):
        return str(run.env), keywords
    run = run.model_copy(update={"reward": None})
    if "instances" not in run.env_options:
        return str(run.env), run.env_keywords()[0] | keywords
    env = start.environments(run)[0]
    typer.echo(f"Comparing on some {validation.kind_of_instances(env)}.")
    given = validation.held_out_or_all(env)
    return str(run.env), {"instances": given, "rules": agent.rules, "pairs": agent.pairs}


def _draws_by_own_code(run: Settings) -> bool:
    return bool(run.own_parts().keys() & {"generator", "env_options"})


def _options_of_run(run: Settings, env: str) -> dict[str, Any]:
    """The keywords that a run gave this environment."""
    if _code_name(str(run.env)) != _code_name(env) or "env_options" in run.own_parts():
        return {}
    code = dict.fromkeys(run.own_parts().keys() & {"reward", "generator"})
    return run.model_copy(update=code).env_keywords()[-1]


def _code_name(code: str) -> tuple[str, str]:
    """The same for "a/b.py:make" and "a.b:make", and after the file has moved."""
    location, _, name = code.rpartition(":")
    return Path(location.removesuffix(".py")).name.rpartition(".")[2], name

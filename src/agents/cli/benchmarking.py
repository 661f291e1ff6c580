"""`tcvrp benchmark`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from agents.cli import options
from agents.cli.planning import RUN_FILES, warnings_as_notes
from agents.training.merging import merged

if TYPE_CHECKING:
    from agents import Agent
    from agents.cli.lineup import Lineup
    from agents.planning.comparison import Comparison
    from agents.planning.playing import Trial
    from agents.planning.tables import Tabular
    from tcvrp_env import KnownSet, Task

_SEED = 2_000_003  # neither training nor validation draws from it


def benchmark(
    sets: Annotated[
        list[str] | None,
        Argument(help="Test sets: a name such as cvrp100, a folder with .sol files, or an .npz."),
    ] = None,
    agent: Annotated[
        list[str] | None, Option(help="A run's folder or a shipped model. May be repeated.")
    ] = None,
    policy: options.Policy = None,
    function: Annotated[
        list[str] | None, Option(help="Also a function from observation to action: file.py:name.")
    ] = None,
    sb3: Annotated[
        list[str] | None, Option(help="Also a saved MaskablePPO model. SB3 unpickles: trust it.")
    ] = None,
    method: Annotated[list[str] | None, Option(help="Also this method of solve.")] = None,
    env: options.Env = None,
    customers: options.Customers = None,
    instances: options.Instances = None,
    env_option: options.EnvOptions = None,
    count: Annotated[int | None, Option(help="Instances: 32, or all of a set or folder.")] = None,
    seconds: Annotated[float, Option(help="For each solver, on each instance.")] = 1.0,
    seed: Annotated[int, Option(help="Of the instances.")] = _SEED,
    decoding: Annotated[
        list[str] | None, Option(help="Of each agent; greedy and best. May be repeated.")
    ] = None,
    group: Annotated[
        bool, Option("--group", help="Average all agents, even if more than their seeds differ.")
    ] = False,
    out: Annotated[list[Path] | None, Option(help="Also write the table: .csv or .tex.")] = None,
) -> None:
    """Compare agents with a test set's best costs, or with a solver on instances like theirs."""
    from agents.cli.lineup import Lineup, runs_by_experiment
    from agents.planning.tables import write_tables
    from agents.plugins import load_object
    from agents.policy.live import LivePolicy
    from tcvrp_env import InputError
    from tcvrp_env.errors import check_count
    from tcvrp_env.live import observation
    from tcvrp_env.tasks import ENVIRONMENTS, LIVE

    count = None if count is None else check_count("--count", count)
    options.check_policy_has_agent(policy, agent[0] if agent else None)
    _check_outputs(out or [], [*(sets or ()), *filter(None, [instances])], agent or [])
    loaded = {name: _load(name, policy, alone=len(agent or ()) == 1) for name in agent or ()}
    models: dict[str, Any] = {name: load_object(name) for name in function or ()}
    for path in sb3 or ():
        from agents.sb3.models import load_model

        models[path] = load_model(path)
    decodings = decoding or ["greedy", "best"]
    lineup = Lineup(
        loaded, runs_by_experiment([*loaded], group), decodings, models, method or [], seconds
    )
    keywords = options.parse_pairs(env_option)
    flags, env = (
        {"num_customers": customers, "instances": instances},
        env and env.removeprefix("tcvrp_env:"),
    )
    comparisons: Iterable[Tabular]
    is_live = any(type(each.policy) is LivePolicy for each in loaded.values())
    if not (sets or models or decoding) and (env == LIVE or (is_live and not env)):
        comparisons = [_on_live_days(lineup, merged(keywords, flags), count, seed)]
    elif not sets and env and env not in ENVIRONMENTS:
        trained_with = _options_of_run(Path(agent[0]), env) if agent else {}
        if instances or customers is not None:
            trained_with = {name: each for name, each in trained_with.items() if name not in flags}
        trial = _trial(env, merged(trained_with | keywords, flags), count, seed)
        if observation.is_live(trial.env.observation_space) and not decoding:
            lineup = replace(lineup, decodings=["greedy"])  # the best would be chosen in hindsight
        comparisons = [lineup.compare_returns(trial)]
    elif not sets:
        task = _task(loaded, env, flags, keywords)
        comparisons = [lineup.compare(_instances_of(task, count, seed), task.pairs)]
    elif env or instances or customers is not None or seed != _SEED:
        raise InputError("a set has its instances: drop --env, --customers, --instances and --seed")
    else:
        comparisons = _on_sets(lineup, sets, {"count": count} | keywords)
    tables = []
    for comparison in comparisons:
        typer.echo(f"\n{comparison}")
        tables.append(comparison.table())
        for file in out or ():  # after each set, so that Ctrl-C keeps those that are done
            write_tables(tables, file)


def _on_sets(
    lineup: "Lineup", names: list[str], keywords: dict[str, Any]
) -> "Iterator[Comparison]":
    from tcvrp_env import load_set

    pairs = bool(keywords.pop("pairs", False))
    with warnings_as_notes():
        sets = [load_set(name, **keywords) for name in names]  # so that a mistake costs no time
    for known in sets:
        against = "a solver, as no costs are known" if known.costs is None else "its best costs"
        typer.echo(f"\nOn {known.name}, against {against}, with 95% intervals of the paired gap:")
        yield lineup.compare(known, pairs)


def _on_live_days(
    lineup: "Lineup", given: dict[str, Any], count: int | None, seed: int
) -> "Tabular":
    """Like those of the first agent's run, unless the flags name other days."""
    from agents.live import comparison
    from agents.live.playing import live_agent
    from agents.training.run import SETTINGS, stored_settings
    from tcvrp_env import InputError
    from tcvrp_env.tasks import LIVE

    first, options, kind = Path(next(iter(lineup.agents), "")), dict[str, Any](), "days"
    if lineup.agents and (first / SETTINGS).exists() and not given.get("instances"):
        settings = stored_settings(first)
        if "env" in settings.own_parts():
            raise InputError(f"{first} was trained on your own environment: name it with --env")
        if not settings.own_parts().keys() & {"generator", "env_options"}:
            options, kind = comparison.unseen_options(settings)
    days = comparison.days_of(options | given, count or comparison.DAYS, seed)
    typer.echo(f"\n{LIVE}, on {len(days)} {kind}. {comparison.NOTE}")
    agents = {k: live_agent(own) for k, own in lineup.agents.items()}
    agents = agents or {"policy": live_agent(None)}
    return comparison.compare_days(days, agents, lineup.methods or comparison.BASELINES)


def _check_outputs(outputs: list[Path], sources: list[str], runs: list[str]) -> None:
    from agents.planning.tables import check_table_path
    from tcvrp_env import InputError
    from tcvrp_env.files.outputs import check_outputs

    for path in outputs:
        check_table_path(path)
        for source in map(Path, sources):
            folder = source.parent if "*" in source.name else source
            if path.suffix.lower() == ".csv" and path.resolve().parent == folder.resolve():
                raise InputError(f"{path} would lie among the instances: write it elsewhere")
    check_outputs(outputs, [Path(run, name) for run in runs for name in RUN_FILES])


def _task(
    agents: "dict[str, Agent]", env: str | None, flags: dict[str, Any], given: dict[str, Any]
) -> "Task":
    """Without `env`, like the first agent's training."""
    from tcvrp_env import InputError, Task

    keywords: dict[str, Any] = {}
    if env is None and agents:
        (first, its_agent), *_ = agents.items()
        env, keywords = _like_its_training(Path(first), its_agent)
        if flags["instances"]:
            keywords = {"rules": its_agent.rules}
        differ = any(each.rules != its_agent.rules for each in agents.values())
        if differ and "rules" not in given:
            raise InputError("the agents were trained under different rules: choose with --env")
    keywords = merged(keywords, flags) | given
    return Task.of(env or ("VRPTW-v0" if keywords.get("instances") else "TCVRP-v0"), **keywords)


def _trial(env: str, keywords: dict[str, Any], count: int | None, seed: int) -> "Trial":
    from agents.episodes.making import make_environment
    from agents.planning.playing import Trial

    trial = Trial.of(
        make_environment(env, keywords, fast=False), 32 if count is None else count, seed
    )
    label = " ".join([env, *(f"{name}={value}" for name, value in keywords.items())])
    typer.echo(
        f"\nOn {len(trial)} instances of {label}, with 95% intervals of the paired difference:"
    )
    return trial


def _options_of_run(folder: Path, env: str) -> dict[str, Any]:
    """The keywords that a run gave this environment, as far as they import nothing."""
    from agents.training.run import SETTINGS, stored_settings

    if not (folder / SETTINGS).exists():
        return {}
    settings = stored_settings(folder)
    if _code_name(str(settings.env)) != _code_name(env) or "env_options" in settings.own_parts():
        return {}
    code = dict.fromkeys(settings.own_parts().keys() & {"reward", "generator"})
    return settings.model_copy(update=code).env_keywords()[-1]


def _code_name(code: str) -> tuple[str, str]:
    """The same for "a/b.py:make" and "a.b:make", and after the file has moved."""
    location, _, name = code.rpartition(":")
    return Path(location.removesuffix(".py")).name.rpartition(".")[2], name


def _load(name: str, policy: str | None, *, alone: bool) -> "Agent":
    """Among several agents, `--policy` is the class of those that were trained with their own."""
    from agents.policy.agent import load
    from agents.policy.cards import CARD
    from agents.policy.storage import read_json

    card = Path(name, CARD)
    is_own = alone or (card.is_file() and read_json(card).get("policy"))
    return load(name, policy if is_own else None)


def _like_its_training(folder: Path, agent: "Agent") -> tuple[str, dict[str, Any]]:
    """An environment's id and keywords, as far as they can be had without importing users' code."""
    from agents.training import start, validation
    from agents.training.run import SETTINGS, stored_settings
    from tcvrp_env import InputError
    from tcvrp_env.tasks import ENVIRONMENTS

    keywords = {"rules": agent.rules, "num_customers": agent.num_customers}
    if not (folder / SETTINGS).exists():
        hard = "VRPTW-v0" if agent.rules.serve_all else "TCVRP-v0"
        return "SoftVRPTW-v0" if agent.rules.soft_windows else hard, keywords
    settings = stored_settings(folder)
    if (env_id := str(settings.env)) not in ENVIRONMENTS:
        raise InputError(f"{folder} was trained on your own environment: name it, --env {env_id}")
    if settings.own_parts().keys() & {"generator", "env_options"}:
        return env_id, keywords
    settings = settings.model_copy(update={"reward": None})
    if "instances" not in settings.env_options:
        return env_id, settings.env_keywords()[0] | keywords
    env = start.environments(settings)[0]
    typer.echo(f"Comparing on some {validation.kind_of_instances(env)}.")
    given = validation.held_out_or_all(env)
    return env_id, {"instances": given, "rules": agent.rules, "pairs": agent.pairs}


def _instances_of(task: "Task", count: int | None, seed: int) -> "KnownSet":
    from tcvrp_env import KnownSet
    from tcvrp_env.generators.sources import CollectionSource

    if isinstance(task.source, CollectionSource):
        instances, kind = task.source.instances[:count], "of your instances"
    else:
        instances = task.sample(32 if count is None else count, seed)
        kind = f"new instances of {task.num_customers} customers"
    typer.echo(f"\nOn {len(instances)} {kind}, with 95% intervals of the paired gap:")
    return KnownSet("", instances, None, task.rules)

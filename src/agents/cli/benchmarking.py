"""`tcvrp benchmark`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from agents.cli import options
from agents.cli.outputs import run_files

if TYPE_CHECKING:
    from agents import Agent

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
    from agents.cli.benchmark_instances import Choice, on_chosen, on_sets
    from agents.cli.lineup import Lineup, runs_by_experiment
    from agents.planning.tables import write_tables
    from agents.plugins import load_object
    from tcvrp_env import InputError
    from tcvrp_env.errors import check_count

    if sets and (env or instances or customers is not None or seed != _SEED):
        raise InputError("a set has its instances: drop --env, --customers, --instances and --seed")
    count = None if count is None else check_count("--count", count)
    options.check_policy_has_agent(policy, agent[0] if agent else None)
    _check_outputs(out or [], [*(sets or ()), *filter(None, [instances])], agent or [])
    loaded = {name: _load(name, policy, alone=len(agent or ()) == 1) for name in agent or ()}
    models: dict[str, Any] = {name: load_object(name) for name in function or ()}
    for path in sb3 or ():
        from agents.sb3.models import load_model

        models[path] = load_model(path)
    experiments = runs_by_experiment([*loaded], group)
    lineup = Lineup(loaded, experiments, decoding or [], models, method or [], seconds)
    keywords = options.parse_pairs(env_option)
    flags = {"num_customers": customers, "instances": instances}
    choice = Choice(env and env.removeprefix("tcvrp_env:"), flags, keywords, count, seed)
    tables = []
    for comparison in on_sets(lineup, sets, choice) if sets else [on_chosen(lineup, choice)]:
        typer.echo(f"\n{comparison}")
        tables.append(comparison.table())
        for file in out or ():  # after each set, so that Ctrl-C keeps those that are done
            write_tables(tables, file)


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
    check_outputs(outputs, run_files(*runs))


def _load(name: str, policy: str | None, *, alone: bool) -> "Agent":
    """Among several agents, `--policy` is the class of those that were trained with their own."""
    from agents.policy.agent import load
    from agents.policy.cards import CARD
    from agents.policy.storage import read_json

    card = Path(name, CARD)
    is_own = alone or (card.is_file() and read_json(card).get("policy"))
    return load(name, policy if is_own else None)

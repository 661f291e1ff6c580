"""`tcvrp benchmark`."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from agents.cli import options
from agents.training.merging import merged

if TYPE_CHECKING:
    from agents import Agent
    from tcvrp_env import Task

_SEED = 2_000_003  # neither training nor validation draws from it


def benchmark(
    agent: Annotated[str | None, Option(help="A run's folder or a shipped model.")] = None,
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
    count: Annotated[int | None, Option(help="Instances: 32, or all in the folder.")] = None,
    seconds: Annotated[float, Option(help="For each solver, on each instance.")] = 1.0,
    seed: Annotated[int, Option(help="Of the instances.")] = _SEED,
) -> None:
    """Compare an agent with a solver on the same instances, by default like its training's."""
    import agents
    from agents.planning.solving import shipped_agent
    from agents.plugins import load_object
    from tcvrp_env import Task

    options.check_policy_has_agent(policy, agent)
    loaded = agents.load(agent, policy) if agent else None
    keywords: dict[str, Any] = {}
    if agent and loaded and env is None:
        env, keywords = _like_its_training(Path(agent), loaded)
        if instances:
            keywords = {"rules": loaded.rules}
    keywords = merged(keywords, {"num_customers": customers, "instances": instances})
    task = Task.of(env or "TCVRP-v0", **(keywords | options.parse_pairs(env_option)))
    loaded = loaded or shipped_agent(task.rules)

    others: dict[str, Any] = {name: load_object(name) for name in function or ()}
    for path in sb3 or ():
        from agents.sb3.models import load_model

        others[path] = load_model(path)
    for name in method or ():
        uses_agent = name in ("policy", "hybrid")
        others[name] = {"method": name, "seconds": seconds, "agent": loaded if uses_agent else None}
    print_comparison(task, loaded, count, seconds, seed, others)


def _like_its_training(folder: Path, agent: "Agent") -> tuple[str, dict[str, Any]]:
    """An environment's id and keywords, as far as they can be had without importing users' code."""
    from agents.training.run import SETTINGS, stored_settings

    keywords = {"rules": agent.rules, "num_customers": agent.num_customers}
    if not (folder / SETTINGS).exists():
        hard = "VRPTW-v0" if agent.rules.serve_all else "TCVRP-v0"
        return "SoftVRPTW-v0" if agent.rules.soft_windows else hard, keywords
    settings = stored_settings(folder)
    if settings.own_parts().keys() & {"generator", "env_options"}:
        return settings.env, keywords
    if "instances" in settings.env_options:
        del keywords["num_customers"]
    return settings.env, settings.model_copy(update={"reward": None}).env_keywords() | keywords


def print_comparison(
    task: "Task",
    agent: "Agent",
    count: int | None,
    seconds: float,
    seed: int = _SEED,
    others: dict[str, Any] | None = None,
) -> None:
    import agents
    from agents.stepwise import nearest_neighbour
    from tcvrp_env.generators.sources import CollectionSource

    name, solver = "PyVRP", "pyvrp"
    if task.rules.soft_windows:  # which PyVRP does not have
        has_ortools = importlib.util.find_spec("ortools")
        name, solver = ("OR-Tools", "ortools") if has_ortools else ("search", "search")
    if isinstance(task.source, CollectionSource):
        instances, kind = task.source.instances[:count], "of your instances"
    else:
        instances = task.sample(32 if count is None else count, seed)
        kind = f"new instances of {task.num_customers} customers"
    typer.echo(f"\nOn {len(instances)} {kind}, with 95% intervals of the paired gap:\n")
    planners = {
        "nearest neighbour": nearest_neighbour,
        "policy, greedy": {"method": "policy", "agent": agent, "decoding": "greedy"},
        "policy, best": {"method": "policy", "agent": agent, "decoding": "best"},
        **(others or {}),
        name: {"method": solver, "seconds": seconds},
    }
    typer.echo(agents.compare(instances, planners, task.rules, pairs=task.pairs))

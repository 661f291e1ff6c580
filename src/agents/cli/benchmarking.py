"""`tcvrp benchmark`."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from agents.cli import options
from agents.training.merging import merged

if TYPE_CHECKING:
    from agents import Agent
    from tcvrp_env import Instance, Rules, Task

_SEED = 2_000_003  # neither training nor validation draws from it


def benchmark(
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
    count: Annotated[int | None, Option(help="Instances: 32, or all in the folder.")] = None,
    seconds: Annotated[float, Option(help="For each solver, on each instance.")] = 1.0,
    seed: Annotated[int, Option(help="Of the instances.")] = _SEED,
) -> None:
    """Compare agents with a solver on the same instances, by default like their training's."""
    from agents.planning.methods import shipped_agent
    from agents.planning.planner import takes_option
    from agents.plugins import load_object
    from tcvrp_env import InputError, Task

    options.check_policy_has_agent(policy, agent[0] if agent else None)
    loaded = {name: _load(name, policy, alone=len(agent or ()) == 1) for name in agent or ()}
    keywords: dict[str, Any] = {}
    if env is None and loaded:
        (first, its_agent), *_ = loaded.items()
        env, keywords = _like_its_training(Path(first), its_agent)
        if instances:
            keywords = {"rules": its_agent.rules}
        differ = any(each.rules != its_agent.rules for each in loaded.values())
        if differ and "rules" not in options.parse_pairs(env_option):
            raise InputError("the agents were trained under different rules: choose with --env")
    keywords = merged(keywords, {"num_customers": customers, "instances": instances})
    keywords |= options.parse_pairs(env_option)
    task = Task.of(env or ("VRPTW-v0" if keywords.get("instances") else "TCVRP-v0"), **keywords)
    if len(loaded) < 2:
        loaded = {"policy": next(iter(loaded.values()), None) or shipped_agent(task.rules)}

    others: dict[str, Any] = {name: load_object(name) for name in function or ()}
    for path in sb3 or ():
        from agents.sb3.models import load_model

        others[path] = load_model(path)
    for name in method or ():
        planner: dict[str, Any] = {"method": name, "seconds": seconds}
        if not takes_option(name, "agent"):
            others[name] = planner
            continue
        for label, each in loaded.items():
            others[name if len(loaded) == 1 else f"{label}, {name}"] = planner | {"agent": each}
    print_comparison(task, loaded, count, seconds, seed, others)


def _load(name: str, policy: str | None, *, alone: bool) -> "Agent":
    """Among several agents, `--policy` is the class of those that were trained with their own."""
    import agents
    from agents.policy.agent import CARD
    from agents.policy.storage import read_json

    card = Path(name, CARD)
    is_own = alone or (card.is_file() and read_json(card).get("policy"))
    return agents.load(name, policy if is_own else None)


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


def print_comparison(
    task: "Task",
    agent: "Agent | dict[str, Agent]",
    count: int | None,
    seconds: float,
    seed: int = _SEED,
    others: dict[str, Any] | None = None,
) -> None:
    import agents
    from agents.stepwise import nearest_neighbour
    from tcvrp_env.generators.sources import CollectionSource

    if isinstance(task.source, CollectionSource):
        instances, kind = task.source.instances[:count], "of your instances"
    else:
        instances = task.sample(32 if count is None else count, seed)
        kind = f"new instances of {task.num_customers} customers"
    typer.echo(f"\nOn {len(instances)} {kind}, with 95% intervals of the paired gap:\n")
    name, solver = solver_for(instances, task.rules)
    policies = {
        f"{label}, {decoding}": {"method": "policy", "agent": each, "decoding": decoding}
        for label, each in (agent if isinstance(agent, dict) else {"policy": agent}).items()
        for decoding in ("greedy", "best")
    }
    planners = {
        "nearest neighbour": nearest_neighbour,
        **policies,
        **(others or {}),
        name: {"method": solver, "seconds": seconds},
    }
    typer.echo(agents.compare(instances, planners, task.rules, pairs=task.pairs))


def solver_for(instances: "Sequence[Instance]", rules: "Rules") -> tuple[str, str]:
    """The name and method of the first solver that takes them all, else our search's."""
    from agents.baselines import ortools_data, pyvrp_data

    if not any(pyvrp_data.unsupported(instance, rules) for instance in instances):
        return "PyVRP", "pyvrp"
    is_refused = any(ortools_data.unsupported(instance, rules) for instance in instances)
    if importlib.util.find_spec("ortools") and not is_refused:
        return "OR-Tools", "ortools"
    return "search", "search"

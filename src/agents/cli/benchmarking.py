"""`tcvrp benchmark`."""

import importlib.util
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from agents.cli import options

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
    count: Annotated[int, Option(help="Instances to generate.")] = 32,
    seconds: Annotated[float, Option(help="For each solver, on each instance.")] = 1.0,
    seed: Annotated[int, Option(help="Of the instances.")] = _SEED,
) -> None:
    """Compare an agent with a solver on the same instances, by default like its training's."""
    import agents
    from agents.plugins import load_object
    from agents.solving import shipped_agent
    from tcvrp_env import Task
    from tcvrp_env.tasks import ENVIRONMENTS

    loaded = agents.load(agent, policy) if agent else None
    keywords: dict[str, Any] = {}
    if loaded and env is None:
        env = next(id for id, (_, rules) in ENVIRONMENTS.items() if rules in loaded.rules.family)
        keywords = {"rules": loaded.rules} | (
            {} if instances else {"num_customers": loaded.num_customers}
        )
    keywords = options.merged(keywords, {"num_customers": customers, "instances": instances})
    task = Task.of(env or "TCVRP-v0", **(keywords | options.parse_pairs(env_option)))

    others: dict[str, Any] = {name: load_object(name) for name in function or ()}
    for path in sb3 or ():
        from agents.sb3.models import load_model

        others[path] = load_model(path)
    others |= {name: {"method": name, "seconds": seconds} for name in method or ()}
    print_comparison(task, loaded or shipped_agent(task.rules), count, seconds, seed, others)


def print_comparison(
    task: "Task",
    agent: "Agent",
    count: int,
    seconds: float,
    seed: int = _SEED,
    others: dict[str, Any] | None = None,
) -> None:
    import agents
    from agents.stepwise import nearest_neighbour
    from tcvrp_env.sources import CollectionSource

    name, solver = "PyVRP", "pyvrp"
    if task.rules.soft_windows:  # which PyVRP does not have
        has_ortools = importlib.util.find_spec("ortools")
        name, solver = ("OR-Tools", "ortools") if has_ortools else ("search", "search")
    if isinstance(task.source, CollectionSource):
        instances, kind = task.source.instances[:count], "of your instances"
    else:
        instances, kind = (
            task.sample(count, seed),
            f"new instances of {task.num_customers} customers",
        )
    typer.echo(f"\nOn {len(instances)} {kind}, with 95% intervals of the paired gap:\n")
    planners = {
        "nearest neighbour": nearest_neighbour,
        "policy, greedy": {"method": "policy", "agent": agent, "decoding": "greedy"},
        "policy, best": {"method": "policy", "agent": agent, "decoding": "best"},
        **(others or {}),
        name: {"method": solver, "seconds": seconds},
    }
    typer.echo(agents.compare(instances, planners, task.rules, pairs=task.pairs))

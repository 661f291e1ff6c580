"""The thesis's experiments on soft windows."""

from typing import Annotated

import numpy as np
import typer
from matplotlib.figure import Figure

import agents
from agents.planning.tables import markdown_table
from agents.training.metrics import read_metrics
from experiments.common import RUNS, TEST_SEED, policy, save_figure, trained
from tcvrp_env import Rules, Task
from tcvrp_env.drawing import draw_map

ENV = "SoftVRPTW-v0"
app = typer.Typer()


@app.command()
def planners(
    sizes: Annotated[list[int] | None, typer.Argument()] = None,
    agent: str | None = None,
    count: int = 64,
    seconds: float = 10,
    balance_penalty: float = 1,
    hybrids: bool = True,
) -> None:
    """Its planners, and our search. OR-Tools cannot price balance: try --balance-penalty 0."""
    rules = Rules.of("soft", balance_penalty=balance_penalty)
    solver = {"method": "ortools", "seconds": seconds}
    for size in sizes or (20, 50, 100):
        instances = Task.of(ENV, num_customers=size).sample(count, TEST_SEED)
        starters = {"insertion": {"method": "insertion"}, "policy": policy(agent)}
        entries = starters | {
            "ant colony": {"method": "ant-colony", "seconds": seconds},
            "search, 0.1 s": {"method": "search", "seconds": 0.1},
            "OR-Tools": solver,
        }
        for name, starter in starters.items() if hybrids else ():
            starts = agents.solve_many(instances, rules, **starter)
            entries[f"OR-Tools from {name}"] = solver | {"starts": starts}
        comparison = agents.compare(instances, entries, rules, reference="OR-Tools")
        print(f"\n{size} customers\n\n{comparison}", flush=True)


@app.command()
def penalties(customers: int = 50, count: int = 32, seconds: float = 0.2) -> None:
    """What the early penalty and the balance term do to plans, which search makes under each."""
    instances = Task.of(ENV, num_customers=customers).sample(count, TEST_SEED)
    variations = {
        "the thesis's": Rules.of("soft"),
        "no early penalty": Rules.of("soft", early_penalty=0),
        "no balance term": Rules.of("soft", balance_penalty=0),
        "vehicles wait": Rules.of("soft-wait"),
    }
    figure = Figure(figsize=(14, 4), layout="constrained")
    rows = [["rules", "routes", "distance", "time early", "time late", "σ of stops"]]
    for axes, (name, rules) in zip(figure.subplots(1, 4), variations.items(), strict=True):
        plans = agents.solve_many(instances, rules, "search", seconds=seconds)
        measures = []
        for plan in plans:
            stops = [stop for route in plan.schedule for stop in route]
            early, late = sum(s.earliness for s in stops), sum(s.lateness for s in stops)
            spread = np.std([len(route) for route in plan.routes])
            measures.append([len(plan.routes), plan.distance, early, late, spread])
        rows.append([name, *(f"{mean:.1f}" for mean in np.mean(measures, axis=0))])
        draw_map(plans[0], axes)
        axes.set_title(name)
    print(markdown_table(rows))
    save_figure(figure, "soft-penalties.png")


@app.command()
def algorithms(seconds: float = 300, count: int = 64) -> None:
    """PPO against REINFORCE at equal time, with the learning curves of the cost's parts."""
    parts = ("cost", "distance", "earliness", "lateness", "balance")
    figure, entries = Figure(figsize=(14, 3), layout="constrained"), {}
    panels = figure.subplots(1, len(parts))
    for algo in ("reinforce", "ppo"):
        folder = RUNS / f"{ENV}-{algo}-{seconds:g}s-seed0"
        agent = trained(folder, env=ENV, algo=algo, seconds=seconds)
        entries |= {
            f"{algo}, {decoding}": policy(agent, decoding) for decoding in ("greedy", "best")
        }
        rows = read_metrics(folder)
        for axes, part in zip(panels, parts, strict=True):
            axes.plot(
                [row["seconds"] for row in rows], [row[part] for row in rows], label=algo, lw=1
            )
            axes.set(title=part, xlabel="seconds")
    panels[0].legend()
    entries["search, 0.2 s"] = {"method": "search", "seconds": 0.2}
    print(agents.compare(Task.of(ENV).sample(count, TEST_SEED), entries, "soft"))
    save_figure(figure, "soft-learning.png")


if __name__ == "__main__":
    app()

"""The paper's experiment: train on 50 customers, test up to 1,000, against PyVRP like for like."""

from pathlib import Path

import typer
from matplotlib.figure import Figure

import agents
from experiments.common import RUNS, TEST_SEED, default_run, policy, save_figure, trained
from tcvrp_env import Task, load_set
from tcvrp_env.drawing import draw_map

PYVRP_SECONDS = {50: 1.0, 100: 2.0, 500: 5.0, 1000: 5.0}
SEARCH_SECONDS = 1.0
# Several episodes share an instance's encoding, which takes most of this network's time.
PAPERS_MODEL = {
    "architecture": "paper",
    "algo": "actor-critic",
    "batch_size": 32,
    "episodes": 16,
    "minibatches": 2,
    "learning_rate": 2e-3,
    "decay_share": 0.9,
    "entropy": 0.01,
}
DEADLINES = {"the paper's": (50, 10_000), "tight": (50, 600)}


def sizes(runs: dict[str, agents.Agent], count: int) -> None:
    figure = Figure(figsize=(12, 15), layout="constrained")
    for panels, (size, seconds) in zip(figure.subplots(4, 3), PYVRP_SECONDS.items(), strict=True):
        planners = {name: policy(agent) for name, agent in runs.items()}
        planners["PyVRP"] = {"method": "pyvrp", "seconds": seconds}
        planners["search"] = {"method": "search", "seconds": SEARCH_SECONDS}
        instances = Task.of("TCVRP-v0", num_customers=size).sample(count, TEST_SEED)
        comparison = agents.compare(instances, planners, "tcvrp", reference="PyVRP")
        print(f"\n{size} customers\n\n{comparison}", flush=True)
        for axes, (name, result) in zip(panels, comparison.results.items(), strict=False):
            if plan := result.plans[0]:
                draw_map(plan, axes)
                axes.set_title(f"{name}, {size} customers: {plan.cost:.2f}")
    save_figure(figure, "paper-routes.png")


def urgency(out: Path, seconds: float, count: int) -> None:
    for index, (name, deadlines) in enumerate(DEADLINES.items()):
        options, planners = {"deadline_range": list(deadlines)}, {}
        for label, uses in (("with urgency", True), ("without", False)):
            folder = out / f"urgency-{index}-{uses}-{seconds:g}s".lower()
            settings = {"env_options": options, "architecture": {"urgency": uses}}
            planners[label] = policy(trained(folder, seconds=seconds, **settings))
        instances = Task.of("TCVRP-v0", **options).sample(count, TEST_SEED)
        print(f"\nDeadlines: {name}\n\n{agents.compare(instances, planners, 'tcvrp')}", flush=True)


def main(
    seconds: float = 300,
    out: Path = RUNS,
    count: int = 32,
    folder: Path | None = None,
    updates: int | None = None,
) -> None:
    """--seconds is each of the two runs' budget; the ablation's four get a fifth of it each.

    --folder holds .vrp and .sol files, such as Solomon's, for the shipped model to plan.
    --updates is a longer budget for the paper's model, which learns slowly: try 2500.
    """
    unit, budget = ("updates", updates) if updates else ("seconds", seconds)
    theirs = trained(out / f"paper-{budget:g}-{unit}", **{unit: budget}, **PAPERS_MODEL)
    sizes({"the paper's model": theirs, "ours": default_run(seconds, out=out)}, count)
    urgency(out, seconds / 5, 4 * count)
    if folder:
        print(agents.compare(load_set(folder), {"the shipped model": policy(None)}))


if __name__ == "__main__":
    typer.run(main)

"""Train a shipped model again, by its runs in `shipped.toml`, or its full-size form on a GPU."""

import shutil
import tomllib
from pathlib import Path
from typing import Any

import typer

from agents.policy import storage
from agents.policy.cards import CARD, SHIPPED, WEIGHTS
from experiments.common import RUNS, trained
from tcvrp_env.errors import check_choice
from tcvrp_env.tasks import ENVIRONMENTS

RECIPES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
FULL_SIZE = {
    "architecture": "large",
    "batch_size": 512,
    "episodes": 32,
    "learning_rate": 0.0015,
    "seconds": 1800,
}


def runs(name: str, full: bool) -> dict[str, dict[str, Any]]:
    """The settings of each, by its folder's name."""
    check_choice("model", name, RECIPES)
    if full and RECIPES[name][0]["env"] in ENVIRONMENTS:  # the others have no use for a GPU
        data = ("env", "env_options", "generator", "sizes")
        last = RECIPES[name][-1]
        return {f"{name}-full": {key: last[key] for key in data if key in last} | FULL_SIZE}
    found = {}
    for number, recipe in enumerate(RECIPES[name], 1):
        settings = dict(recipe)
        if after := settings.pop("after", None):
            earlier = runs(after.rpartition("-")[0], full=False)
            found |= list(earlier.items())[: list(earlier).index(after) + 1]
        found[f"{name}-{number}"] = settings
    return found


def ship(run: Path, name: str) -> None:
    """Put a run's agent into the package, in half precision."""
    weights = storage.read_tensors(run / WEIGHTS)
    storage.write_tensors(SHIPPED / name / WEIGHTS, {k: each.half() for k, each in weights.items()})
    shutil.copyfile(run / CARD, SHIPPED / name / CARD)


def main(
    name: str, full: bool = False, out: Path = RUNS / "shipped", replace: bool = False
) -> None:
    """--full trains the large network by PPO from nothing. --replace ships the result."""
    start: dict[str, Path] = {}
    for folder, settings in runs(name, full).items():
        trained(out / folder, **start, **settings)
        start = {"init": out / folder}
    print(f"The model is in {start['init']}")
    if replace:
        ship(start["init"], name)


if __name__ == "__main__":
    typer.run(main)

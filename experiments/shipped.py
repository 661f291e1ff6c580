"""Train a shipped model again, by its runs in `shipped.toml`, or its full-size form on a GPU."""

import tomllib
from pathlib import Path
from typing import Any

import typer

from experiments.common import RUNS, trained
from tcvrp_env.errors import check_choice
from tcvrp_env.tasks import DISPATCH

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
    if full and RECIPES[name][0]["env"] != DISPATCH:  # which has no use for a GPU
        data = ("env", "env_options", "generator", "sizes")
        last = RECIPES[name][-1]
        return {f"{name}-full": {key: last[key] for key in data if key in last} | FULL_SIZE}
    found = {}
    for number, recipe in enumerate(RECIPES[name], 1):
        settings = dict(recipe)
        if after := settings.pop("after", None):
            model, _, count = after.rpartition("-")
            found |= list(runs(model, full=False).items())[: int(count)]
        found[f"{name}-{number}"] = settings
    return found


def main(name: str, full: bool = False, out: Path = RUNS / "shipped") -> None:
    """--full trains the large network by PPO from nothing, for half an hour."""
    start: dict[str, Path] = {}
    for folder, settings in runs(name, full).items():
        trained(out / folder, **start, **settings)
        start = {"init": out / folder}
    print(f"The model is in {start['init']}")


if __name__ == "__main__":
    typer.run(main)

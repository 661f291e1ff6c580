"""Train a shipped model again, by the runs in `shipped.toml`."""

import tomllib
from pathlib import Path

import typer

from experiments.common import RUNS, trained

RECIPES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def main(name: str, out: Path = RUNS / "shipped") -> None:
    start: dict[str, Path] = {}
    for number, settings in enumerate(RECIPES[name], 1):
        folder = out / f"{name}-{number}"
        trained(folder, **start, **settings)
        start = {"init": folder}


if __name__ == "__main__":
    typer.run(main)

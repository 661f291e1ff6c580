"""A policy's gaps to the best costs known."""

from pathlib import Path

import typer

import agents
from agents.planning.comparison import markdown_table
from experiments.common import policy
from experiments.test_sets import read_set


def main(
    sets: list[Path], agent: str | None = None, decoding: str = "best", count: int | None = None
) -> None:
    """Without --agent, the shipped model for each set's rules."""
    rows = [["set", "instances", "gap", "s each"]]
    for path in sets:
        known = read_set(path, count)
        comparison = agents.compare(known.instances, {"ours": policy(agent, decoding)}, known.rules)
        result = comparison.results["ours"]
        rows.append(
            [known.name, str(len(result.plans)), known.gap(result), f"{result.seconds:.2f}"]
        )
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)

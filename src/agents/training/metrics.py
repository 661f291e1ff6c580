"""A run's metrics: a CSV file, TensorBoard events, and a picture of the learning curve."""

import csv
import io
from pathlib import Path
from types import TracebackType
from typing import Self

from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.problem.plan import COST_PARTS

METRICS, CURVE = "metrics.csv", "curve.png"
OUTCOMES = ("cost", *COST_PARTS, "served_share")  # of episodes, where the environment has them
COLUMNS = (
    "update", "seconds", *OUTCOMES, "reward",
    "policy_loss", "value_loss", "imitation_loss", "explained_variance",
    "entropy", "kl", "clip_fraction", "gradient_norm", "instances_per_second", "steps_per_second",
    "validation_cost", "validation_reward", "validation_served_share",
)  # fmt: skip


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """A row for each update, without empty cells, and without a line that a kill cut short."""
    lines = (folder / METRICS).read_text().split("\n")[:-1]
    return [
        {key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(lines)
    ]


class MetricsLog:
    """Appends to a run's metrics. Rows from `first_update` on, past the checkpoint, are dropped."""

    def __init__(self, folder: Path, first_update: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._folder = folder
        earlier = read_metrics(folder) if (folder / METRICS).exists() else []
        kept = io.StringIO()
        writer = csv.DictWriter(kept, COLUMNS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(_cells(row) for row in earlier if row["update"] < first_update)
        write_atomically(folder / METRICS, kept.getvalue())
        self._file = (folder / METRICS).open("a", buffering=1)
        self._rows = csv.DictWriter(self._file, COLUMNS, extrasaction="ignore", lineterminator="\n")
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=first_update or None)

    def add(self, row: dict[str, float]) -> None:
        self._rows.writerow(_cells(row))
        for name in row.keys() - {"update"}:
            self._board.add_scalar(name, row[name], int(row["update"]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        self._file.close()
        self._board.close()
        draw_curve(self._folder)


def _cells(row: dict[str, float]) -> dict[str, str]:
    return {name: f"{value:.8g}" for name, value in row.items()}


def objective(row: dict[str, float]) -> str:
    """What a run is judged by, from a row with a validation: the cost, or a user's reward."""
    return "reward" if "validation_reward" in row else "cost"


def draw_curve(folder: Path, solver: tuple[str, float] | None = None) -> None:
    """The objective against time, beside the parts of the cost that are ever charged.

    `solver` is the label and the height of a line to compare with.
    """
    from matplotlib.figure import Figure

    rows, figure = read_metrics(folder), Figure(figsize=(10, 3.8), layout="constrained")
    name = objective(rows[0]) if rows else "cost"
    parts = [part for part in COST_PARTS if any(row.get(part) for row in rows)]
    whole, *beside = figure.subplots(1, 1 + bool(parts), squeeze=False)[0]
    curves = [
        (whole, name, "training, sampled"),
        (whole, f"validation_{name}", "validation, greedy"),
    ]
    curves += [(beside[0], part, part.replace("_", " ")) for part in parts]
    for axes, column, label in curves:
        if points := [(row["seconds"], row[column]) for row in rows if column in row]:
            style = "o-" if column.startswith("validation") else "-"
            axes.plot(*zip(*points, strict=True), style, label=label, linewidth=1, markersize=3)
    if solver:
        whole.axhline(solver[1], color="black", linestyle="--", linewidth=1, label=solver[0])
    titles = ("Cost" if name == "cost" else "Return", "Parts of the training cost")
    for axes, title in zip((whole, *beside), titles, strict=False):
        axes.set(title=title, xlabel="seconds")
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    write_atomically(folder / CURVE, picture.getvalue())

"""A run's metrics: a CSV file, TensorBoard events, and a picture of the learning curve."""

import csv
import io
from pathlib import Path
from types import TracebackType
from typing import Self

from tcvrp_env.files.atomic import write_atomically
from tcvrp_env.problem.plan import COST_PARTS

METRICS, CURVE = "metrics.csv", "curve.png"
COLUMNS = (
    "update", "seconds", "cost", *COST_PARTS, "reward", "served_share",
    "entropy", "kl", "clip_fraction", "imitation_loss", "gradient_norm",
    "instances_per_second", "steps_per_second", "validation_cost", "validation_served_share",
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
        writer = csv.DictWriter(kept, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(_cells(row) for row in earlier if row["update"] < first_update)
        write_atomically(folder / METRICS, kept.getvalue())
        self._file = (folder / METRICS).open("a", buffering=1)
        self._rows = csv.DictWriter(self._file, COLUMNS, lineterminator="\n")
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


def draw_curve(folder: Path) -> None:
    """The cost against time, beside those of its parts that are ever charged."""
    from matplotlib.figure import Figure

    rows, figure = read_metrics(folder), Figure(figsize=(10, 3.8), layout="constrained")
    whole, parts = figure.subplots(1, 2)
    curves = [
        (whole, "cost", "training, sampled"),
        (whole, "validation_cost", "validation, greedy"),
    ]
    curves += [(parts, name, name.replace("_", " ")) for name in COST_PARTS]
    for axes, column, label in curves:
        points = [(row["seconds"], row[column]) for row in rows if column in row]
        if any(value for _, value in points):
            style = "o-" if column == "validation_cost" else "-"
            axes.plot(*zip(*points, strict=True), style, label=label, linewidth=1, markersize=3)
    for axes, title in ((whole, "Cost"), (parts, "Parts of the training cost")):
        axes.set(title=title, xlabel="seconds")
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    write_atomically(folder / CURVE, picture.getvalue())

"""`tcvrp train`."""

import itertools
import math
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from agents.cli import options
from agents.training.merging import merged
from agents.training.registry import ALGORITHMS

if TYPE_CHECKING:
    from agents.training.loop import OnUpdate


def train(
    env: options.Env = None,
    seconds: Annotated[float | None, Option(help="The budget; 300 unless --updates.")] = None,
    updates: Annotated[int | None, Option(help="A budget that repeats exactly.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder; a new one in runs/.")] = None,
    seed: Annotated[int | None, Option(help="0 by default.")] = None,
    customers: options.Customers = None,
    algo: Annotated[
        str | None, Option(help=f"{', '.join(ALGORITHMS)}, or your own: file.py:Class.")
    ] = None,
    architecture: Annotated[str | None, Option(help="small, medium, large or paper.")] = None,
    policy: options.Policy = None,
    reward: Annotated[str | None, Option(help="Your own reward: file.py:function.")] = None,
    generator: Annotated[str | None, Option(help="A name, or file.py:function.")] = None,
    instances: options.Instances = None,
    env_option: options.EnvOptions = None,
    init: Annotated[str | None, Option(help="A run or shipped model to fine-tune.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    device: Annotated[str | None, Option(help="cpu or cuda; cuda if there is one.")] = None,
    config: Annotated[Path | None, Option(help="A TOML settings file; flags override it.")] = None,
    setting: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other setting.")
    ] = None,
    compare: Annotated[bool, Option(help="End with a table against a solver.")] = True,
) -> None:
    """Train a policy, and compare it with a solver."""
    import agents
    from agents.cli.summary import print_summary
    from agents.dispatch.agent import DispatchAgent
    from agents.dispatch.summary import summary_lines
    from agents.training.distributed import launched_rank
    from agents.training.metrics import CURVE, METRICS
    from agents.training.run import CHECKPOINT, resumed_settings

    if out is None and (resume or launched_rank() is not None):
        raise typer.BadParameter("--resume and torchrun need --out, the run's folder")
    flags = {
        "env": env,
        "seconds": seconds,
        "updates": updates,
        "seed": seed,
        "algo": algo,
        "policy": policy,
        "reward": reward,
        "generator": generator,
        "init": init,
        "device": device,
        "architecture": {"preset": architecture},
        "env_options": {"num_customers": customers, "instances": instances},
    }
    given = _read_config(config) if config else {}
    if customers is not None:
        given.pop("sizes", None)
    for changes in (flags, {"env_options": options.parse_pairs(env_option)}):
        given = merged(given, changes)
    given = merged(given, options.parse_pairs(setting))

    with ExitStack() as cleanup:
        out = out or cleanup.enter_context(_new_folder())
        if launched_rank():
            agents.train(out, resume=resume, **given)
            return
        try:
            with _progress_bar() as on_update:
                agent = agents.train(out, resume=resume, on_update=on_update, **given)
        except KeyboardInterrupt:
            saved = (out / CHECKPOINT).exists()
            advice = f"To go on: tcvrp train --resume --out {out}" if saved else "Nothing is saved."
            typer.echo(f"Interrupted. {advice}", err=True)
            raise typer.Exit(130) from None
    typer.echo(f"The run has spent its budget, and is in {out}")
    typer.echo(f"Its learning curve is {out / CURVE}, from the figures in {out / METRICS}")
    if compare and isinstance(agent, DispatchAgent):
        for line in summary_lines(resumed_settings(out, given), agent):
            typer.echo(line)
    elif compare and isinstance(agent, agents.Agent):
        print_summary(out, resumed_settings(out, given), agent)


@contextmanager
def _new_folder() -> Iterator[Path]:
    """Named after the time. Making it is what claims it, and it is removed if it stays empty."""
    name = f"{datetime.now():%Y-%m-%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for count in itertools.count(1):
        folder = Path("runs", name if count == 1 else f"{name}-{count}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def _read_config(path: Path) -> dict[str, Any]:
    from tcvrp_env import InputError

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}") from None


@contextmanager
def _progress_bar() -> Iterator["OnUpdate"]:
    from rich import progress

    from agents.training.metrics import objective

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}"),
    )
    with progress.Progress(*columns, refresh_per_second=2, transient=True) as bar:
        task, latest = bar.add_task("starting", total=1), dict[str, float]()

        def show(spent: float, row: dict[str, float]) -> None:
            latest.update(row)
            minutes, seconds = divmod(round(row["seconds"] * (1 - spent) / spent), 60)
            name = objective(latest)
            text = (
                f"training {name} {row.get(name, math.nan):.3f}, "
                f"validation {latest[f'validation_{name}']:.3f}, "
                f"{row.get('steps_per_second', 0):,.0f} steps/s, {minutes}:{seconds:02} left"
            )
            bar.update(task, completed=spent, description=text)
            if f"validation_{name}" in row and (spent == 1 or not bar.console.is_terminal):
                print(f"{spent:4.0%} {text}", flush=True)

        yield show

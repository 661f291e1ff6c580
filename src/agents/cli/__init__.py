"""The `tcvrp` command. Its modules import the rest only when run, so that `--help` is quick."""

import atexit
import gc
import sys

import typer

from agents.cli import benchmarking, dispatching, planning, replanning, training

app = typer.Typer(
    help="Time-constrained vehicle routing: train a policy, plan routes, compare planners.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    training.train,
    planning.solve,
    planning.check,
    replanning.replan,
    dispatching.dispatch,
    benchmarking.benchmark,
):
    app.command()(command)


def main() -> None:
    # Collecting garbage among torch's many objects, on import and at exit, takes most of a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="tcvrp")
    except Exception as error:
        from agents.errors import PolicyError, SolverError
        from tcvrp_env import InputError, InvalidActionError

        if not isinstance(
            error, InputError | InvalidActionError | PolicyError | SolverError | OSError
        ):
            raise
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)

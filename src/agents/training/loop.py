"""The training loop: updates until the budget is spent, with validation and checkpoints."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from agents.dispatch.agent import DispatchAgent
from agents.policy.agent import Agent
from agents.training import run
from agents.training.algorithm import Algorithm
from agents.training.metrics import MetricsLog

# Called with the share of the budget spent and an update's metrics. True pauses the run.
type OnUpdate = Callable[[float, dict[str, float]], bool | None]


def run_updates(
    algorithm: Algorithm,
    agent: Agent | DispatchAgent,
    validate: Callable[[Any], dict[str, float]],
    folder: Path,
    position: run.Position,
    on_update: OnUpdate | None,
) -> None:
    settings, group = algorithm.settings, algorithm.group
    group.share_weights(algorithm.modules())  # this also waits for every process to be ready
    with ExitStack() as cleanup:
        interrupted = cleanup.enter_context(_deferred_interrupts())
        cleanup.enter_context(algorithm.clock.running(position.seconds, group.say))
        log, paused, marks = None, False, settings.validation_count()
        progress = settings.progress(position.updates, position.seconds)
        while progress < 1 and not paused:
            row, stops = _update(algorithm, position, progress, interrupted)
            before, progress = progress, settings.progress(position.updates, position.seconds)
            if group.is_main:
                is_first = log is None
                if due := is_first or progress >= 1 or int(progress * marks) > int(before * marks):
                    row |= validate(agent)
                if log is None:  # only now, so that a run which fails at once leaves no folder
                    run.save_settings(folder, settings)
                    log = cleanup.enter_context(MetricsLog(folder, position.updates))
                row = {name: value for name, value in row.items() if not math.isnan(value)}
                log.add(row)
                paused = bool(on_update and on_update(min(progress, 1), row))
                if due or paused or stops:
                    # The agent first: a kill in between then leaves work to resume.
                    agent.save(folder)
                    run.save_checkpoint(folder, algorithm.state(), position)
            paused = group.sum_numbers(paused or stops)[0] > 0
    if interrupted.is_set():
        raise KeyboardInterrupt


def _update(
    algorithm: Algorithm, position: run.Position, progress: float, interrupted: threading.Event
) -> tuple[dict[str, float], bool]:
    """Advance `position`. Returns the metrics, and whether any process was told to stop."""
    group, began = algorithm.group, algorithm.clock.seconds()
    metrics = algorithm.update(position.updates, progress)
    # All go by the main process's clock.
    seconds, stops, *totals = group.sum_numbers(
        algorithm.clock.seconds() * group.is_main, interrupted.is_set(), *metrics.values()
    )
    position.updates, position.seconds = position.updates + 1, seconds
    row = {name: total / group.size for name, total in zip(metrics, totals, strict=True)}
    for name in ("instances", "steps"):
        row[f"{name}_per_second"] = row.pop(name, math.nan) * group.size / (seconds - began)
    return row | {"update": position.updates, "seconds": seconds}, stops > 0


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or termination signal into a flag; a second one acts at once."""
    asked = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def note(number: int, frame: object) -> None:
        asked.set()
        signal.signal(number, usual[signal.Signals(number)])

    for number in usual:
        signal.signal(number, note)
    try:
        yield asked
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)

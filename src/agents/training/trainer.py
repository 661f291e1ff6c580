"""The training loop: updates until the budget is spent, with validation and checkpoints."""

import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from agents.policy.agent import Agent, build_policy, load
from agents.training import run
from agents.training.distributed import Team, find_device, join_team, launched_rank
from agents.training.graphed_learner import GraphedLearner
from agents.training.imitation import Imitator
from agents.training.learner import Learner
from agents.training.metrics import MetricsLog
from agents.training.settings import Settings
from tcvrp_env import InputError, Instance, Task

# Called with the share of the budget spent and an update's metrics. True pauses the run.
OnUpdate = Callable[[float, dict[str, float]], bool | None]

_HELPER = "import sys, json, agents; agents.train(**json.loads(sys.argv[1]))"
_MOST_LOCAL_PROCESSES = 4


class Updater(Protocol):
    """A learning algorithm, as the loop sees it."""

    def update(self, number: int, progress: float) -> dict[str, float]: ...
    def state(self) -> dict[str, Tensor]: ...
    def restore(self, tensors: dict[str, Tensor]) -> None: ...


def train(
    out: str | PathLike[str],
    *,
    resume: bool = False,
    on_update: OnUpdate | None = None,
    **given: Any,
) -> Agent:
    """Train into the folder `out`. The other keywords are those of `Settings`.

    Ctrl-C finishes the update, saves, and then raises KeyboardInterrupt.
    """
    started, folder = time.perf_counter(), Path(out)
    settings = run.resumed_settings(folder, given) if resume else Settings.of(given)
    if not resume and not launched_rank():
        run.check_vacant(folder)
    device, tasks = find_device(settings.device), settings.tasks()
    restores = resume and (folder / run.CHECKPOINT).exists()  # else it was killed before one
    agent = _first_agent(settings, tasks[0], restores)
    if not settings.policy:
        settings = settings.model_copy(update={"architecture": agent.policy.architecture})

    arguments = settings.model_dump(mode="json") | {"out": str(folder), "resume": resume}
    helper = [sys.executable, "-c", _HELPER, json.dumps(arguments)]
    with join_team(device, _processes(settings, device), helper) as team:
        updater, position = _updater(agent, tasks, settings, team), run.Position()
        if restores:
            state, position = run.load_checkpoint(folder)
            updater.restore(state)
            if isinstance(updater, Imitator):
                updater.recall(position.updates)
                started = time.perf_counter()  # the run has paid for those lessons once
        loop = _Loop(folder, settings, tasks, agent, updater, team, position)
        loop.run(started - position.seconds, on_update)
    return agent


class _Loop:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        tasks: list[Task],
        agent: Agent,
        updater: Updater,
        team: Team,
        position: run.Position,
    ) -> None:
        self.folder, self.settings, self.agent = folder, settings, agent
        self.updater, self.team, self.position = updater, team, position
        # Training's streams have longer seeds, so these instances are never trained on.
        count = -(-settings.validation_instances // len(tasks)) if team.leads else 1
        self.validation_set: list[Instance] = [
            instance for task in tasks for instance in task.sample(count, seed=1_000_003)
        ]

    def run(self, origin: float, on_update: OnUpdate | None) -> None:
        settings, position, team = self.settings, self.position, self.team
        with ExitStack() as cleanup:
            interrupted = cleanup.enter_context(_deferred_interrupts())
            log, paused = None, False
            progress = settings.progress(position.updates, position.seconds)
            while progress < 1 and not paused:
                began = time.perf_counter()
                metrics = self.updater.update(position.updates, progress)
                now = time.perf_counter()
                # The team goes by the leader's clock, and stops if any of it is told to.
                seconds, stops, *totals = team.total(
                    (now - origin) * team.leads, interrupted.is_set(), *metrics.values()
                )
                position.updates, position.seconds = position.updates + 1, seconds
                before, progress = progress, settings.progress(position.updates, seconds)
                row = {name: total / team.size for name, total in zip(metrics, totals, strict=True)}
                for name in ("instances", "steps"):
                    row[f"{name}_per_second"] = row.pop(name) * team.size / (now - began)
                row |= {"update": position.updates, "seconds": seconds}

                if team.leads:
                    if first := log is None:  # a policy that fails at once leaves no folder behind
                        run.save_settings(self.folder, settings)
                    log = log or cleanup.enter_context(MetricsLog(self.folder, position.updates))
                    marks = settings.validation_count()
                    if due := first or progress >= 1 or int(progress * marks) > int(before * marks):
                        row |= self._validate()
                    log.add(row)
                    paused = bool(on_update and on_update(min(progress, 1), row))
                    if due or paused or stops:
                        # The agent first: a kill in between then leaves work to resume.
                        self.agent.save(self.folder)
                        run.save_checkpoint(self.folder, self.updater.state(), position)
                paused = team.total(paused or stops)[0] > 0
        if interrupted.is_set():
            raise KeyboardInterrupt

    def _validate(self) -> dict[str, float]:
        plans = self.agent.plans(self.validation_set, decoding="greedy")
        served = [plan.served / plan.instance.num_customers for plan in plans]
        return {
            "validation_cost": float(np.mean([plan.cost for plan in plans])),
            "validation_served_share": float(np.mean(served)),
        }


def _first_agent(settings: Settings, task: Task, restores: bool) -> Agent:
    size = max(task.source.sizes)
    if settings.init and not restores:
        policy = load(settings.init, settings.policy).policy
        asked = "architecture" in settings.model_fields_set and not settings.policy
        if asked and settings.architecture.suited_to(task.rules) != policy.architecture:
            raise InputError(f"{settings.init} has another architecture: leave that setting out")
    else:
        architecture = settings.architecture.suited_to(task.rules)
        with torch.random.fork_rng([]):
            torch.manual_seed(settings.seed)
            policy = build_policy(settings.policy, architecture, size, task.pairs)
    return Agent(policy, task.rules, size, task.pairs, settings.own_parts().get("policy"))


def _updater(agent: Agent, tasks: list[Task], settings: Settings, team: Team) -> Updater:
    if settings.algo == "imitation":
        return Imitator(agent.policy, tasks, settings, team)
    if GraphedLearner.suits(agent.policy, settings, team):
        return GraphedLearner(agent.policy, tasks, settings, team)
    if settings.algo != "maskable-ppo":
        return Learner(agent.policy, tasks, settings, team)
    from agents.sb3.learner import MaskablePPOLearner

    return MaskablePPOLearner(agent.policy, settings, team)


def _processes(settings: Settings, device: torch.device) -> int:
    """By default several only where they pay, and where no count of updates must repeat exactly."""
    portable = settings.is_portable() and settings.algo != "maskable-ppo"
    if settings.processes is not None:
        if settings.processes > 1 and not portable:
            raise InputError("several processes need our own trainer, and code and data by name")
        return settings.processes
    is_long = settings.updates is None and settings.progress(0, 30) <= 1
    if device.type != "cpu" or not portable or not is_long:
        return 1
    most = settings.batch_size // settings.minibatches
    return min(torch.get_num_threads(), _MOST_LOCAL_PROCESSES, most)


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

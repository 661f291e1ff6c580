"""`train`: from settings to environments, a policy, a device and processes, and then the loop."""

import copy
import json
import os
import pkgutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import torch

from agents.dispatch import start as dispatch_start
from agents.dispatch.agent import DispatchAgent
from agents.dispatch.algorithm import DispatchAlgorithm
from agents.episodes.builtin import BuiltinEnvironment
from agents.episodes.protocol import Environment
from agents.plugins import load_object, name_of
from agents.policy.agent import Agent
from agents.policy.attention import AttentionPolicy
from agents.training import run
from agents.training import start as routing_start
from agents.training.algorithm import Algorithm
from agents.training.backend import (
    Backend,
    backend_on,
    cpu_has_bfloat16,
    find_device,
    proven_backend,
)
from agents.training.distributed import ProcessGroup, launched_rank, local_group, torchrun_group
from agents.training.loop import OnUpdate, run_updates
from agents.training.settings import Settings
from tcvrp_env import InputError
from tcvrp_env.tasks import DISPATCH

_MOST_LOCAL_PROCESSES = 4


class Start(Protocol):
    """What differs between routing and dispatch. Each has a module `start` with these functions."""

    def environments(self, settings: Settings) -> Sequence[Any]: ...

    def first_agent(
        self, settings: Settings, envs: Sequence[Any], restores: bool
    ) -> tuple[Agent | DispatchAgent, Settings]: ...

    def suits_processes(self, envs: Sequence[Any]) -> bool: ...

    def opening_lines(
        self, settings: Settings, envs: Sequence[Any], agent: Any, where: str
    ) -> str: ...

    def validation(self, envs: Sequence[Any], count: int) -> Callable[[Any], dict[str, float]]: ...


def _start(settings: Settings) -> Start:
    return dispatch_start if settings.env == DISPATCH else routing_start


def train(
    out: str | PathLike[str],
    *,
    resume: bool = False,
    on_update: OnUpdate | None = None,
    **given: Any,
) -> Agent | DispatchAgent:
    """Train into the folder `out`. The other keywords are those of `Settings`.

    Ctrl-C finishes the update, saves, and then raises KeyboardInterrupt.
    """
    folder, rank = Path(out), launched_rank()
    with ExitStack() as cleanup:
        if not rank:
            cleanup.enter_context(run.claimed(folder, resume))
        settings = run.resumed_settings(folder, given) if resume else Settings.of(given)
        restores, start = resume and run.has_checkpoint(folder), _start(settings)
        device, envs = find_device(settings.device), start.environments(settings)
        agent, settings = start.first_agent(settings, envs, restores)

        joining: AbstractContextManager[ProcessGroup] = nullcontext(ProcessGroup())
        if rank is not None:  # all must do the same, so none can fall back alone
            backend, failure = backend_on(_own_device(device, rank)), ""
            joining = torchrun_group(backend.device)
        else:
            backend, failure = proven_backend(
                device, lambda on: _rehearse(agent, envs, settings, on)
            )
            if (count := _processes(settings, envs, backend)) > 1:
                job = [settings.as_json(), str(folder), restores, backend.device.type]
                joining = local_group(count, json.dumps(job).encode())
        if backend.device.type == "cuda":  # streams, graphs and NCCL go to the current one
            cleanup.enter_context(torch.cuda.device(backend.device))
        group = cleanup.enter_context(joining)

        algorithm = cleanup.enter_context(
            closing(_algorithm(agent, envs, settings, backend, group))
        )
        where = str(algorithm.backend) + (f" in {group.size} processes" if group.size > 1 else "")
        where += f", because {failure}" if failure else ""
        group.say(start.opening_lines(settings, envs, agent, where))
        if not resume and (unused := settings.unused()):
            group.say(f"{name_of(settings.algo)} does not use {', '.join(unused)}.")
        _run(algorithm, agent, folder, restores, on_update)
    return agent


def work(group: ProcessGroup, job: bytes) -> None:
    """A local worker's part in `train`."""
    values, out, restores, device = json.loads(job)
    settings, folder = Settings.of(values), Path(out)
    envs = _start(settings).environments(settings)
    # The main process will send its weights, so there is none to load.
    agent, _ = _start(settings).first_agent(settings, envs, restores=True)
    backend = backend_on(_own_device(torch.device(device), group.rank))
    algorithm = _algorithm(agent, envs, settings, backend, group)
    _run(algorithm, agent, folder, restores, None)


def _own_device(device: torch.device, rank: int) -> torch.device:
    if device.type != "cuda":
        return device
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", rank)) % torch.cuda.device_count())


def _algorithm(
    agent: Agent | DispatchAgent,
    envs: Sequence[Environment],
    settings: Settings,
    backend: Backend,
    group: ProcessGroup,
) -> Algorithm:
    # Users' code and the exchanges between processes may wait for the host, as a graph cannot.
    is_ours = type(agent.policy) is AttentionPolicy and all(
        isinstance(env, BuiltinEnvironment) and env.task.reward is None for env in envs
    )
    code = settings.registered.code
    if settings.compile and backend.has_graphs and is_ours and group.size == 1:
        graphed = settings.registered.graphed
        code, backend = graphed or code, replace(backend, graphs=bool(graphed))
    kind = pkgutil.resolve_name(code) if code else load_object(settings.algo)
    base = DispatchAlgorithm if settings.env == DISPATCH else Algorithm
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise InputError(f"{name_of(settings.algo)} is no subclass of {name_of(base)}")
    if settings.cpu_bfloat16 and not backend.on_gpu:
        backend = replace(backend, bfloat16=cpu_has_bfloat16())
    backend = replace(backend, memory=backend.memory // (1 if backend.on_gpu else group.size))
    return kind(agent.policy, envs, settings, backend, group)


def _rehearse(
    agent: Agent | DispatchAgent, envs: Sequence[Environment], settings: Settings, on: Backend
) -> None:
    """One plain update, on a copy of the policy."""
    plain = settings.model_copy(update={"compile": False})
    _algorithm(copy.deepcopy(agent), envs, plain, on, ProcessGroup()).update(0, 0)


def _run(
    algorithm: Algorithm,
    agent: Agent | DispatchAgent,
    folder: Path,
    restores: bool,
    on_update: OnUpdate | None,
) -> None:
    settings, position = algorithm.settings, run.Position()
    if restores:
        state, position = run.load_checkpoint(folder)
        algorithm.restore(state, position.updates)
    count = settings.validation_instances if algorithm.group.is_main else 1
    validate = _start(settings).validation(algorithm.envs, count)
    run_updates(algorithm, agent, validate, folder, position, on_update)


def _processes(settings: Settings, envs: Sequence[Environment], backend: Backend) -> int:
    """By default several only where they pay, and where no count of updates must repeat exactly."""
    portable = settings.is_portable() and settings.registered.shares_updates
    if settings.processes is not None:
        if settings.processes > 1 and not portable:
            raise InputError(
                "several processes need our own trainer, and code and data that they can import: "
                "give names such as file.py:name, not objects or names in __main__"
            )
        return settings.processes
    is_long = settings.updates is None and settings.progress(0, 30) <= 1
    if backend.on_gpu or not (portable and is_long and _start(settings).suits_processes(envs)):
        return 1
    most = settings.batch_size // settings.minibatches
    return min(torch.get_num_threads(), _MOST_LOCAL_PROCESSES, most)

"""The processes that train together: `torchrun`'s, local ones of our own, or one alone."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from agents.errors import PolicyError
from tcvrp_env import InputError

_RENDEZVOUS = "TCVRP_RENDEZVOUS"  # in a local helper's environment: where its team meets


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates and writes the run."""
        return self.rank == 0

    def share_gradients(self, module: nn.Module) -> nn.Module:
        if self.size == 1:
            return module
        return DistributedDataParallel(module, find_unused_parameters=True)

    def total(self, *values: float) -> list[float]:
        """Each value summed over the team."""
        if self.size == 1:
            return list(values)
        summed = torch.tensor(values, dtype=torch.float64, device=self.device)
        dist.all_reduce(summed)
        return summed.tolist()


def launched_rank() -> int | None:
    """This process's rank, if something else started it as one of a team."""
    return int(os.environ["RANK"]) if int(os.environ.get("WORLD_SIZE", 1)) > 1 else None


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise InputError(f"device {name!r} is not available") from None


@contextmanager
def join_team(device: torch.device, processes: int, helper_command: list[str]) -> Iterator[Team]:
    """Join the team that launched this process, or lead `processes` that run `helper_command`."""
    with ExitStack() as cleanup:
        if (rank := launched_rank()) is not None:
            size, rendezvous = int(os.environ["WORLD_SIZE"]), os.environ.get(_RENDEZVOUS, "env://")
        elif processes > 1:
            rank, size = 0, processes
            rendezvous = cleanup.enter_context(_local_helpers(processes, helper_command))
        else:
            if device.type == "cuda":  # streams and graphs go to the current one
                cleanup.enter_context(torch.cuda.device(device))
            yield Team(device)
            return
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", rank)))
            torch.cuda.set_device(device)
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, rendezvous, world_size=size, rank=rank)
        cleanup.callback(dist.destroy_process_group)
        yield Team(device, rank, size)


@contextmanager
def _local_helpers(size: int, command: list[str]) -> Iterator[str]:
    """Share the cores among processes: on tensors this small, that beats threads."""
    threads = torch.get_num_threads()
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])  # the loopback
    with tempfile.TemporaryDirectory() as folder, Path(folder, "errors").open("w+") as errors:
        rendezvous = Path(folder, "rendezvous").as_uri()
        torch.set_num_threads(max(threads // size, 1))
        shared = os.environ | {
            _RENDEZVOUS: rendezvous,
            "WORLD_SIZE": str(size),
            "OMP_NUM_THREADS": str(torch.get_num_threads()),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        helpers = [
            # In a process group of their own, they leave Ctrl-C to the leader.
            subprocess.Popen(
                command, env=shared | {"RANK": str(rank)}, stderr=errors, process_group=0
            )
            for rank in range(1, size)
        ]
        try:
            yield rendezvous
        except RuntimeError as error:
            if "gloo" not in str(error).lower():
                raise
            for helper in helpers:
                helper.wait()  # with the team gone, each ends by itself
            errors.seek(0)
            last_words = errors.read().strip().rpartition("\n")[2]
            raise PolicyError(f"a training process stopped: {last_words or error}") from None
        finally:
            torch.set_num_threads(threads)
            for helper in helpers:
                helper.kill()
                helper.wait()

"""The processes that train together: one alone, `torchrun`'s, or local ones of our own."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn

from agents.errors import PolicyError


class ProcessGroup:
    """One process alone. Subclasses add up over several."""

    rank, size = 0, 1

    @property
    def is_main(self) -> bool:
        """Only the main process validates and writes the run."""
        return self.rank == 0

    def say(self, line: str) -> None:
        if self.is_main:
            print(line, flush=True)

    def sum(self, values: Tensor) -> Tensor:
        """Of a vector, over the processes. Each gets the same bits."""
        return values

    def sum_numbers(self, *values: float) -> list[float]:
        return self.sum(torch.tensor(values, dtype=torch.float64)).tolist()

    def share_weights(self, module: nn.Module) -> None:
        """Give every process the main one's."""
        if self.size > 1:
            for weights in module.state_dict().values():
                shared = self.sum(weights.flatten().double() * self.is_main)
                weights.copy_(shared.view_as(weights))

    def average_gradients(self, module: nn.Module) -> None:
        if self.size == 1:
            return
        trained = [each for each in module.parameters() if each.requires_grad]
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in trained]
        used = torch.tensor([float(each.grad is not None) for each in trained]).to(
            trained[0].device
        )
        parts = [used, *(each.flatten() for each in gradients)]
        used, *averages = (self.sum(torch.cat(parts)) / self.size).split([*map(len, parts)])
        for each, gradient, is_used, mean in zip(trained, gradients, used, averages, strict=True):
            each.grad = gradient.copy_(mean.view_as(each)) if is_used else None


def launched_rank() -> int | None:
    """This process's rank, if `torchrun` started it as one of several."""
    return int(os.environ["RANK"]) if int(os.environ.get("WORLD_SIZE", 1)) > 1 else None


class _TorchrunGroup(ProcessGroup):
    def __init__(self, device: torch.device) -> None:
        self.rank, self.size, self._device = dist.get_rank(), dist.get_world_size(), device

    def sum(self, values: Tensor) -> Tensor:
        total = values.to(self._device, copy=True)
        dist.all_reduce(total)
        return total.to(values.device)


@contextmanager
def torchrun_group(device: torch.device) -> Iterator[ProcessGroup]:
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield _TorchrunGroup(device)
    finally:
        dist.destroy_process_group()


class _Worker(NamedTuple):
    process: "subprocess.Popen[bytes]"
    errors: IO[bytes]

    def send(self, message: bytes) -> None:
        assert self.process.stdin
        with suppress(OSError):  # the next `receive` says why it has gone
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def receive(self) -> bytes:
        assert self.process.stdout
        try:
            message: bytes = pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self.process.wait()
            self.errors.seek(0)
            lines = self.errors.read().decode(errors="replace").strip().splitlines()
            cause = lines[-1] if code == 1 and lines else f"its exit code was {code}"
            raise PolicyError(f"a training process stopped: {cause}") from None
        return message

    def end(self) -> None:
        self.process.kill()
        with suppress(OSError):  # closing its pipe fails if a message is left in it
            self.process.__exit__(None, None, None)


class _MainGroup(ProcessGroup):
    def __init__(self, workers: list[_Worker]) -> None:
        self._workers, self.size = workers, len(workers) + 1

    def sum(self, values: Tensor) -> Tensor:
        for worker in self._workers:
            values = values + _from_bytes(worker.receive(), values)
        for worker in self._workers:
            worker.send(_to_bytes(values))
        return values


class WorkerGroup(ProcessGroup):
    """A local group, as a worker sees it."""

    def __init__(self, rank: int, size: int, ask: Callable[[bytes], bytes]) -> None:
        self.rank, self.size, self._ask = rank, size, ask

    def sum(self, values: Tensor) -> Tensor:
        return _from_bytes(self._ask(_to_bytes(values)), values)


@contextmanager
def local_group(size: int, job: bytes) -> Iterator[ProcessGroup]:
    """Share the cores with workers that each do `job`: on tensors this small, that beats threads.

    They talk over pipes, so there is no address to agree on, and either side's end shows at once.
    """
    with ExitStack() as cleanup:
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(max(torch.get_num_threads() // size, 1))
        shared = os.environ | {
            "OMP_NUM_THREADS": str(torch.get_num_threads()),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        workers = []
        for rank in range(1, size):
            errors = cleanup.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "agents.training.worker", str(rank), str(size)],
                env=shared | {"RANK": str(rank)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                process_group=0,  # so that Ctrl-C reaches the main process alone
            )
            workers.append(_Worker(process, errors))
            cleanup.callback(workers[-1].end)
            workers[-1].send(job)
        yield _MainGroup(workers)


def _to_bytes(values: Tensor) -> bytes:
    return values.cpu().numpy().tobytes()


def _from_bytes(message: bytes, like: Tensor) -> Tensor:
    if not message:
        return like
    return torch.frombuffer(bytearray(message), dtype=like.dtype).to(like.device)

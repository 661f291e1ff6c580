"""Where and how an update runs. A device must prove itself before a run relies on it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from agents.errors import PolicyError
from tcvrp_env import InputError

CPU_MEMORY = 2 * 2**30  # bytes for an update. The same everywhere, so that runs repeat exactly.


@dataclass(frozen=True)
class Backend:
    device: torch.device
    on_gpu: bool = False  # the built-in environments then step on the device too
    bfloat16: bool = False
    has_graphs: bool = False
    graphs: bool = False  # each update is compiled, and replayed as a CUDA graph
    memory: int = CPU_MEMORY

    @property
    def size_multiple(self) -> int:
        """Of the customers shown. Each size needs a graph of its own, so there should be few."""
        return 16 if self.graphs else 1

    def autocast(self) -> torch.autocast:
        # A cast that is cached would outlive a CUDA graph's recording.
        kind = self.device.type if self.bfloat16 else "cpu"
        return torch.autocast(kind, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def __str__(self) -> str:
        ways = ["in bfloat16"] * self.bfloat16 + ["as CUDA graphs"] * self.graphs
        return " ".join([str(self.device), *ways])


CPU = Backend(torch.device("cpu"))


def cpu_has_bfloat16() -> bool:
    """Without these instructions it is emulated, and far slower than float32."""
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        kind = torch.get_device_module(device)
    except RuntimeError:
        raise InputError(f"device {name!r} is not available") from None
    if not kind.is_available() or (device.index or 0) >= kind.device_count():
        raise InputError(f"device {name!r} is not available")
    return device


def backend_on(device: torch.device) -> Backend:
    """Raises if the device cannot compute. Being listed, or allocating, does not show that."""
    if device.type == "cpu":
        return CPU
    ones = torch.ones(8, 8, dtype=torch.float64, device=device)  # as the episodes need
    if (total := (ones @ ones).sum().item()) != 8**3:
        raise RuntimeError(f"a product of matrices came to {total}, not {8**3}")
    if device.type != "cuda":
        return Backend(ones.device, on_gpu=True)
    with torch.cuda.device(ones.device):
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        memory = torch.cuda.mem_get_info()[0] // 2
    return Backend(ones.device, on_gpu=True, bfloat16=is_native, has_graphs=True, memory=memory)


def proven_backend(
    device: torch.device, rehearse: Callable[[Backend], None]
) -> tuple[Backend, str]:
    """The device if `rehearse` works on it, or else the CPU and the reason."""
    if device.type == "cpu":
        return CPU, ""
    try:
        rehearse(backend := backend_on(device))
    except (InputError, PolicyError):
        raise
    except Exception as error:  # drivers and libraries raise all kinds
        return CPU, f"{device} cannot train ({first_line(error)})"
    return backend, ""


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__

"""CUDA graphs: a function's thousands of small kernels, recorded once and launched as one."""

import gc
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from agents.episodes.protocol import Tensors

WARM_UPS = 2  # ordinary calls before recording, in which compilation and allocation settle

# It must read nothing back from the device, and all that varies must be in its inputs.
type Function = Callable[[Tensors], Tensors]


class _Recording(NamedTuple):
    graph: Any
    inputs: Tensors
    outputs: Tensors


class Graphs:
    """A graph for each set of input shapes. Inputs may lie on the host."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._recordings = device, dict[object, _Recording]()
        self._stream, self._memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def has(self, inputs: Tensors) -> bool:
        return _shapes(inputs) in self._recordings

    def warm_up(self, function: Function, inputs: Tensors) -> None:
        """On the stream that will record, since autograd remembers where it first ran."""
        own = self._copied(inputs)
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            function(own)
        torch.cuda.synchronize()

    def record(self, function: Function, inputs: Tensors) -> None:
        own, graph = self._copied(inputs), torch.cuda.CUDAGraph()
        gc.collect()  # freeing another's graph in the middle of a recording would break it
        with torch.cuda.graph(graph, self._memory, self._stream):
            self._recordings[_shapes(inputs)] = _Recording(graph, own, function(own))

    def replay(self, inputs: Tensors) -> Tensors:
        """The outputs are valid until the next call."""
        recording = self._recordings[_shapes(inputs)]
        for name, each in inputs.items():
            recording.inputs[name].copy_(each)
        recording.graph.replay()
        return recording.outputs

    def close(self) -> None:
        self._recordings.clear()

    def _copied(self, inputs: Tensors) -> Tensors:
        return {name: each.to(self._device, copy=True) for name, each in inputs.items()}


def _shapes(inputs: Tensors) -> object:
    return tuple((name, each.shape) for name, each in inputs.items())

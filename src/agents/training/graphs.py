"""CUDA graphs: a function's thousands of small kernels, recorded once and launched as one."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

Tensors = dict[str, Tensor]

WARM_UPS = 2  # ordinary calls before recording, in which compilation and allocation settle


class _Recording(NamedTuple):
    graph: Any
    inputs: Tensors
    outputs: Tensors


class Graphed:
    """`function`, with a graph for each set of input shapes. Inputs may lie on the host.

    The function must read nothing back from the device, and all that varies must be in its inputs.
    Its outputs are valid until the next call.
    """

    def __init__(self, function: Callable[[Tensors], Tensors], device: torch.device) -> None:
        self._function, self._device = function, device
        self._calls = Counter[object]()
        self._recordings: dict[object, _Recording] = {}
        self._stream, self._memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def __call__(self, inputs: Tensors) -> Tensors:
        shapes = tuple((name, each.shape) for name, each in inputs.items())
        self._calls[shapes] += 1
        if shapes not in self._recordings:
            own = {name: each.to(self._device, copy=True) for name, each in inputs.items()}
            if self._calls[shapes] <= WARM_UPS:
                return self._warm_up(own)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._memory, self._stream):
                self._recordings[shapes] = _Recording(graph, own, self._function(own))
        recording = self._recordings[shapes]
        for name, each in inputs.items():
            recording.inputs[name].copy_(each)
        recording.graph.replay()
        return recording.outputs

    def _warm_up(self, inputs: Tensors) -> Tensors:
        """On the stream that will record, since autograd remembers where it first ran."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            outputs = self._function(inputs)
        torch.cuda.synchronize()
        return outputs

"""Sums over a state's flagged nodes, such as the unserved: how the policy looks ahead."""

import numpy as np
from torch import Tensor

from agents.policy.decoder import compiled
from tcvrp_env.jit import kernel
from tcvrp_env.problem.geometry import Array


class Tally:
    """For each state, the sum of the flagged rows of `table` (instances, nodes, columns).

    That is a matrix product. While episodes are played, each call's flags differ little from those
    before, and following the changes instead makes a step linear in the nodes.
    """

    def __init__(self, table: Tensor) -> None:
        self.table = table.float().contiguous()
        self._last: tuple[Array, Tensor] | None = None

    def __call__(self, flags: Tensor) -> Tensor:
        """From (instances, states, nodes) to (instances, states, columns), valid until the next."""
        if not compiled.applies(flags):
            return flags.float().bmm(self.table).float()
        now = compiled.array(flags, np.int8)
        if self._last is None or self._last[0].shape != now.shape:
            self._last = (now.copy(), flags.float().bmm(self.table).float())
        before, sums = self._last
        if self.table.shape[2]:
            _follow(self.table.numpy(), now, before, sums.numpy())
        return sums


@kernel
def _follow(table: Array, now: Array, before: Array, sums: Array) -> None:
    instances, states, nodes = now.shape
    for row in range(instances):
        for state in range(states):
            for node in range(nodes):
                change = np.float32(now[row, state, node] - before[row, state, node])
                if change != 0:
                    before[row, state, node] = now[row, state, node]
                    for column in range(table.shape[2]):
                        sums[row, state, column] += change * table[row, node, column]

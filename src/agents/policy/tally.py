"""Sums over the customers who are still unserved: how the policy looks a step ahead."""

import torch
from torch import Tensor


class UnservedTally:
    """For each state, the sum of the rows of `table` (instances, nodes, columns) that are unserved.

    That is a matrix product. While episodes are played, each call differs from the one before by
    at most a customer, and taking that row away instead makes a step linear in the nodes.
    """

    def __init__(self, table: Tensor) -> None:
        self.table = table.float().contiguous()
        self._last: tuple[Tensor, Tensor] | None = None

    def __call__(self, unserved: Tensor) -> Tensor:
        """From (instances, states, nodes) to (instances, states, columns), valid until the next."""
        if torch.is_grad_enabled() or unserved.is_cuda:
            return unserved.bmm(self.table).float()
        sums = self._updated(unserved)
        self._last = (unserved, unserved.bmm(self.table) if sums is None else sums)
        return self._last[1]

    def _updated(self, unserved: Tensor) -> Tensor | None:
        if self._last is None or self._last[0].shape != unserved.shape:
            return None
        before, sums = self._last
        change = before - unserved
        count = change.sum(-1, keepdim=True)
        if change.amin() < 0 or count.amax() > 1:
            return None
        instances, nodes = self.table.shape[:2]
        served = (change @ torch.arange(float(nodes))).long() + nodes * torch.arange(instances)[
            :, None
        ]
        rows = self.table.flatten(0, 1).index_select(0, served.flatten())
        return sums.addcmul_(rows.view_as(sums), count, value=-1)

"""Minibatches of whole trajectories, in which our network encodes each instance only once."""

from collections.abc import Generator

import numpy as np
from sb3_contrib.common.maskable.buffers import (
    MaskableDictRolloutBuffer,
    MaskableDictRolloutBufferSamples,
)


class TrajectoryBuffer(MaskableDictRolloutBuffer):
    """Pass it as `rollout_buffer_class`. It shuffles the environments and keeps steps in order."""

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[MaskableDictRolloutBufferSamples, None, None]:
        next(super().get(1))  # makes SB3 flatten its arrays, one environment after another
        rows = np.arange(self.n_envs * self.buffer_size).reshape(self.n_envs, -1)
        order = np.random.permutation(rows).ravel()  # noqa: NPY002 (the stream that SB3 seeds)
        batch_size = batch_size or len(order)
        for start in range(0, len(order), batch_size):
            yield self._get_samples(order[start : start + batch_size])

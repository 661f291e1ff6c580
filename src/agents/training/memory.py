"""How much of an update may be held at once, so that no size fills the memory."""

from dataclasses import dataclass

import torch
from torch import Tensor

from agents.episodes.protocol import EpisodeBatch, Tensors
from agents.policy.actor import Actor

_PEAK = 2  # of a backward pass, over what its forward pass saved


@dataclass(frozen=True)
class Limits:
    instances: int  # that are played at once
    keeps_observations: bool  # else the episodes are replayed to learn from them
    instance_bytes: int  # in a backward pass, like the next
    decision_bytes: int
    batch_bytes: int

    def batch_shape(self, decisions: int) -> tuple[int, int]:
        """The instances in one backward pass, and how many of their `decisions`."""
        whole = self.batch_bytes // (self.instance_bytes + decisions * self.decision_bytes)
        # Where encoding alone fills the budget, shorter batches would only repeat it more often.
        room = max(self.batch_bytes - self.instance_bytes, self.batch_bytes // 2)
        return (whole, decisions) if whole else (1, max(room // self.decision_bytes, 1))


class Memory:
    """Half the budget is for observations, and half for the policy, whose needs are measured."""

    def __init__(self, actor: Actor, budget: int) -> None:
        self._actor, self._half = actor, budget // 2
        self._measured: dict[int, tuple[int, int, int]] = {}  # by `most_steps`, which tells size

    def limits(self, episodes: EpisodeBatch) -> Limits:
        if episodes.most_steps not in self._measured:
            self._measured[episodes.most_steps] = self._measure(episodes)
        per_instance, per_state, observation = self._measured[episodes.most_steps]
        instances, copies = episodes.shape
        at_once = max(self._half // (per_instance + copies * per_state), 1)
        stored = 2 * instances * copies * episodes.most_steps * observation  # stacking copies them
        keeps = at_once >= instances and stored <= self._half
        return Limits(at_once, keeps, _PEAK * per_instance, _PEAK * per_state, self._half)

    def _measure(self, episodes: EpisodeBatch) -> tuple[int, int, int]:
        """The bytes saved for an instance and for each of its states, and of an observation."""
        fixed, changing = episodes.select([0], 4).reset(self._actor.device)
        two = self._saved_bytes(fixed, {key: values[:, :2] for key, values in changing.items()})
        four = self._saved_bytes(fixed, changing)
        observation = sum(values[0, 0].nbytes for values in changing.values())
        per_instance = max(2 * two - four, 0) + sum(values.nbytes for values in fixed.values())
        return per_instance, max(four - two, 0) // 2 + observation, observation

    def _saved_bytes(self, fixed: Tensors, changing: Tensors) -> int:
        saved = {}

        def note(tensor: Tensor) -> None:
            if tensor.layout == torch.strided:
                saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

        fixed, changing = (
            {key: values.clone() for key, values in entries.items()}
            for entries in (fixed, changing)
        )
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda _: _):
            self._actor(fixed, changing)
        for parameter in self._actor.parameters():
            saved.pop(parameter.untyped_storage().data_ptr(), None)
        return sum(storage.nbytes() for storage in saved.values())

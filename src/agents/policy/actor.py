"""Any policy behind one interface, with masks applied and its contract checked."""

from typing import Any

import torch
from torch import Tensor, nn

from agents.episodes.protocol import Tensors
from agents.errors import PolicyError
from agents.policy.attention import AttentionPolicy
from agents.policy.decoder.formulas import MASKED
from agents.policy.decoder.tensors import masked


class Actor(nn.Module):
    """Wraps a policy: a module from a batch of observations to logits (batch, nodes).

    A policy with `encode(fixed entries)` is called as `policy(obs, encoding)` instead, on
    entries that are (instances, states, ...), so an instance is encoded once for all its states.
    If the environment has no fixed entries, it is encoded from all entries, for every state.
    """

    def __init__(self, policy: nn.Module) -> None:
        super().__init__()
        self.policy: Any = policy
        self.encodes = hasattr(policy, "encode")
        self.is_ours = type(policy) is AttentionPolicy  # then it surely keeps the contract

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    def encode(self, fixed: Tensors) -> Any:
        return self.policy.encode(fixed) if self.encodes and fixed else None

    def logits(self, fixed: Tensors, changing: Tensors, encoding: Any) -> Tensor:
        """(instances, states, actions), with masked actions at MASKED."""
        shape = changing["action_mask"].shape
        if self.encodes and not fixed:
            alone, states = _each_alone(changing)
            return self.logits(alone, states, self.encode(alone)).reshape(shape)
        if self.is_ours:  # it masks by itself
            return self.policy(changing, encoding)
        obs = _joined(fixed, changing)
        if self.encodes:
            logits = _checked(self.policy(obs, encoding), shape)
        else:
            batch = {key: values.flatten(0, 1) for key, values in obs.items()}
            logits = _checked(self.policy(batch), batch["action_mask"].shape).reshape(shape)
        return _masked(logits, changing)

    def forward(
        self, fixed: Tensors, changing: Tensors, with_value: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        """Encode and decode in one pass: log-probabilities, and values (instances, states)."""
        if not with_value:
            return self.logits(fixed, changing, self.encode(fixed)).log_softmax(-1), None
        shape = changing["action_mask"].shape
        if self.encodes and not fixed:
            fixed, changing = _each_alone(changing)
        logits, values = self.policy.logits_and_value(_joined(fixed, changing), self.encode(fixed))
        logits = _masked(_checked(logits, changing["action_mask"].shape), changing)
        return logits.log_softmax(-1).reshape(shape), values.float().reshape(shape[:2])


class WeightsWatch:
    """Tells whether a remembered encoding is stale, by comparing every weight with a copy.

    Nothing cheaper is sure: fused optimisers and edits through `.data` leave `_version` as it was.
    """

    def __init__(self) -> None:
        self._seen = torch.empty(0)

    def has_changed(self, policy: nn.Module) -> bool:
        """Since the last call."""
        tensors = [each.detach().flatten() for each in (*policy.parameters(), *policy.buffers())]
        before, self._seen = self._seen, torch.cat(tensors or [torch.empty(0)])
        return before.device != self._seen.device or not before.equal(self._seen)


def _each_alone(obs: Tensors) -> tuple[Tensors, Tensors]:
    """Where no entry is fixed, every state is an instance of its own, with that one state."""
    alone = {key: values.flatten(0, 1) for key, values in obs.items()}
    return alone, {key: values[:, None] for key, values in alone.items()}


def _joined(fixed: Tensors, changing: Tensors) -> Tensors:
    states = changing["action_mask"].shape[1]
    views = {key: each[:, None].expand(-1, states, *each.shape[1:]) for key, each in fixed.items()}
    return views | changing


def _masked(logits: Tensor, changing: Tensors) -> Tensor:
    return masked(logits.float().clamp(min=MASKED / 1e21), changing)  # it may have used -inf itself


def _checked(logits: Any, shape: torch.Size) -> Tensor:
    if not isinstance(logits, Tensor):
        raise PolicyError(f"the policy must return a tensor of logits, not {type(logits).__name__}")
    if logits.shape != shape:
        raise PolicyError(
            f"the policy gave logits of shape {tuple(logits.shape)}, not {tuple(shape)}: "
            "it must give one for each action, the depot included"
        )
    return logits

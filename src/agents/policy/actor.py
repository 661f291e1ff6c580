"""Any policy behind one interface, with masks applied and its contract checked."""

from typing import Any

import torch
from torch import Tensor, nn

from agents.errors import PolicyError
from agents.policy.attention import AttentionPolicy
from agents.policy.decoder.formulas import MASKED
from agents.policy.decoder.tensors import masked
from tcvrp_env.step.observation import Observation


class Actor(nn.Module):
    """Wraps a policy: a module from a batch of observations to logits (batch, nodes).

    A policy with `encode(fixed entries)` is called as `policy(obs, encoding)` instead, on
    entries that are (instances, states, ...), so an instance is encoded once for all its states.
    """

    def __init__(self, policy: nn.Module) -> None:
        super().__init__()
        self.policy: Any = policy
        self.encodes = hasattr(policy, "encode")
        self.is_ours = type(policy) is AttentionPolicy  # then it surely keeps the contract

    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    def encode(self, fixed: Observation) -> Any:
        return self.policy.encode(fixed) if self.encodes else None

    def logits(self, fixed: Observation, changing: Observation, encoding: Any) -> Tensor:
        """(instances, states, nodes), with masked actions at MASKED."""
        if self.is_ours:  # it masks by itself
            return self.policy(changing, encoding)
        obs, shape = _joined(fixed, changing), changing["action_mask"].shape
        if self.encodes:
            logits = _checked(self.policy(obs, encoding), shape)
        else:
            batch = {key: values.flatten(0, 1) for key, values in obs.items()}
            logits = _checked(self.policy(batch), batch["action_mask"].shape).reshape(shape)
        return _masked(logits, changing)

    def forward(
        self, fixed: Observation, changing: Observation, with_value: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        """Encode and decode in one pass: log-probabilities, and values (instances, states)."""
        encoding = self.encode(fixed)
        if not with_value:
            return self.logits(fixed, changing, encoding).log_softmax(-1), None
        logits, values = self.policy.logits_and_value(_joined(fixed, changing), encoding)
        return _masked(logits, changing).log_softmax(-1), values.float()


def weights_checksum(policy: nn.Module) -> float:
    """Tells whether a remembered encoding is stale. Fused optimisers leave `_version` as it was."""
    return float(nn.utils.get_total_norm([each.detach() for each in policy.parameters()]))


def _joined(fixed: Observation, changing: Observation) -> Observation:
    states = changing["action_mask"].shape[1]
    views = {key: each[:, None].expand(-1, states, *each.shape[1:]) for key, each in fixed.items()}
    return views | changing


def _masked(logits: Tensor, changing: Observation) -> Tensor:
    return masked(logits.float().clamp(min=MASKED / 1e21), changing)  # it may have used -inf itself


def _checked(logits: Any, shape: torch.Size) -> Tensor:
    if not isinstance(logits, Tensor):
        raise PolicyError(f"the policy must return a tensor of logits, not {type(logits).__name__}")
    if logits.shape != shape:
        raise PolicyError(
            f"the policy gave logits of shape {tuple(logits.shape)}, not {tuple(shape)}: "
            "it must give one for each node, the depot included"
        )
    return logits

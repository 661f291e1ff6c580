"""The attention network as a policy of MaskablePPO."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from agents.policy.actor import Actor
from agents.policy.architecture import Architecture
from agents.policy.attention import AttentionPolicy
from tcvrp_env.step.observation import FIXED_KEYS, Observation


class MaskableAttentionPolicy(MaskableActorCriticPolicy):
    """Pass it to `MaskablePPO`. `policy_kwargs={"architecture": {"width": 64}}` reshapes it.

    It masks by the observation as well, so `predict` is legal even without `action_masks`.
    """

    def __init__(
        self, *args: Any, architecture: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        self.architecture = architecture
        super().__init__(*args, **(kwargs | {"features_extractor_class": _Unchanged}))

    @property
    def network(self) -> AttentionPolicy:
        """Wrap it in `agents.Agent` to decode and save it as our trainer's."""
        network: AttentionPolicy = self.get_submodule("mlp_extractor.actor").policy  # type: ignore[assignment]
        return network

    def _build(self, lr_schedule: Schedule) -> None:
        network = AttentionPolicy(Architecture(**(self.architecture or {})))
        self.mlp_extractor = _Heads(network)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"architecture": self.architecture}


class _Unchanged(BaseFeaturesExtractor):
    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__(observation_space, features_dim=1)

    def forward(self, obs: Observation) -> Observation:
        return obs


class _Heads(nn.Module):
    """Where SB3 expects two latent vectors, this gives the logits and the value themselves."""

    def __init__(self, network: AttentionPolicy) -> None:
        super().__init__()
        self.actor = Actor(network)

    def forward(self, obs: Observation) -> tuple[Tensor, Tensor]:
        fixed = {key: values for key, values in obs.items() if key in FIXED_KEYS}
        changing = {key: values[:, None] for key, values in obs.items() if key not in fixed}
        log_probs, values = self.actor(fixed, changing, with_value=True)
        # The head learns values of a size that does not depend on the number of customers.
        return torch.clamp(log_probs[:, 0], min=-1e8), values * (log_probs.shape[-1] - 1) / 10

    def forward_actor(self, obs: Observation) -> Tensor:
        return self.forward(obs)[0]

    def forward_critic(self, obs: Observation) -> Tensor:
        return self.forward(obs)[1]

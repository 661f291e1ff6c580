"""The attention network as a policy of MaskablePPO."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import (
    MaskableCategoricalDistribution,
    MaskableDistribution,
)
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from agents.episodes.spaces import checked_mask
from agents.policy.actor import WeightsWatch
from agents.policy.architecture import Architecture
from agents.policy.attention import AttentionPolicy, Encoding
from agents.policy.decoder.tally import Tally
from tcvrp_env.step.observation import FIXED_KEYS, Observation

_MASKED = -1e8  # the logit that sb3-contrib gives a masked action


class MaskableAttentionPolicy(MaskableActorCriticPolicy):
    """Pass it to `MaskablePPO`. `policy_kwargs={"architecture": {"width": 64}}` reshapes it.

    It masks by the observation as well, so `predict` is legal even without `action_masks`. It
    reads a wrapper's further entries too.
    """

    def __init__(
        self, *args: Any, architecture: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        self.architecture = architecture
        kwargs["features_extractor_class"] = _Unchanged
        super().__init__(*args, **kwargs)

    @property
    def network(self) -> AttentionPolicy:
        """Wrap it in `agents.Agent` to decode and save it as our trainer's."""
        network: AttentionPolicy = self.mlp_extractor.network  # type: ignore[assignment]
        return network

    def _build(self, lr_schedule: Schedule) -> None:
        assert isinstance(self.observation_space, spaces.Dict)
        shape = Architecture(**(self.architecture or {}))
        network = AttentionPolicy(shape.reading(self.observation_space, FIXED_KEYS))
        self.mlp_extractor = _Heads(network)  # type: ignore[assignment]
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> MaskableDistribution:
        # SB3 would silently fold logits of another size into the width that it was built for.
        return MaskableCategoricalDistribution(latent_pi.shape[-1]).proba_distribution(latent_pi)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"architecture": self.architecture}


class _Unchanged(BaseFeaturesExtractor):
    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__(observation_space, features_dim=1)

    def forward(self, obs: Observation) -> Observation:
        return obs


class _Heads(nn.Module):
    """Where SB3 expects two latent vectors, this gives the logits and the value themselves.

    SB3 hands over single states, so this finds those that share an instance, and an encoding.
    """

    def __init__(self, network: AttentionPolicy) -> None:
        super().__init__()
        self.network = network
        self._weights = WeightsWatch()
        self._remembered: tuple[list[Any], Tensor, Encoding] | None = None

    def forward(self, obs: Observation) -> tuple[Tensor, Tensor]:
        checked_mask(obs["action_mask"].cpu().numpy())
        fixed = {key: values for key, values in obs.items() if key in FIXED_KEYS}
        instances = torch.cat([values.flatten(1) for values in fixed.values()], 1)
        if torch.is_grad_enabled():
            self._remembered = None
            logits, values = self._by_trajectory(obs, fixed, instances)
        else:
            states = {key: values[:, None] for key, values in obs.items()}
            logits, values = self.network.logits_and_value(states, self._recall(fixed, instances))
            logits, values = logits[:, 0], values[:, 0]
        # The head learns values of a size that does not depend on the number of customers.
        values = values[:, None] * (logits.shape[-1] - 1) / 10
        return logits.masked_fill(obs["action_mask"] == 0, _MASKED), values

    def forward_actor(self, obs: Observation) -> Tensor:
        return self.forward(obs)[0]

    def forward_critic(self, obs: Observation) -> Tensor:
        return self.forward(obs)[1]

    def _by_trajectory(
        self, obs: Observation, fixed: Observation, instances: Tensor
    ) -> tuple[Tensor, Tensor]:
        """In an update: neighbouring rows of one instance are decoded side by side."""
        begins = (instances != instances.roll(1, 0)).any(1)
        begins[0] = True
        firsts, trajectory = begins.nonzero()[:, 0], begins.cumsum(0) - 1
        position = torch.arange(len(begins), device=begins.device) - firsts[trajectory]
        rows = firsts[:, None].repeat(1, int(position.max()) + 1)  # the first state is the padding
        rows[trajectory, position] += position
        encoding = self.network.encode({key: values[firsts] for key, values in fixed.items()})
        states = {key: values[rows] for key, values in obs.items()}
        logits, values = self.network.logits_and_value(states, encoding)
        return logits[trajectory, position], values[trajectory, position]

    def _recall(self, fixed: Observation, instances: Tensor) -> Encoding:
        """In a rollout: only environments that began an episode since the last step are encoded."""
        context = [self.network, instances.device, instances.shape]
        if (
            self._weights.has_changed(self)
            or not self._remembered
            or self._remembered[0] != context
        ):
            self._remembered = None  # in case encoding fails
            encoding = self.network.encode(fixed)
        else:
            _, known, encoding = self._remembered
            if (new := (instances != known).any(1)).any():
                fresh = self.network.encode({key: values[new] for key, values in fixed.items()})
                encoding = _replaced(encoding, new, fresh)
        self._remembered = (context, instances, encoding)
        return encoding


def _replaced(encoding: Any, rows: Tensor, fresh: Any) -> Any:
    """An encoding, or a part of one, with the instances in `rows` taken from `fresh`."""
    if isinstance(encoding, Tensor):
        return encoding.index_put((rows,), fresh)
    if isinstance(encoding, Tally):
        return Tally(_replaced(encoding.table, rows, fresh.table))
    parts = [_replaced(old, rows, new) for old, new in zip(encoding, fresh, strict=True)]
    return encoding._make(parts) if hasattr(encoding, "_make") else type(encoding)(parts)

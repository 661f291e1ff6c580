"""A policy that prices waiting: ready to act, to plan a wave, to be saved and loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from agents.dispatch.network import PricePolicy
from agents.dispatch.routing import plan_wave
from agents.errors import PolicyError
from agents.planning.budget import Budget
from agents.policy import storage
from agents.policy.agent import PolicyCode, build_policy, load_weights
from agents.policy.cards import CARD, WEIGHTS, check_named, damage_named, read_card
from tcvrp_env import InputError
from tcvrp_env.dispatch import Wave
from tcvrp_env.dispatch.day import Routes
from tcvrp_env.dispatch.observation import Observation, action_of, observation_space, observe
from tcvrp_env.problem.geometry import Array
from tcvrp_env.tasks import DISPATCH

_LARGEST_LOG_PRICE = 10.0  # either way
_SPACE = observation_space(1)  # for its keys and types


@dataclass
class DispatchAgent:
    """Its policy maps a batch of observations to (batch, orders) log prices, in price units."""

    policy: nn.Module
    policy_name: str | None = None  # of a user's class; only ever shown, never imported
    policy_options: dict[str, Any] = field(default_factory=dict)

    @torch.no_grad()
    def predict(self, obs: Mapping[str, Any]) -> Array:
        """The action of `Dispatch-v0`, for one observation or a batch of them."""
        if not isinstance(obs, Mapping) or _SPACE.keys() - obs.keys():
            raise InputError(
                f"expected an observation of {DISPATCH}: a dict of {', '.join(_SPACE)}"
            )
        batch = {key: torch.tensor(np.asarray(obs[key], _SPACE[key].dtype)) for key in _SPACE}
        is_batch = batch["day"].ndim > 1
        values = log_prices(
            self.policy, batch if is_batch else {k: v[None] for k, v in batch.items()}
        )
        action: Array = action_of((values if is_batch else values[0]).numpy())
        return action

    @torch.no_grad()
    def prices(self, wave: Wave, obs: Observation | None = None) -> Array:
        """(open orders,) in the city's unit of time. `obs` spares observing the wave again."""
        if wave.must_leave.all():
            return np.zeros(len(wave.orders))
        batch = stacked([observe(wave) if obs is None else obs])
        in_units: Array = log_prices(self.policy, batch)[0].double().exp().numpy()
        return wave.city.price_unit * in_units

    def plan(self, wave: Wave, budget: Budget) -> Routes:
        return plan_wave(wave, self.prices(wave), budget) if wave.must_leave.any() else []

    def save(self, folder: str | PathLike[str]) -> None:
        kind = type(self.policy)
        own = None if kind is PricePolicy else self.policy_name or kind.__name__
        storage.write_tensors(Path(folder, WEIGHTS), self.policy.state_dict())
        card = {"env": DISPATCH, "policy": own, "policy_options": self.policy_options}
        storage.write_json(Path(folder, CARD), card)


def load(name: str | PathLike[str], policy: PolicyCode | None = None) -> DispatchAgent:
    folder, card = read_card(name)
    if card.get("env") != DISPATCH:
        raise InputError(f"{name} plans static routes, and was not trained on {DISPATCH}")
    with damage_named(folder):
        own, options = card["policy"], dict(card["policy_options"])
    check_named(name, own, policy)
    module = build_policy(policy or PricePolicy, None, observation_space(), options)
    load_weights(module, storage.read_tensors(folder / WEIGHTS), folder)
    return DispatchAgent(module.eval(), own, options)


def stacked(observations: Sequence[Observation]) -> dict[str, Tensor]:
    """Padded with zeros to the most orders among them."""
    return {
        key: nn.utils.rnn.pad_sequence([torch.from_numpy(obs[key]) for obs in observations], True)
        for key in observations[0]
    }


def log_prices(policy: nn.Module, batch: dict[str, Tensor]) -> Tensor:
    """The policy's output, with its contract checked, and 0 for the padding."""
    values, is_open = policy(batch), batch["open"].bool()
    if not isinstance(values, Tensor) or values.shape != is_open.shape:
        given = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
        raise PolicyError(
            f"the policy must give a log price for each row of orders, {tuple(is_open.shape)}, "
            f"not {given}"
        )
    if (values := values.where(is_open, 0)).isnan().any():
        raise PolicyError("the policy gave a price that is NaN")
    return values.clamp(-_LARGEST_LOG_PRICE, _LARGEST_LOG_PRICE)

"""A policy with what it was trained for: ready to act, to plan, to be saved and loaded."""

import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from agents.episodes.making import EnvCode
from agents.episodes.spaces import checked_mask, flag_keys, space_from_json, space_to_json
from agents.errors import PolicyError
from agents.planning import playing
from agents.planning.candidates import may_hide_customers, narrowed, shown_nodes
from agents.planning.decoding import Decoding, decode
from agents.plugins import load_object
from agents.policy import storage
from agents.policy.actor import Actor, WeightsWatch
from agents.policy.architecture import Architecture, layout_in
from agents.policy.attention import AttentionPolicy
from agents.policy.cards import CARD, WEIGHTS, check_named, damage_named, read_card
from agents.policy.live import LivePolicy
from agents.policy.mlp import MlpPolicy
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.live.observation import is_live
from tcvrp_env.step.observation import FIXED_KEYS, FLAG_ROWS, Observation, observation_space
from tcvrp_env.tasks import DISPATCH

PRICES_WAVES = "plans waves, not static routes: see `agents.run_day` and `tcvrp dispatch`"
_FLAGS = (*FLAG_ROWS, "on_board")
type PolicyCode = str | Callable[..., nn.Module]

# Each step changes the remembered encoding. A lock in the agent would keep it from being copied.
_predicting = threading.RLock()


@dataclass
class Agent:
    """Wrap any module that keeps the policy contract, or get one from `load` or `train`."""

    policy: nn.Module
    rules: Rules = field(default_factory=Rules)  # those it was trained under
    num_customers: int = 50
    pairs: bool = False  # it needs the observation's pair matrices
    policy_name: str | None = None  # of a user's class; only ever shown, never imported
    policy_options: dict[str, Any] = field(default_factory=dict)  # keywords of that class
    observation_space: spaces.Dict | None = None  # the one that the policy was built for
    fixed_keys: Sequence[str] | None = None  # only if it was trained on a user's environment
    features: frozenset[str] = frozenset()  # those of `Instance.features` that it was trained on

    def __post_init__(self) -> None:
        self._weights = WeightsWatch()
        # By a batch's row, if its rows are played one by one: what was encoded, and the encoding.
        self._encoded: dict[int, tuple[list[object], Any]] = {}

    @property
    def device(self) -> torch.device:
        return Actor(self.policy).device

    def predict(self, obs: Mapping[str, Any]) -> Any:
        """The likeliest legal action: an int for one observation, an array for a batch of them."""
        if "action_mask" not in obs:
            raise InputError("the observation has no action_mask")
        if isinstance(self.policy, AttentionPolicy) and "problem" not in obs:
            raise InputError(
                "this agent plans static routes, and the observation is of another kind"
            )
        flags = flag_keys(self.observation_space) if self.observation_space else _FLAGS
        obs = {
            key: np.asarray(values, np.int8 if key in flags else np.float32)
            for key, values in obs.items()
        } | {"action_mask": checked_mask(np.asarray(obs["action_mask"]))}
        is_batch, customers = obs["action_mask"].ndim == 2, obs["action_mask"].shape[-1] - 1
        hides = self.fixed_keys is None and may_hide_customers(self.policy, customers)
        if not is_batch:
            return self._choose_one(obs, hides)
        if not hides:
            return self._choose(obs)
        rows = (dict(zip(obs, row, strict=True)) for row in zip(*obs.values(), strict=True))
        return np.array([self._choose_one(each, hides, row) for row, each in enumerate(rows)])

    def plans(
        self,
        instances: Sequence[Instance],
        rules: str | Rules | None = None,
        decoding: str | Decoding = "best",
        seed: int = 0,
    ) -> list[Plan]:
        """A plan for each instance, by default under the rules that the agent was trained for."""
        rules, decoding = Rules.of(rules or self.rules), Decoding.of(decoding)
        actor = Actor(self.policy)
        layout = layout_in(self.observation_space) if self.observation_space else None
        try:
            return decode(
                actor, instances, rules, decoding, seed=seed, pairs=self.pairs, layout=layout
            )
        except RuntimeError as error:
            sizes = {each.num_customers for each in instances}
            if self.policy_name and sizes != {self.num_customers}:
                error.add_note(f"{self.policy_name} was trained on {self.num_customers} customers.")
            raise

    def play(
        self,
        env: EnvCode,
        instances: int | Sequence[Instance] = 32,
        decoding: str | Decoding = "greedy",
        seed: int = 0,
    ) -> list[playing.Episode]:
        """On your own environment, the episode with the highest return on each instance.

        `instances` is a number, to be drawn by the environment, or a list to hand to its `reset`.
        """
        trial = playing.Trial.of(env, instances, seed)
        return trial.decode(Actor(self.policy), Decoding.of(decoding), seed)

    def save(self, folder: str | PathLike[str]) -> None:
        kind, space = type(self.policy), self.observation_space
        is_own = kind not in (AttentionPolicy, LivePolicy, MlpPolicy)
        architecture = self.policy.architecture if type(self.policy) is AttentionPolicy else None
        card = {
            "architecture": architecture and architecture.model_dump(),
            "policy": (self.policy_name or kind.__name__) if is_own else None,
            "policy_options": self.policy_options,
            "rules": vars(self.rules),
            "num_customers": self.num_customers,
            "pairs": self.pairs,
            "observation_space": space_to_json(space) if space else None,
            "fixed_keys": self.fixed_keys,
            "features": sorted(self.features),
        }
        storage.write_tensors(Path(folder, WEIGHTS), self.policy.state_dict())
        storage.write_json(Path(folder, CARD), card)

    def _choose_one(self, obs: Observation, hides: bool, row: int = 0) -> int:
        count = len(obs["action_mask"])
        nodes = shown_nodes(obs, self.policy) if hides else np.arange(count)
        if len(nodes) < count:
            obs = narrowed(obs, nodes)
        return int(nodes[self._choose({key: values[None] for key, values in obs.items()}, row)[0]])

    @torch.no_grad()
    def _choose(self, batch: Observation, row: int = 0) -> np.ndarray:
        actor = Actor(self.policy)
        device = actor.device
        fixed_keys = FIXED_KEYS if self.fixed_keys is None else self.fixed_keys
        tensors = {key: torch.tensor(values, device=device) for key, values in batch.items()}
        fixed = {key: tensors.pop(key) for key in fixed_keys if key in tensors}
        changing = {key: values[:, None] for key, values in tensors.items()}
        # Within an episode the fixed entries repeat, and so does their encoding, unless the
        # policy has changed in between.
        identity: list[object] = [self.policy, self.policy.training]
        identity += [(key, batch[key].shape, batch[key].tobytes()) for key in fixed]
        with _predicting:
            if actor.encodes and self._weights.has_changed(self.policy):
                self._encoded.clear()
            if row not in self._encoded or identity != self._encoded[row][0]:
                self._encoded[row] = (identity, actor.encode(fixed))
            logits = actor.logits(fixed, changing, self._encoded[row][1])
        return logits[:, 0].argmax(-1).cpu().numpy()


def load(name: str | PathLike[str], policy: PolicyCode | None = None) -> Agent:
    folder, card = read_card(name)
    if card.get("env") == DISPATCH:
        raise InputError(f"{name} {PRICES_WAVES}")
    with damage_named(folder):
        own, size, pairs = card["policy"], card["num_customers"], card["pairs"]
        rules = Rules(**card["rules"])
        architecture = Architecture(**card["architecture"]) if card["architecture"] else None
        options, fixed_keys = dict(card.get("policy_options", {})), card.get("fixed_keys")
        stored, features = card.get("observation_space"), frozenset(card.get("features", ()))
        space = space_from_json(stored) if stored else None
    check_named(name, own, policy)
    shown = space or observation_space(size, pairs)
    code = policy or (None if architecture else policy_without_attention(shown))
    module = build_policy(code, architecture, shown, options)
    load_weights(module, storage.read_tensors(folder / WEIGHTS), folder)
    return Agent(module.eval(), rules, size, pairs, own, options, space, fixed_keys, features)


def policy_without_attention(space: spaces.Dict) -> type[nn.Module]:
    """Ours for observations that lack the attention policy's entries."""
    return LivePolicy if is_live(space) else MlpPolicy


def build_policy(
    code: PolicyCode | None,
    architecture: Architecture | None,
    space: spaces.Dict,
    options: Mapping[str, Any],
) -> nn.Module:
    """The attention policy, or a user's, with `options` and, if it asks, `observation_space`."""
    if code is None:
        return AttentionPolicy(architecture)
    if isinstance(code, nn.Module):
        return code
    factory, arguments = load_object(code), dict(options)
    if "observation_space" in (signature := inspect.signature(factory)).parameters:
        arguments["observation_space"] = space
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise PolicyError(f"the policy's arguments must be in policy_options: {error}") from None
    if not isinstance(module := factory(**arguments), nn.Module):
        raise PolicyError(f"a policy must be a torch.nn.Module, not a {type(module).__name__}")
    return module


def load_weights(policy: nn.Module, weights: Mapping[str, Any], origin: object) -> None:
    try:
        policy.load_state_dict(weights)
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"the weights in {origin} do not fit the policy: {detail}") from None

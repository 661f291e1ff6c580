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
from torch import nn

from agents.errors import PolicyError
from agents.planning.candidates import may_hide_customers, narrowed, shown_nodes
from agents.planning.decoding import Decoding, decode
from agents.plugins import load_object
from agents.policy import storage
from agents.policy.actor import Actor, weights_checksum
from agents.policy.architecture import Architecture
from agents.policy.attention import AttentionPolicy
from tcvrp_env import InputError, Instance, Plan, Rules
from tcvrp_env.step.observation import FIXED_KEYS, FLAG_ROWS, Observation, observation_space

SHIPPED = Path(__file__).parents[1] / "pretrained"
CARD, WEIGHTS = "agent.json", "weights.safetensors"
PolicyCode = str | Callable[..., nn.Module]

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

    def __post_init__(self) -> None:
        self._actor = Actor(self.policy)
        self._encoded: tuple[list[object], Any] = ([], None)

    def predict(self, obs: Mapping[str, Any]) -> Any:
        """The likeliest legal action: an int for one observation, an array for a batch of them."""
        obs = {
            key: np.asarray(values, np.int8 if key in FLAG_ROWS else np.float32)
            for key, values in obs.items()
        }
        if obs["action_mask"].ndim == 2:
            if not may_hide_customers(self.policy, obs["action_mask"].shape[1] - 1):
                return self._choose(obs)
            rows = zip(*obs.values(), strict=True)
            return np.array([self.predict(dict(zip(obs, row, strict=True))) for row in rows])
        nodes = shown_nodes(obs, self.policy)
        if len(nodes) < len(obs["action_mask"]):
            obs = narrowed(obs, nodes)
        return int(nodes[self._choose({key: values[None] for key, values in obs.items()})[0]])

    def plans(
        self,
        instances: Sequence[Instance],
        rules: str | Rules | None = None,
        decoding: str | Decoding = "best",
        seed: int = 0,
    ) -> list[Plan]:
        """A plan for each instance, by default under the rules that the agent was trained for."""
        rules, decoding = Rules.of(rules or self.rules), Decoding.of(decoding)
        try:
            return decode(self._actor, instances, rules, decoding, seed=seed, pairs=self.pairs)
        except RuntimeError as error:
            sizes = {instance.num_customers for instance in instances} - {self.num_customers}
            if not self.policy_name or not sizes or isinstance(error, PolicyError):
                raise
            raise PolicyError(
                f"{self.policy_name} was built for {self.num_customers} customers, and failed on "
                f"{min(sizes)}: {str(error).splitlines()[0]}"
            ) from error

    def save(self, folder: str | PathLike[str]) -> None:
        architecture = self.policy.architecture if type(self.policy) is AttentionPolicy else None
        card = {
            "architecture": architecture and architecture.model_dump(),
            "policy": None if architecture else self.policy_name or type(self.policy).__name__,
            "rules": vars(self.rules),
            "num_customers": self.num_customers,
            "pairs": self.pairs,
        }
        storage.write_tensors(Path(folder, WEIGHTS), self.policy.state_dict())
        storage.write_json(Path(folder, CARD), card)

    @torch.no_grad()
    def _choose(self, batch: Observation) -> np.ndarray:
        device = self._actor.device
        tensors = {key: torch.tensor(values, device=device) for key, values in batch.items()}
        fixed = {key: tensors.pop(key) for key in FIXED_KEYS if key in tensors}
        # Within an episode the fixed entries repeat, and so does their encoding, unless the
        # weights have been trained in between.
        identity = [weights_checksum(self.policy), *(batch[key].tobytes() for key in fixed)]
        changing = {key: values[:, None] for key, values in tensors.items()}
        with _predicting:
            if identity != self._encoded[0]:
                self._encoded = (identity, self._actor.encode(fixed))
            logits = self._actor.logits(fixed, changing, self._encoded[1])
        return logits[:, 0].argmax(-1).cpu().numpy()


def load(name: str | PathLike[str], policy: PolicyCode | None = None) -> Agent:
    """A run's folder, or a shipped model's name. Nothing is unpickled.

    A run of your own policy needs `policy`, its class or "file.py:Class". Only that is imported.
    """
    shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{CARD}"))
    folder = (
        SHIPPED / name if str(name) in shipped and not Path(name, CARD).exists() else Path(name)
    )
    if not (folder / CARD).is_file():
        raise InputError(
            f"{name} is neither a run's folder nor a shipped model ({', '.join(shipped)})"
        )
    card = storage.read_json(folder / CARD)
    try:
        own, size, pairs = card["policy"], card["num_customers"], card["pairs"]
        rules = Rules(**card["rules"])
        architecture = None if own else Architecture(**card["architecture"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / CARD} is damaged: {str(error).splitlines()[0]}") from None
    if own and policy is None:
        raise InputError(
            f"{name} was trained with your own policy, {own}. Loading imports only code that you "
            f"name: pass policy={own!r}, or --policy {own}"
        )
    module = build_policy(policy, architecture, size, pairs)
    load_weights(module, folder)
    return Agent(module.eval(), rules, size, pairs, own)


def build_policy(
    code: PolicyCode | None, architecture: Architecture | None, num_customers: int, pairs: bool
) -> nn.Module:
    """The attention policy, or a user's. That gets `observation_space` if it takes one."""
    if code is None:
        return AttentionPolicy(architecture)
    if isinstance(code, nn.Module):
        return code
    factory = load_object(code)
    arguments = {}
    if "observation_space" in (signature := inspect.signature(factory)).parameters:
        arguments["observation_space"] = observation_space(num_customers, pairs)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise PolicyError(f"a policy takes no argument but observation_space: {error}") from None
    if not isinstance(module := factory(**arguments), nn.Module):
        raise PolicyError(f"a policy must be a torch.nn.Module, not a {type(module).__name__}")
    return module


def load_weights(policy: nn.Module, folder: Path) -> None:
    try:
        policy.load_state_dict(storage.read_tensors(folder / WEIGHTS))
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"the weights in {folder} do not fit the policy: {detail}") from None

"""The one loop in which a policy plays whole episodes, for training and for planning."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from agents.episodes.protocol import EpisodeBatch, Tensors
from agents.errors import PolicyError
from agents.policy.actor import Actor
from tcvrp_env.problem.instance import DEPOT

# From logits (instances, copies, actions) and the step's number to actions (instances, copies).
type Chooser = Callable[[Tensor, int], Tensor]


@dataclass
class Rollout:
    """Played episodes. Lists have one item for each step, shaped (instances, copies, ...)."""

    actions: list[Tensor] = field(default_factory=list)
    rewards: list[Tensor] = field(default_factory=list)
    outcomes: Tensors = field(default_factory=dict)
    log_probs: list[Tensor] = field(default_factory=list)  # if recorded, like the next
    choices: list[Tensor] = field(default_factory=list)  # how many actions were legal
    observations: list[Tensors] = field(default_factory=list)  # if kept, like the next
    fixed: Tensors = field(default_factory=dict)

    @property
    def returns(self) -> Tensor:
        return torch.stack(self.rewards).sum(0)


@torch.inference_mode()
def play(
    actor: Actor,
    episodes: EpisodeBatch,
    choose: Chooser,
    *,
    record: bool = False,
    keep_observations: bool = False,
    symmetries: Sequence[int] | None = None,
) -> Rollout:
    """Encode each instance once, and play all its episodes side by side to their ends."""
    fixed, obs = episodes.reset(actor.device)
    if symmetries is not None and "coords" in fixed:
        fixed["coords"] = mirrored(fixed["coords"], symmetries)
    encoding, rollout = actor.encode(fixed), Rollout(fixed=fixed if keep_observations else {})
    # Training checks the gradient, so for our policy the host need not wait for each step's logits.
    is_checked = not (record and actor.is_ours)
    while not episodes.is_over():
        logits = actor.logits(fixed, obs, encoding)
        if is_checked and not math.isfinite(logits.amax()):
            raise PolicyError("the policy gave a NaN or infinite logit for a legal action")
        actions = choose(logits, len(rollout.actions))
        if record:
            rollout.log_probs.append(logits.log_softmax(-1).gather(-1, actions[..., None])[..., 0])
        obs = _advance(rollout, episodes, obs, actions, record, keep_observations)
    rollout.outcomes = episodes.outcomes()
    return rollout


def replay(episodes: EpisodeBatch, actions: Tensor, *, keep_observations: bool) -> Rollout:
    """Record episodes that take these actions, (steps, instances, copies), with certainty."""
    fixed, obs = episodes.reset(actions.device)
    rollout = Rollout(fixed=fixed if keep_observations else {})
    while not episodes.is_over():
        taken = actions[len(rollout.actions)]
        rollout.log_probs.append(torch.zeros_like(taken, dtype=torch.float32))
        obs = _advance(rollout, episodes, obs, taken, True, keep_observations)
    rollout.outcomes = episodes.outcomes()
    return rollout


def _advance(
    rollout: Rollout,
    episodes: EpisodeBatch,
    obs: Tensors,
    actions: Tensor,
    record: bool,
    keep: bool,
) -> Tensors:
    if record:
        rollout.choices.append(obs["action_mask"].sum(-1, dtype=torch.int16))
    if keep:
        rollout.observations.append(obs)
    obs, rewards = episodes.step(actions)
    rollout.actions.append(actions)
    rollout.rewards.append(rewards)
    return obs


def mirrored(coords: Tensor, symmetries: Sequence[int]) -> Tensor:
    """(instances, nodes, 2), each instance in its own one of the square's 8 symmetries."""
    bits = torch.tensor(symmetries, device=coords.device)[:, None, None]
    signs = torch.where(bits & bits.new_tensor([1, 2]) > 0, -1, 1)
    return torch.where(bits & 4 > 0, coords.flip(-1), coords) * signs


def greedy(logits: Tensor, step: int) -> Tensor:
    return logits.max(-1).indices


def multistart() -> Chooser:
    """Greedy, but the copies begin with different actions, those the policy likes best.

    Copies that have only passed over kinds of vehicle are still alike, and part at their next step.
    """
    alike: Tensor | None = None  # (instances, copies); None once no two are

    def choose(logits: Tensor, step: int) -> Tensor:
        nonlocal alike
        if step == 0:
            alike = torch.ones_like(logits[..., 0], dtype=torch.bool)
        if alike is None:
            return greedy(logits, step)
        shared = logits[torch.arange(len(logits)), alike.int().argmax(1)]
        liked, order = shared.topk(logits.shape[1])
        turns = (alike.cumsum(1) - 1).clamp(min=0)
        own = torch.where(liked > -1e10, order, order[:, :1]).gather(1, turns)
        actions = torch.where(alike, own, greedy(logits, step))
        alike &= actions == DEPOT
        if alike.sum(1).max() < 2:
            alike = None
        return actions

    return choose


def sampler(uniform: Callable[[int], Tensor]) -> Chooser:
    """Sample by inverting the distribution. `uniform` gives a step's numbers in [0, 1)."""

    def choose(logits: Tensor, step: int) -> Tensor:
        cumulative = logits.softmax(-1).cumsum(-1)
        # The threshold is above 0 and at most the total, so it never lands on a masked action.
        threshold = (1 - uniform(step).to(logits.device))[..., None] * cumulative[..., -1:]
        # A NaN must reach the check on the gradient, and not first an index out of range.
        return torch.searchsorted(cumulative, threshold)[..., 0].clamp_(max=logits.shape[-1] - 1)

    return choose

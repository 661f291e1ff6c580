"""The one loop in which a policy plays whole episodes, for training and for planning."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from agents.errors import PolicyError
from agents.policy.actor import Actor
from tcvrp_env.problem.geometry import Array
from tcvrp_env.rewards import Reward, own_rewards
from tcvrp_env.step.compiled import Episodes
from tcvrp_env.step.formulas import STATE_FIELDS
from tcvrp_env.step.observation import Observation, View, changing_entries
from tcvrp_env.step.tables import Tables
from tcvrp_env.step.tensors import Blocks, TensorEpisodes

# From logits (instances, copies, nodes) and the step's number to actions (instances, copies).
Chooser = Callable[[Tensor, int], Tensor]


class HostEpisodes:
    """The compiled step behind the interface of `TensorEpisodes`. On a CPU it is the faster one."""

    def __init__(self, tables: Tables, copies: int, device: torch.device) -> None:
        self._episodes, self._device = Episodes(tables, copies), device

    @property
    def states(self) -> dict[str, Tensor]:
        states = self._episodes.states
        return {
            name: torch.from_numpy(states[name].copy()).to(self._device) for name in STATE_FIELDS
        }

    @property
    def done(self) -> Array:
        done: Array = self._episodes.states["done"]
        return done

    def start(self) -> Blocks:
        return self._tensors(self._episodes.start())

    def step(self, actions: Tensor) -> tuple[Blocks, Tensor]:
        view, rewards, _ = self._episodes.step(actions.cpu().numpy())
        return self._tensors(view), torch.from_numpy(rewards)

    def _tensors(self, view: View) -> Blocks:
        legs, flags, vehicle = (torch.from_numpy(block).to(self._device) for block in view)
        return legs, flags, vehicle


@dataclass
class Rollout:
    """Played episodes. Lists have one item for each step, shaped (instances, copies, ...)."""

    actions: list[Tensor] = field(default_factory=list)
    rewards: list[Tensor] = field(default_factory=list)
    views: list[list[Tensor]] = field(default_factory=list)  # only if recorded, like the next
    log_probs: list[Tensor] = field(default_factory=list)
    final_states: dict[str, Tensor] = field(default_factory=dict)  # (instances · copies,) each


def fixed_tensors(tables: Tables, pairs: bool, device: torch.device) -> Observation:
    """With the pair matrices if asked, or if positions alone do not give the legs."""
    fixed = tables.observe(pairs or bool(tables.matrices.size))
    return {key: torch.from_numpy(each).to(device) for key, each in fixed.items()}


@torch.inference_mode()
def play(
    actor: Actor,
    fixed: Observation,
    episodes: HostEpisodes | TensorEpisodes,
    choose: Chooser,
    *,
    record: bool = False,
    reward: Reward | None = None,
    steps: int | None = None,
) -> Rollout:
    """Encode each instance once, and play all its episodes side by side to their ends.

    Given a number of `steps` that is sure to be enough, it takes those and never reads a value.
    """
    encoding = actor.encode(fixed)

    def act(view: list[Tensor], rollout: Rollout) -> Tensor:
        logits = actor.logits(fixed, changing_entries(*view), encoding)
        if steps is None and not math.isfinite(logits.amax()):
            raise PolicyError("the policy gave a NaN or infinite logit for a legal action")
        actions = choose(logits, len(rollout.actions))
        if record:
            rollout.views.append(view)
            rollout.log_probs.append(logits.log_softmax(-1).gather(-1, actions[..., None])[..., 0])
        return actions

    return _run(episodes, len(fixed["demand"]), act, reward, steps)


def replay(episodes: HostEpisodes, actions: Tensor) -> Rollout:
    """Record an episode on each instance that takes these actions, (instances, steps), for sure."""

    def act(view: list[Tensor], rollout: Rollout) -> Tensor:
        rollout.views.append(view)
        rollout.log_probs.append(torch.zeros(len(actions), 1, device=actions.device))
        return actions[:, len(rollout.actions), None].contiguous()

    return _run(episodes, len(actions), act)


def _run(
    episodes: HostEpisodes | TensorEpisodes,
    instances: int,
    act: Callable[[list[Tensor], Rollout], Tensor],
    reward: Reward | None = None,
    steps: int | None = None,
) -> Rollout:
    rollout, blocks = Rollout(), episodes.start()
    while len(rollout.actions) < steps if steps else not episodes.done.all():
        actions = act([block.view(instances, -1, *block.shape[1:]) for block in blocks], rollout)
        before = _on_host(episodes.states) if reward else {}
        blocks, rewards = episodes.step(actions.flatten())
        if reward:
            rewards = torch.from_numpy(own_rewards(reward, before, _on_host(episodes.states)))
        rollout.actions.append(actions)
        rollout.rewards.append(rewards.view_as(actions).to(actions.device))
    rollout.final_states = episodes.states
    return rollout


def _on_host(states: dict[str, Tensor]) -> dict[str, Array]:
    return {name: values.cpu().numpy() for name, values in states.items()}


def greedy(logits: Tensor, step: int) -> Tensor:
    return logits.max(-1).indices


def multistart(logits: Tensor, step: int) -> Tensor:
    """Greedy, but the copies begin at different customers, those the policy likes best."""
    if step > 0:
        return greedy(logits, step)
    liked, order = logits[:, 0].topk(logits.shape[1])
    return torch.where(liked > -1e10, order, order[:, :1])


def sampler(uniform: Callable[[int], Tensor]) -> Chooser:
    """Sample by inverting the distribution. `uniform` gives a step's numbers in [0, 1)."""

    def choose(logits: Tensor, step: int) -> Tensor:
        cumulative = logits.softmax(-1).cumsum(-1)
        # The threshold is above 0 and at most the total, so it never lands on a masked action.
        threshold = (1 - uniform(step).to(logits.device))[..., None] * cumulative[..., -1:]
        # A NaN must reach the check on the gradient, and not first an index out of range.
        return torch.searchsorted(cumulative, threshold)[..., 0].clamp_(max=logits.shape[-1] - 1)

    return choose

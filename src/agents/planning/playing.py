"""Planners in a user's own environment, where the return is the only judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from agents.episodes.custom import GymEnvironment
from agents.episodes.making import EnvCode, make_environment, task_of
from agents.episodes.protocol import Environment, EpisodeBatch
from agents.episodes.spaces import is_routing
from agents.planning.decoding import Decoding
from agents.policy import rollout
from agents.policy.actor import Actor
from agents.policy.mlp import MlpPolicy
from tcvrp_env import InputError, Instance, InvalidActionError, Rules
from tcvrp_env.errors import check_count
from tcvrp_env.live.observation import is_live
from tcvrp_env.problem.instance import listed_instances

_EPISODES_PER_PASS, _PAIRS_PER_PASS = 1_024, 400_000  # the latter of actions, as attention has them
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Episode:
    actions: list[int]
    total_reward: float
    info: dict[str, float]  # the numbers in the last step's info


@dataclass(frozen=True)
class Trial:
    """Instances of an environment, on which every planner meets the same random events."""

    env: Environment
    episodes: EpisodeBatch

    @staticmethod
    def of(env: EnvCode | Environment, instances: int | Sequence[Instance], seed: int) -> "Trial":
        if not isinstance(env, Environment):
            env = make_environment(env, {}, fast=False)
        seed = check_count("seed", seed, least=0)
        if isinstance(instances, int | np.integer):
            count = check_count("instances", instances)
            return Trial(env, env.draw(np.random.default_rng(seed), count, 1))
        if not isinstance(env, GymEnvironment):
            raise InputError("this environment draws its own instances: give their number")
        return Trial(env, env.episodes_on(listed_instances(instances), seed))

    def __len__(self) -> int:
        return self.episodes.shape[0]

    def rules(self) -> Rules:
        """Those of the routing environment inside."""
        if not (task := task_of(self.env)):
            raise InputError("this planner needs one of our environments, wrapped or not")
        if is_live(self.env.observation_space):
            raise InputError("a static planner would see the future here: see agents.run_live_day")
        return task.rules

    def instance(self, index: int) -> Instance:
        """That of the routing environment inside."""
        self.rules()
        assert isinstance(self.env, GymEnvironment)
        self.episodes.select([index], 1).reset(_CPU)
        inner: Any = self.env.stepper.sample.unwrapped
        found: Instance = inner.instances[0] if hasattr(inner, "num_envs") else inner.instance
        return found

    def decode(self, actor: Actor, decoding: Decoding, seed: int = 0) -> list[Episode]:
        """On each instance, the episode with the highest return."""
        (actions,) = self.env.observation_space["action_mask"].shape or ()
        _check_fits(actor, self.env.observation_space, actions)
        copies, best = decoding.copies(actions - 1), dict[int, Episode]()
        symmetries = decoding.turns() if "coords" in self.env.fixed_keys else [0]
        jobs = [(index, symmetry) for index in range(len(self)) for symmetry in symmetries]
        encodings = 1 if self.env.fixed_keys else copies  # of an instance, at once
        lot = max(min(_EPISODES_PER_PASS // copies, _PAIRS_PER_PASS // (encodings * actions**2)), 1)
        for first in range(0, len(jobs), lot):
            indices, turns = zip(*jobs[first : first + lot], strict=True)
            episodes, choose = self.episodes.select(indices, copies), decoding.chooser(seed, copies)
            played = rollout.play(actor, episodes, choose, symmetries=turns)
            for index, episode in zip(indices, _best_episodes(played), strict=True):
                if index not in best or episode.total_reward > best[index].total_reward:
                    best[index] = episode
        return list(best.values())

    def follow(self, index: int, act: Callable[[dict[str, Any]], Any]) -> Episode:
        """Play one instance with a function of the observation. A masked action raises."""
        episodes, played = self.episodes.select([index], 1), rollout.Rollout()
        fixed, obs = episodes.reset(_CPU)
        while not episodes.is_over():
            entries = {key: values[0].numpy().copy() for key, values in fixed.items()}
            entries |= {key: values[0, 0].numpy().copy() for key, values in obs.items()}
            action, mask = int(act(entries)), obs["action_mask"][0, 0]
            if not (0 <= action < len(mask) and mask[action]):
                raise InvalidActionError(f"action {action} is masked in this environment")
            played.actions.append(torch.tensor([[action]]))
            obs, rewards = episodes.step(played.actions[-1])
            played.rewards.append(rewards)
        played.outcomes = episodes.outcomes()
        return _best_episodes(played)[0]


def _check_fits(actor: Actor, space: spaces.Dict, actions: int) -> None:
    if actor.is_ours and not is_routing(space):
        raise InputError("this environment lacks the attention policy's entries: train one on it")
    if isinstance(actor.policy, MlpPolicy) and (known := len(actor.policy.actions)) != actions:
        raise InputError(f"the MLP was trained for {known} actions, and cannot play {actions}")


def _best_episodes(played: rollout.Rollout) -> list[Episode]:
    returns, actions, found = played.returns.cpu(), torch.stack(played.actions, -1).cpu(), []
    outcomes = {key: each.tolist() for key, each in played.outcomes.items() if key != "reward_unit"}
    for row, best in enumerate(returns.argmax(1).tolist()):
        info = {key: values[row][best] for key, values in outcomes.items()}
        taken = actions[row, best, : int(info.pop("steps"))].tolist()
        found.append(Episode(taken, float(returns[row, best]), info))
    return found

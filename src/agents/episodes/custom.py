"""A user's Gymnasium environment, wrappers included, with its contract checked as it is played."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from agents.episodes.protocol import Tensors
from agents.episodes.spaces import check_spaces, checked_mask, flag_keys, is_routing
from agents.episodes.steppers import Entries, Start, Stepper
from tcvrp_env import InputError, Instance
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.observation import FIXED_KEYS

MAX_EPISODES = 16_384  # at once, since each may need an environment of its own
_MOST_STEPS = 10_000  # unless the environment's spec allows more
_TRIALS = 4  # episodes of random actions, played before all else


class GymEnvironment:
    """An `Environment` on which the copies of an instance are resets with the same seed."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper = stepper
        self.observation_space = check_spaces(stepper.observation_space, stepper.action_space)
        allowed = getattr(stepper.sample.spec, "max_episode_steps", None)
        self.step_limit = max(_MOST_STEPS, allowed or 0)

        self.fixed_keys: Collection[str] = ()  # so that the trials show every entry at every step
        self.most_steps, self.reward_unit = 0, 1.0
        changed, steps, typical_return = self._try_random_actions()
        self.most_steps, self.reward_unit = 2 * steps, typical_return / 10 or 1.0

        space = self.observation_space
        usual = {key for key in FIXED_KEYS if key in space.spaces and is_routing(space)}
        declared = set(_attribute(stepper.sample, "fixed_keys", usual))
        # A policy encodes all the usual entries together. If one changes, it must at every step.
        if usual <= declared - changed:
            self.fixed_keys = [key for key in space if key in declared - changed - {"action_mask"}]

    def draw(self, rng: np.random.Generator, count: int, copies: int) -> "GymEpisodes":
        if count * copies > MAX_EPISODES:
            raise InputError(
                f"your own environment plays up to {MAX_EPISODES:,} episodes at once, "
                f"not {count:,} × {copies:,}"
            )
        seeds = rng.integers(2**32, size=count).tolist()
        return GymEpisodes(self, [Start(seed) for seed in seeds], copies)

    def episodes_on(self, instances: Sequence[Instance], seed: int) -> "GymEpisodes":
        """Each instance is handed to `reset` as an option."""
        return GymEpisodes(self, [Start(seed + k, each) for k, each in enumerate(instances)], 1)

    def _try_random_actions(self) -> tuple[set[str], int, float]:
        """The entries that changed, the longest episode's steps, and the mean size of a return."""
        rng, changed = np.random.default_rng(0), set[str]()
        episodes, returns = self.draw(rng, _TRIALS, 1), torch.zeros(_TRIALS, 1)
        first = obs = episodes.reset(torch.device("cpu"))[1]
        while not episodes.is_over():
            mask = obs["action_mask"]
            chances = torch.from_numpy(1 + rng.random(mask.shape)) * mask
            obs, rewards = episodes.step(chances.argmax(-1))
            changed |= {key for key in obs.keys() - changed if not obs[key].equal(first[key])}
            returns += rewards
        return changed, int(episodes.outcomes()["steps"].max()), float(returns.abs().mean())


@dataclass
class GymEpisodes:
    """An `EpisodeBatch`. A truncated episode has ended like any other."""

    env: GymEnvironment
    starts: Sequence[Start]
    copies: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), self.copies

    @property
    def most_steps(self) -> int:
        return self.env.most_steps

    def select(self, instances: Sequence[int], copies: int) -> Self:
        return replace(self, starts=[self.starts[index] for index in instances], copies=copies)

    def reset(self, device: torch.device) -> tuple[Tensors, Tensors]:
        env, count = self.env, len(self.starts) * self.copies
        self._device, self._running, self._steps = device, np.arange(count), 0
        self._ends: list[dict[str, Any]] = [{}] * count
        self._flags = flag_keys(env.observation_space)
        entries = env.stepper.reset([start for start in self.starts for _ in range(self.copies)])
        self._obs = {key: self._stacked(entries, key, slice(None)) for key in env.observation_space}
        self._fixed = {key: self._obs.pop(key) for key in env.fixed_keys}
        fixed = self._tensors(self._fixed)
        for key, values in fixed.items():
            if not (values == values[:, :1]).all():
                raise InputError(
                    f"two resets with the same seed gave different values of {key!r}: "
                    "take all randomness from self.np_random"
                )
        return {key: values[:, 0] for key, values in fixed.items()}, self._tensors(self._obs)

    def step(self, actions: Tensor) -> tuple[Tensors, Tensor]:
        running, rewards = self._running, np.zeros(actions.numel())
        entries, rewards[running], ends = self.env.stepper.step(
            running, actions.cpu().numpy().ravel()[running]
        )
        if not np.isfinite(rewards).all():
            raise InputError("the environment gave a NaN or infinite reward")
        self._steps += 1
        for place, info in ends.items():
            self._ends[running[place]] = {**info, "steps": self._steps}
        places = np.delete(np.arange(len(running)), [*ends])
        self._running = running[places]

        # A last observation is never acted on, so its episode keeps the one before.
        self._obs = {key: values.copy() for key, values in self._obs.items()}
        self._obs["action_mask"][:] = np.arange(self._obs["action_mask"].shape[1]) == 0
        if len(places):
            self._check_length()
            self._check_fixed(entries, places[self._steps % len(places)], running)
            for key, values in self._obs.items():
                values[self._running] = self._stacked(entries, key, places if ends else slice(None))
        return self._tensors(self._obs), self._tensor(rewards)

    def is_over(self) -> bool:
        return not len(self._running)

    def outcomes(self) -> Tensors:
        """Also every number in the last steps' `info`: NaN for an episode that lacks it."""
        ends = [dict(_numbers(info)) for info in self._ends]
        keys = sorted({key for numbers in ends for key in numbers})
        table = {key: np.array([numbers.get(key, np.nan) for numbers in ends]) for key in keys}
        if "served" in table and is_routing(self.env.observation_space):
            table["served_share"] = table["served"] / self._customers()
        return self._tensors(table | {"reward_unit": np.full(len(ends), self.env.reward_unit)})

    def _customers(self) -> int:
        task = getattr(self.env.stepper.sample.unwrapped, "task", None)
        return int(task.num_customers if task else self._obs["action_mask"].shape[1] - 1)

    def _stacked(self, entries: Entries, key: str, places: Array | slice) -> Array:
        """One entry of the episodes at `places` among those that were stepped."""
        shape = self.env.observation_space[key].shape
        dtype = None if key in self._flags else np.float32
        try:
            values = np.array(entries(key, slice(None)), dtype)[places]
        except (KeyError, IndexError, TypeError, ValueError):
            raise InputError(f"an observation has no entry {key!r} of shape {shape}") from None
        if values.shape[1:] != shape:
            raise InputError(f"the entry {key!r} has shape {values.shape[1:]}, its space {shape}")
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(f"the observation's {key!r} has a NaN or infinite value")
        if key == "action_mask":
            return checked_mask(values)
        return values.astype(np.int8, copy=False) if key in self._flags else values

    def _check_length(self) -> None:
        if self._steps >= self.env.step_limit:
            raise InputError(
                f"an episode did not end within {self._steps:,} steps: end it, as "
                "gym.make(..., max_episode_steps=...) does"
            )

    def _check_fixed(self, entries: Entries, place: int, running: Array) -> None:
        """On one episode, since looking at them all would take as long as stepping them."""
        for key, values in self._fixed.items():
            (now,) = entries(key, slice(place, place + 1))
            if (np.asarray(now, values.dtype) != values[running[place]]).any():
                raise InputError(
                    f"the entry {key!r} was taken to be fixed, but changed within an episode: "
                    "give the environment the attribute fixed_keys = ()"
                )

    def _tensors(self, arrays: dict[str, Array]) -> Tensors:
        return {key: self._tensor(values) for key, values in arrays.items()}

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values.reshape(*self.shape, *values.shape[1:])).to(self._device)


def _numbers(info: dict[str, Any]) -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if isinstance(key, str) and isinstance(value, Real | np.bool_):
            yield key, float(value)


def _attribute(env: Any, name: str, default: Any) -> Any:
    """Of the outermost wrapper that has it. Vector wrappers have no `get_wrapper_attr`."""
    while not hasattr(env, name) and env is not env.unwrapped:
        env = env.env
    return getattr(env, name, default)

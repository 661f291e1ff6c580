"""The environment behind `gym.make`."""

import operator
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, SupportsIndex

import gymnasium as gym
import numpy as np

from tcvrp_env.envs import outcomes
from tcvrp_env.envs.batch import EnvBatch, check_reset_options
from tcvrp_env.errors import InputError, check_choice
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance
from tcvrp_env.step.compiled import LOOK, RESTART
from tcvrp_env.step.observation import Observation, View, changing_entries, fixed_entries
from tcvrp_env.tasks import Task

_ONLY_SLOT = np.array([0])


class EpisodeState(NamedTuple):
    """A moment of an episode, from `get_state`. It never changes, and it can be pickled."""

    instance: Instance
    task_signature: tuple[object, ...]  # the rules and the layout that it was played under
    arrays: tuple[bytes, ...]


class BatchOfOne(gym.Env[Observation, Any], ABC):
    """Gymnasium's single interface over an `EnvBatch`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    task_type, batch_type = Task, EnvBatch

    def __init__(
        self,
        env_id: str = "TCVRP-v0",
        render_mode: str | None = None,
        info: str = "final",
        **options: Any,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        check_choice("info", info, outcomes.INFO_MODES)
        self.render_mode, self._always_totals = render_mode, info == "totals"
        self.task = self.task_type.of(env_id, **options)
        self.rules = self.task.rules
        self._batch = self.batch_type(self.task, 1)
        self.action_space = gym.spaces.Discrete(self._batch.num_actions)
        self.observation_space = self.task.observation_space
        self._action = np.zeros(1, np.int64)
        self._instance: Instance | None = options.get("instance")
        self._over = False

    @property
    def instance(self) -> Instance:
        """The current episode's instance."""
        if self._instance is None:
            self._instance = self._batch.instance(0)
        return self._instance

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode on a new instance, or on `options["instance"]`."""
        super().reset(seed=seed)
        given = check_reset_options(options, ["instance"]).get("instance")
        if seed is not None:
            self._batch.discard_stock()
        self._load(given)
        self._over = False
        return self._look(RESTART), self._info()

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        batch = self._batch
        try:
            node = operator.index(action)
        except TypeError:
            raise batch.out_of_range(repr(action)) from None
        if not 0 <= node < batch.num_actions:
            raise batch.out_of_range(node)
        if self._over:
            raise gym.error.ResetNeeded("the episode is over: call reset()")
        self._action[0] = node
        view, rewards = batch.step(self._action)
        self._over = batch.episodes.states["done"].item(0)
        info = self._info() if self._over or self._always_totals else {}
        return self._observe(view), rewards.item(), self._over, False, info

    def action_masks(self) -> Array:
        """(nodes,) bool, true for legal actions."""
        mask: Array = self._batch.action_masks()[0]
        return mask

    def get_state(self) -> EpisodeState:
        """For tree search. The stream of later instances is no part of it."""
        self._batch.require_started()
        arrays = tuple([each.tobytes() for each in self._episode_arrays()])
        return EpisodeState(self.instance, self._signature, arrays)

    def set_state(self, state: EpisodeState) -> Observation:
        """Return to a state of this environment, or of one made alike, and give its observation."""
        if not isinstance(state, EpisodeState):
            raise InputError(f"expected a state from get_state, not a {type(state).__name__}")
        if state.task_signature != self._signature:
            raise InputError("the state is of an environment with other rules or features")
        if state.instance is not self._instance or not self._batch.started:
            self._load(state.instance)
        for array, saved in zip(self._episode_arrays(), state.arrays, strict=True):
            array.view(np.uint8).data.cast("B")[:] = saved
        self._over = self._batch.episodes.states["done"].item(0)
        return self._look(LOOK)

    def render(self) -> Any:
        return None if self.render_mode is None else self._batch.render(0)

    def _load(self, instance: Instance | None) -> None:
        self._batch.load(_ONLY_SLOT, self.np_random, None if instance is None else [instance])
        self._instance = instance

    def _look(self, command: int) -> Observation:
        self._action[0] = command
        return self._observe(self._batch.episodes.step(self._action)[0])

    @property
    def _signature(self) -> tuple[object, ...]:
        return self.rules, self.task.layout

    @abstractmethod
    def _episode_arrays(self) -> tuple[Array, ...]: ...

    @abstractmethod
    def _observe(self, view: Any) -> Observation: ...

    @abstractmethod
    def _info(self) -> dict[str, Any]: ...


class RoutingEnv(BatchOfOne):
    """Build routes one vehicle after another: an action is the next node, and 0 drives home."""

    def _load(self, instance: Instance | None) -> None:
        super()._load(instance)
        self._pairs = self._batch.tables.observe_pairs() if self.task.pairs else {}

    def _episode_arrays(self) -> tuple[Array, ...]:
        episodes = self._batch.episodes
        return episodes.states, episodes.flags, episodes.trails

    def _observe(self, view: View) -> Observation:
        tables, (legs, flags, vehicle) = self._batch.tables, view
        observation = fixed_entries(tables.fixed[0].copy(), tables.problem[0].copy())
        observation.update(changing_entries(legs[0], flags[0], vehicle[0]))
        if tables.extras or self._pairs:
            for key, values in (tables.extras | self._pairs).items():
                observation[key] = values[0].copy()
        return observation

    def _info(self) -> dict[str, Any]:
        episodes = self._batch.episodes
        if self._always_totals:
            return outcomes.totals(episodes.states[0], outcomes.TOTALS)
        return outcomes.outcome(episodes) if self._over else {}

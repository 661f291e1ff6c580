"""The environment behind `gym.make`."""

import operator
from typing import Any, SupportsIndex

import gymnasium as gym
import numpy as np

from tcvrp_env.envs.slots import Slots, check_reset_options
from tcvrp_env.errors import check_choice
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.step.compiled import HERE, OUTCOMES
from tcvrp_env.step.observation import (
    Observation,
    changing_entries,
    fixed_entries,
    observation_space,
)
from tcvrp_env.tasks import Task

_ONLY_SLOT = np.array([0])


class RoutingEnv(gym.Env[Observation, Any]):
    """Build routes one vehicle after another: an action is the next node, and 0 drives home."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self, env_id: str = "TCVRP-v0", render_mode: str | None = None, **options: Any
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.task = Task.of(env_id, **options)
        self.rules = self.task.rules
        self._slots = Slots(self.task, 1)
        self.action_space = gym.spaces.Discrete(self.task.num_customers + 1)
        self.observation_space = observation_space(self.task.num_customers, self.task.pairs)
        self._action = np.zeros(1, np.int64)
        self._pairs: Observation = {}
        self._instance: Instance | None = options.get("instance")
        self._over = False

    @property
    def instance(self) -> Instance:
        """The current episode's instance."""
        if self._instance is None:
            self._instance = self._slots.instance(0)
        return self._instance

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode on a new instance, or on `options["instance"]`."""
        super().reset(seed=seed)
        given = check_reset_options(options, ["instance"]).get("instance")
        if seed is not None:
            self._slots.discard_stock()
        self._slots.detach_view()
        self._slots.restart(_ONLY_SLOT, self.np_random, None if given is None else [given])
        self._instance, self._over = None, False
        if self.task.pairs:
            self._pairs = self._slots.tables.observe_pairs()
        return self._observe(), {}

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        slots = self._slots
        try:
            node = operator.index(action)
        except TypeError:
            raise slots.out_of_range(repr(action)) from None
        if not 0 <= node <= slots.num_customers:
            raise slots.out_of_range(node)
        if self._over:
            raise gym.error.ResetNeeded("the episode is over: call reset()")
        self._action[0] = node
        reward = slots.step(self._action).item()
        # Only coming home or a masked action ends an episode, and both leave it at the depot.
        self._over = bool(
            slots.view.flags.item(0, HERE, DEPOT) and slots.episodes.states["done"][0]
        )
        return self._observe(), reward, self._over, False, self._outcome() if self._over else {}

    def action_masks(self) -> Array:
        """(n + 1,) bool, true for legal actions."""
        mask: Array = self._slots.action_masks()[0]
        return mask

    def render(self) -> Any:
        return None if self.render_mode is None else self._slots.render(0)

    def _observe(self) -> Observation:
        tables, (legs, flags, vehicle) = self._slots.tables, self._slots.view
        observation = fixed_entries(tables.fixed[0].copy(), tables.problem[0].copy())
        # The flags are copied so that editing a mask in place leaves `action_masks()` right.
        observation.update(changing_entries(legs[0], flags[0].copy(), vehicle[0]))
        for key, matrix in self._pairs.items():
            observation[key] = matrix[0].copy()
        return observation

    def _outcome(self) -> dict[str, Any]:
        episodes = self._slots.episodes
        info = dict(zip(OUTCOMES, episodes.outcomes(_ONLY_SLOT)[:, 0].tolist(), strict=True))
        return info | {
            "served": int(info["served"]),
            "routes": self._slots.routes(0),
            "unserved": episodes.unserved[0].nonzero()[0].tolist(),
            "invalid_action": bool(episodes.states["invalid"][0]),
        }

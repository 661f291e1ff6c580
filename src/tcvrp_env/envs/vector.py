"""The environment behind `gym.make_vec`: all episodes take their step in one compiled call."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from tcvrp_env.envs.single import RoutingEnv
from tcvrp_env.envs.slots import Slots, check_reset_options
from tcvrp_env.errors import InputError, InvalidActionError, check_choice, check_count
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance
from tcvrp_env.step.compiled import OUTCOMES
from tcvrp_env.step.observation import Observation, changing_entries, observation_space
from tcvrp_env.tasks import Task


class RoutingVectorEnv(gym.vector.VectorEnv[Observation, Any, Any]):
    """`num_envs` routing episodes, in any of Gymnasium's three autoreset modes."""

    metadata = RoutingEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        env_id: str = "TCVRP-v0",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs, self.render_mode = check_count("num_envs", num_envs), render_mode
        self.task = Task.of(env_id, **options)
        self.rules = self.task.rules
        self._slots = Slots(self.task, self.num_envs)
        self.single_action_space = gym.spaces.Discrete(self.task.num_customers + 1)
        self.single_observation_space = observation_space(self.task.num_customers, self.task.pairs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._over = np.empty(0, np.int64)  # the slots that await a reset

    @property
    def instances(self) -> list[Instance]:
        """Each environment's current instance."""
        return [self._slots.instance(slot) for slot in range(self.num_envs)]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin new episodes, everywhere or where `options["reset_mask"]` is true.

        `options["instance"]` is one instance for them all, `options["instances"]` one for each.
        """
        super().reset(seed=seed)
        options = check_reset_options(options, ["instance", "instances", "reset_mask"])
        chosen = np.asarray(options.get("reset_mask", np.ones(self.num_envs)), bool)
        if chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask has shape {chosen.shape}, not ({self.num_envs},)")
        if not chosen.all():
            self._slots.require_started()
        slots = np.flatnonzero(chosen)
        given = [options["instance"]] * len(slots) if "instance" in options else None
        given = options.get("instances", given)
        if given is not None and len(given) != len(slots):
            raise InputError(f"{len(given)} instances were given for {len(slots)} environments")
        if seed is not None:
            self._slots.discard_stock()
        self._slots.detach_view()
        if len(slots):
            self._slots.restart(slots, self.np_random, given)
        self._over = np.setdiff1d(self._over, slots)
        return self._observe(), {}

    def step(self, actions: ArrayLike) -> tuple[Observation, Array, Array, Array, dict[str, Any]]:
        slots, mode = self._slots, self.autoreset_mode
        if mode is AutoresetMode.DISABLED and len(self._over):
            raise gym.error.ResetNeeded(f"environment {self._over[0]} is over: reset it")
        rewards = slots.step(self._checked(actions))
        if len(self._over):
            slots.restart(self._over, self.np_random)
        terminated = slots.episodes.states["done"].copy()
        self._over = over = terminated.nonzero()[0]
        info = self._outcomes(terminated, over) if len(over) else {}
        if mode is AutoresetMode.SAME_STEP and len(over):
            masks = {"_final_obs": terminated.copy(), "_final_info": terminated.copy()}
            info = {"final_obs": self._final_observations(over), "final_info": info, **masks}
            slots.restart(over, self.np_random)
            self._over = over[:0]
        return self._observe(), rewards, terminated, np.zeros(self.num_envs, bool), info

    def action_masks(self) -> Array:
        """(num_envs, n + 1) bool, true for legal actions."""
        return self._slots.action_masks()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return tuple(self._slots.render(slot) for slot in range(self.num_envs))

    def _checked(self, actions: ArrayLike) -> Array:
        actions = np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            given = f"{actions.dtype} of shape {actions.shape}"
            raise InvalidActionError(f"expected {self.num_envs} integer actions, not {given}")
        nodes = actions.astype(np.int64)
        # Read as unsigned, a negative action is too large as well.
        if (
            nodes.view(np.uint64)[worst := nodes.view(np.uint64).argmax()]
            > self._slots.num_customers
        ):
            raise self._slots.out_of_range(actions[worst])
        return nodes

    def _observe(self) -> Observation:
        legs, flags, vehicle = self._slots.view
        # The flags are copied so that editing a mask in place leaves `action_masks()` right.
        changing = changing_entries(legs, flags.copy(), vehicle)
        return self._slots.tables.observe(self.task.pairs) | changing

    def _outcomes(self, terminated: Array, over: Array) -> dict[str, Any]:
        episodes = self._slots.episodes
        info = dict(zip(OUTCOMES, episodes.outcomes(over), strict=True))
        info["invalid_action"] = episodes.states["invalid"].copy()
        info["routes"] = np.empty(self.num_envs, object)
        info["routes"][over] = np.fromiter(episodes.routes(over), object, len(over))
        return info | dict.fromkeys([f"_{key}" for key in info], terminated.copy())

    def _final_observations(self, over: Array) -> Array:
        rows = {key: values[over] for key, values in self._observe().items()}
        final = np.empty(self.num_envs, object)
        final[over] = [
            dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)
        ]
        return final

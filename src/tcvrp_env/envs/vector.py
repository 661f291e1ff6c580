"""The environment behind `gym.make_vec`: all episodes take their step in one compiled call."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from tcvrp_env.envs import outcomes
from tcvrp_env.envs.batch import EnvBatch, check_reset_options
from tcvrp_env.envs.single import RoutingEnv
from tcvrp_env.errors import InputError, InvalidActionError, check_choice, check_count, check_flag
from tcvrp_env.problem.geometry import Array
from tcvrp_env.problem.instance import Instance
from tcvrp_env.step.compiled import LOOK, RESTART, SKIP
from tcvrp_env.step.observation import Observation, View, changing_entries
from tcvrp_env.tasks import Task


class RoutingVectorEnv(gym.vector.VectorEnv[Observation, Any, Any]):
    """`num_envs` routing episodes, in any of Gymnasium's three autoreset modes.

    With `copy=False` an observation is the environment's own memory: read it before the next call.
    """

    metadata = RoutingEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    task_type, batch_type = Task, EnvBatch

    def __init__(
        self,
        num_envs: int = 1,
        env_id: str = "TCVRP-v0",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        copy: bool = True,
        info: str = "final",
        **options: Any,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        check_choice("info", info, outcomes.INFO_MODES)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs, self.render_mode = check_count("num_envs", num_envs), render_mode
        self.copy, self._always_totals = check_flag("copy", copy), info == "totals"
        self.task = self.task_type.of(env_id, **options)
        self.rules = self.task.rules
        self._batch = batch = self.batch_type(self.task, self.num_envs)
        self.single_action_space = gym.spaces.Discrete(batch.num_actions)
        self.single_observation_space = self.task.observation_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._over = np.empty(0, np.int64)  # the slots that await a reset
        self._view = None if copy else self._empty_view()

    @property
    def instances(self) -> list[Instance]:
        """Each environment's current instance."""
        return [self._batch.instance(slot) for slot in range(self.num_envs)]

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin new episodes, everywhere or where `options["reset_mask"]` is true.

        `options["instance"]` is one instance for them all, `options["instances"]` one for each.
        With a list of seeds, each begins as a single environment would with its own.
        """
        options = check_reset_options(options, ["instance", "instances", "reset_mask"])
        chosen = np.asarray(options.get("reset_mask", np.ones(self.num_envs)), bool)
        if chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask has shape {chosen.shape}, not ({self.num_envs},)")
        if not chosen.all():
            self._batch.require_started()
        slots = np.flatnonzero(chosen)
        given = [options["instance"]] * len(slots) if "instance" in options else None
        given = options.get("instances", given)
        if given is not None and len(given) != len(slots):
            raise InputError(f"{len(given)} instances were given for {len(slots)} environments")

        seeds = self._seed(seed)
        if seeds:
            for index, slot in enumerate(slots):
                rng = self.np_random if seeds[slot] is None else seeding.np_random(seeds[slot])[0]
                self._batch.load(np.array([slot]), rng, None if given is None else [given[index]])
                self._batch.discard_stock()
        elif len(slots):
            self._batch.load(slots, self.np_random, given)
        self._over = np.setdiff1d(self._over, slots)
        return self._observe(self._restart(chosen)), self._running_info()

    def step(self, actions: ArrayLike) -> tuple[Observation, Array, Array, Array, dict[str, Any]]:
        batch, mode, nodes = self._batch, self.autoreset_mode, self._checked(actions)
        if len(self._over):
            if mode is AutoresetMode.DISABLED:
                raise gym.error.ResetNeeded(f"environment {self._over[0]} is over: reset it")
            batch.load(self._over, self.np_random)
            nodes[self._over] = RESTART
        view, rewards = batch.step(nodes, self._view)
        terminated = batch.episodes.states["done"].copy()
        self._over = over = terminated.nonzero()[0]
        info = self._running_info()
        if len(over) and not info:
            info = self._outcomes(over, terminated)
        if mode is AutoresetMode.SAME_STEP and len(over):
            final = {"final_obs": self._final_observations(view, over), "final_info": info}
            batch.load(over, self.np_random)
            self._restart_rows(view, over)
            masks = {f"_{key}": terminated.copy() for key in final}
            self._over, info = over[:0], self._running_info() | final | masks
        return self._observe(view), rewards, terminated, np.zeros(self.num_envs, bool), info

    def action_masks(self) -> Array:
        """(num_envs, nodes) bool, true for legal actions."""
        return self._batch.action_masks()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """What each single environment's attribute or method of that name would give."""
        if name in ("action_masks", "render"):
            results = getattr(self, name)(*args, **kwargs)
            return (None,) * self.num_envs if results is None else tuple(results)
        if name == "instance":
            return tuple(self.instances)
        if name in ("action_space", "observation_space"):
            name = f"single_{name}"
        elif name not in ("rules", "task", "render_mode", "metadata", "spec"):
            raise AttributeError(f"the environments of a native vector have no {name!r} to call")
        return (getattr(self, name),) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return tuple(self._batch.render(slot) for slot in range(self.num_envs))

    def _seed(self, seed: int | Sequence[int | None] | None) -> list[int | None]:
        """Seed the stream of instances. Returns each environment's own seed, if they have any."""
        if seed is None:
            return []
        self._batch.discard_stock()
        if not np.iterable(seed):
            super().reset(seed=seed)
            return []
        seeds = [None if each is None else check_count("a seed", each, least=0) for each in seed]
        if len(seeds) != self.num_envs:
            raise InputError(f"{len(seeds)} seeds were given for {self.num_envs} environments")
        if given := [each for each in seeds if each is not None]:
            self.np_random = np.random.default_rng(given).spawn(1)[0]
        return seeds

    def _checked(self, actions: ArrayLike) -> Array:
        actions = np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            given = f"{actions.dtype} of shape {actions.shape}"
            raise InvalidActionError(f"expected {self.num_envs} integer actions, not {given}")
        nodes = actions.astype(np.int64)
        unsigned = nodes.view(np.uint64)  # so that a negative action is too large as well
        if unsigned[worst := unsigned.argmax()] >= self._batch.num_actions:
            raise self._batch.out_of_range(actions[worst])
        return nodes

    def _restart(self, chosen: Array) -> View:
        return self._batch.episodes.step(np.where(chosen, RESTART, LOOK), self._view)[0]

    def _restart_rows(self, view: View, slots: Array) -> None:
        """The other rows of `view` are fresh, and stay."""
        commands = np.full(self.num_envs, SKIP)
        commands[slots] = RESTART
        self._batch.episodes.step(commands, view)

    def _empty_view(self) -> Any:
        return View.empty(*self._batch.episodes.shape, self.task.layout)

    def _observe(self, view: Any, copy: bool | None = None) -> Observation:
        fixed = self._batch.tables.observe(self.task.pairs, self.copy if copy is None else copy)
        return fixed | changing_entries(*view)

    def _totals(self) -> dict[str, Any]:
        return outcomes.batch_totals(self._batch.episodes.states, outcomes.TOTALS)

    def _outcomes(self, over: Array, terminated: Array) -> dict[str, Any]:
        return outcomes.batch_outcomes(self._batch.episodes, over, terminated)

    def _running_info(self) -> dict[str, Any]:
        return self._totals() if self._always_totals else {}

    def _final_observations(self, view: View, over: Array) -> Array:
        rows = {key: each[over] for key, each in self._observe(view, copy=False).items()}
        final = np.empty(self.num_envs, object)
        final[over] = [
            dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)
        ]
        return final

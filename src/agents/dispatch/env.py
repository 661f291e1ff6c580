"""`Dispatch-v0`: an action is a price of waiting for each open order, and search does the rest."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import copy as shallow_copy
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.typing import ArrayLike

from agents.dispatch.routing import plan_wave
from agents.planning.budget import Budget
from tcvrp_env import InvalidActionError
from tcvrp_env.dispatch import Day, observation
from tcvrp_env.dispatch.city import MAX_ORDERS
from tcvrp_env.dispatch.day import Routes
from tcvrp_env.dispatch.observation import ROWS, Observation
from tcvrp_env.dispatch.sources import Cities
from tcvrp_env.envs.batch import check_reset_options
from tcvrp_env.errors import check_choice, check_count

ITERATIONS = 4_000  # of search for each wave, by default


@dataclass(frozen=True)
class _Planned:
    """An action whose search is done."""

    routes: Routes


class DispatchEnv(gym.Env[Observation, Any]):
    """One step is one wave. The other keywords say where cities come from: see `Cities.of`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        render_mode: str | None = None,
        max_orders: int = ROWS,
        iterations: int = ITERATIONS,
        **options: Any,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.max_orders = check_count("max_orders", max_orders, most=MAX_ORDERS)
        self.iterations = check_count("iterations", iterations, least=0)
        self.cities = Cities.of(**options)
        self.observation_space = observation.observation_space(self.max_orders)  # type: ignore[assignment]
        self.action_space = gym.spaces.Box(-1, 1, (self.max_orders,))
        self._day: Day | None = None

    @property
    def day(self) -> Day:
        """The current episode's simulator."""
        if self._day is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._day

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin a day in a new city, or in `options["instance"]`."""
        super().reset(seed=seed)
        given = check_reset_options(options, ["instance"]).get("instance")
        # Spawning draws nothing, so the orders are those of `run_day` with the same seed.
        self._day = Day(self.cities.draw(self.np_random.spawn(1)[0], given), self.np_random)
        return observation.observe(self.day.wave, self.max_orders), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        day = self.day
        if day.is_over:
            raise gym.error.ResetNeeded("the day is over: call reset()")
        cost = day.dispatch((action if isinstance(action, _Planned) else self._plan(action)).routes)
        info: dict[str, Any] = {"cost": day.cost, "waves": day.waves} if day.is_over else {}
        return observation.observe(day.wave, self.max_orders), -cost, day.is_over, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from tcvrp_env.drawing.waves import day_frame

        return day_frame(self.day)

    def _plan(self, action: ArrayLike) -> _Planned:
        prices = observation.prices_of(self.day.wave, action, self.max_orders)
        return _Planned(plan_wave(self.day.wave, prices, Budget.of(None, self.iterations)))


class DispatchVectorEnv(SyncVectorEnv):
    """Gymnasium's own vector environment, but its waves are planned in `workers` threads."""

    metadata = DispatchEnv.metadata

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        workers: int | None = None,
        **options: Any,
    ) -> None:
        self.workers = check_count("workers", (os.cpu_count() or 1) if workers is None else workers)
        first = DispatchEnv(**options)  # its copies share the cities, which may come from files
        first.metadata = dict(first.metadata)  # Gymnasium writes the autoreset mode into it
        makers = [lambda: shallow_copy(first)] * check_count("num_envs", num_envs)
        super().__init__(makers, copy, autoreset_mode=autoreset_mode)

    def step(self, actions: Any) -> Any:
        if not isinstance(actions, Iterable) or len(rows := list(actions)) != self.num_envs:
            shape = np.shape(actions)
            raise InvalidActionError(f"expected {self.num_envs} rows of prices, not shape {shape}")
        with ThreadPoolExecutor(self.workers) as pool:
            return super().step(list(pool.map(DispatchEnv._plan, self.envs, rows)))

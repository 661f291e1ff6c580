"""Behind `gym.make` and `gym.make_vec`: one agent acts for each vehicle in turn."""

from typing import Any

from tcvrp_env.envs import outcomes
from tcvrp_env.envs.single import BatchOfOne
from tcvrp_env.envs.vector import RoutingVectorEnv
from tcvrp_env.live import observation
from tcvrp_env.live.batch import TOTALS, LiveBatch
from tcvrp_env.live.observation import View
from tcvrp_env.live.rules import Day
from tcvrp_env.live.task import LiveTask
from tcvrp_env.problem.geometry import Array
from tcvrp_env.step.observation import Observation
from tcvrp_env.tasks import LIVE


class LiveEnv(BatchOfOne):
    """An action is a customer who has appeared, 0 to drive home and unload, or n + 1 to wait."""

    task_type, batch_type = LiveTask, LiveBatch
    task: LiveTask
    _batch: LiveBatch

    def __init__(self, env_id: str = LIVE, **options: Any) -> None:
        super().__init__(env_id, **options)

    @property
    def acting_vehicle(self) -> int:
        return int(self._batch.episodes.states["acting"][0])

    @property
    def day(self) -> Day:
        """The simulator's own state, the future included."""
        self._batch.require_started()
        return self._batch.episodes.day(0)

    @property
    def _signature(self) -> tuple[object, ...]:
        return LIVE, self.rules, self.task.vehicles

    def _episode_arrays(self) -> tuple[Array, ...]:
        days = self._batch.episodes
        return days.luck, days.states, days.vehicles, days.takers, days.drives, days.flags

    def _observe(self, view: View) -> Observation:
        values, flags, coords, vehicle, fleet = view
        return observation.entries(values[0], flags[0], coords[0], vehicle[0], fleet[0])

    def _info(self) -> dict[str, Any]:
        if self._always_totals:
            return outcomes.totals(self._batch.episodes.states[0], TOTALS)
        return self._batch.outcome(0) if self._over else {}


class LiveVectorEnv(RoutingVectorEnv):
    task_type, batch_type = LiveTask, LiveBatch
    _batch: LiveBatch

    def __init__(self, num_envs: int = 1, env_id: str = LIVE, **options: Any) -> None:
        super().__init__(num_envs, env_id, **options)

    def _empty_view(self) -> View:
        return View.empty(*self._batch.episodes.shape)

    def _observe(self, view: View, copy: bool | None = None) -> Observation:
        return observation.entries(*view)

    def _totals(self) -> dict[str, Any]:
        return outcomes.batch_totals(self._batch.episodes.states, TOTALS)

    def _outcomes(self, over: Array, terminated: Array) -> dict[str, Any]:
        return self._batch.outcomes(over, terminated)

"""The keywords of `gym.make("LiveVRPTW-v0")`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import gymnasium as gym
import numpy as np

from tcvrp_env.errors import InputError, check_choice, check_count, check_number
from tcvrp_env.generators.sources import CollectionSource, Source
from tcvrp_env.live.observation import observation_space
from tcvrp_env.live.orders import LiveOrders, check_span
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.instance import DEPOT, Instance
from tcvrp_env.problem.rules import Rules
from tcvrp_env.tasks import LIVE, Task, own_source

MAX_VEHICLES, MAX_WAITS = 1_000, 1_000  # the latter in a day
_FEATURES = {"pickups", "shipments", "release"}
_WAITS = 32  # in a day, by default
_OPTIONS = ("instance", "instances", "generator", "travel_noise", "wait_time", "late_penalty")


@dataclass(frozen=True)
class LiveTask(Task):
    travel_noise: tuple[float, float] = (0.0, 0.0)  # the range of the log-normal factor's σ
    wait_time: float | None = None  # the longest that one wait lasts
    vehicles: int = 1  # the most that a day has

    @staticmethod
    def of(env_id: str = LIVE, **options: Any) -> "LiveTask":
        noise = check_span("travel_noise", options.pop("travel_noise", 0.0), 2)
        rules = Rules(soft_windows=True, late_penalty=options.pop("late_penalty", 2.0))
        if (wait_time := options.pop("wait_time", None)) is not None:
            wait_time = check_number("wait_time", wait_time, positive=True)
        check_choice("on_invalid", on_invalid := options.pop("on_invalid", "end"), ("end", "raise"))
        source: Source | None = own_source(options)
        if source is None:
            known = [field.name for field in fields(LiveOrders)]
            for name in options:
                check_choice("option", name, (*known, *_OPTIONS, "on_invalid"))
            source = LiveOrders(**options)
        if isinstance(source, CollectionSource):
            examples: Sequence[Instance] = source.instances
        else:
            examples = source.draw(np.random.default_rng(0), 1).instances()
        most = max(each.vehicles for each in examples)
        vehicles = check_count("the number of vehicles", most, most=MAX_VEHICLES)
        task = LiveTask(source, rules, None, False, on_invalid, noise, wait_time, vehicles)
        for instance in examples:
            task.check(instance)
        return task

    @property
    def observation_space(self) -> gym.spaces.Dict:
        return observation_space(self.num_customers, self.vehicles)

    def wait_times(self, batch: Batch) -> np.ndarray:
        """(instances,)"""
        day = batch.fleets["late"][:, 0]
        return day / _WAITS if self.wait_time is None else np.full_like(day, self.wait_time)

    def check(self, instance: Instance) -> None:
        day = instance.late[DEPOT] - instance.opening
        if unknown := sorted(instance.features - _FEATURES):
            fault = f"has no {', '.join(unknown)}"
        elif instance.has_matrix:
            fault = "takes coordinates, and no matrix"
        elif not 0 < day < np.inf:
            fault = "needs a depot that closes, some time after it opens"
        elif instance.vehicles > self.vehicles:
            fault = f"was made for {self.vehicles} vehicles, not {instance.vehicles}"
        elif self.wait_time and day > MAX_WAITS * self.wait_time:
            fault = f"needs a wait_time of at least {day / MAX_WAITS:g} for a day of {day:g}"
        elif instance.release[instance.depots :].max() >= instance.late[DEPOT]:
            fault = "needs every order to appear before the depot closes"
        else:
            return
        raise InputError(f"{LIVE} {fault}")

"""Where days get their cities: our generator, a user's function, or their own instances."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from tcvrp_env.dispatch.city import City
from tcvrp_env.errors import InputError, check_choice, check_count
from tcvrp_env.generators.cities import random_city
from tcvrp_env.problem.instance import Instance, listed_instances
from tcvrp_env.tasks import READ_OPTIONS, read_instances

_OPTIONS = ("instance", "instances", "generator", "interval", "orders_per_wave")


class Cities(NamedTuple):
    given: list[Instance]  # empty if they are generated
    generator: Callable[[np.random.Generator], Instance]
    interval: float | None
    orders_per_wave: tuple[int, int]  # the least and the most; each day has its own

    @staticmethod
    def of(
        instance: Instance | None = None,
        instances: Iterable[Instance] | str | PathLike[str] | None = None,
        generator: Callable[[np.random.Generator], Instance] | None = None,
        interval: float | None = None,
        orders_per_wave: int | Iterable[int] = 100,
        **reading: Any,
    ) -> "Cities":
        """From the keywords of `gym.make`. Those for `reading` go with a folder of `instances`."""
        if sum(each is not None for each in (instance, instances, generator)) > 1:
            raise InputError("give only one of instance, instances and generator")
        if generator is not None and not callable(generator):
            raise InputError(f"a generator of cities must be a function, not {generator!r}")
        is_folder = isinstance(instances, str | PathLike)
        for name in reading:
            check_choice("option", name, (*_OPTIONS, *(READ_OPTIONS if is_folder else ())))
        if isinstance(instances, str | PathLike):
            instances = read_instances(instances, reading)
        if instance is not None:
            instances = [instance]
        given = [] if instances is None else listed_instances(instances)
        if instances is not None and not given:
            raise InputError("there are no cities to draw from")
        cities = Cities(given, generator or random_city, interval, _bounds(orders_per_wave))
        for each in given or [cities.generator(np.random.default_rng(0))]:
            City(each, interval, cities.orders_per_wave[1])  # so that a bad one shows now
        return cities

    def draw(self, rng: np.random.Generator, instance: Instance | None = None) -> City:
        if instance is None:
            given = self.given
            instance = given[rng.integers(len(given))] if given else self.generator(rng)
        orders = int(rng.integers(*self.orders_per_wave, endpoint=True))
        return City(instance, self.interval, orders)


def _bounds(orders: int | Iterable[int]) -> tuple[int, int]:
    pair = orders if isinstance(orders, Iterable) and not isinstance(orders, str) else [orders] * 2
    given = [check_count("orders_per_wave", each) for each in pair]
    if len(given) != 2 or given[0] > given[1]:
        raise InputError(f"orders_per_wave is a number, or the least and the most, not {given}")
    return given[0], given[1]

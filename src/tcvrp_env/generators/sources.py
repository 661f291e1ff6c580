"""Where episodes get their instances: a built-in generator, a user's function, or a collection."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.instance import Instance, listed_instances


class Source(Protocol):
    @property
    def sizes(self) -> list[int]:
        """The numbers of customers that its instances have."""

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        """`count` instances of one size."""


class FunctionSource:
    """A user's function from a NumPy random generator to an instance, always of one size."""

    def __init__(self, function: Callable[[np.random.Generator], Instance]) -> None:
        self.function = function
        self.sizes = [Batch.of([function(np.random.default_rng(0))]).num_customers]

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        batch = Batch.of([self.function(rng) for _ in range(count)])
        if [batch.num_customers] != self.sizes:
            sizes = f"{self.sizes[0]} customers, then {batch.num_customers}"
            raise InputError(f"the generator must keep to one size, but gave {sizes}")
        return batch


class CollectionSource:
    """Given instances, drawn at random."""

    def __init__(self, instances: Iterable[Instance]) -> None:
        self.instances = listed_instances(instances)
        if not self.instances:
            raise InputError("there are no instances to draw from")
        self._by_size: dict[int, list[Instance]] = defaultdict(list)
        for instance in self.instances:
            self._by_size[instance.num_customers].append(instance)
        self.sizes = sorted(self._by_size)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        alike = self._by_size[self.instances[rng.integers(len(self.instances))].num_customers]
        return Batch.of([alike[index] for index in rng.integers(len(alike), size=count)])

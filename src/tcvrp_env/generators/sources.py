"""Where episodes get their instances: a built-in generator, a user's function, or a collection."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np

from tcvrp_env.errors import InputError
from tcvrp_env.problem.batch import Batch
from tcvrp_env.problem.instance import Instance, listed_instances
from tcvrp_env.step.observation import Layout

_PROBES = 8  # instances of a user's function, from which its features are taken


class Source(Protocol):
    @property
    def sizes(self) -> list[int]:
        """The numbers of customers that its instances have."""

    @property
    def features(self) -> frozenset[str]:
        """All that its instances may use."""

    @property
    def layout(self) -> Layout:
        """One that all its instances fit."""

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        """`count` instances of one size."""


class FunctionSource:
    """A user's function from a NumPy random generator to an instance, always of one size."""

    def __init__(self, function: Callable[[np.random.Generator], Instance]) -> None:
        self.function = function
        probes = listed_instances(function(np.random.default_rng(seed)) for seed in range(_PROBES))
        self.sizes, (self.features, self.layout) = [probes[0].num_customers], _needs(probes)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        batch = Batch.of([self.function(rng) for _ in range(count)])
        if [batch.num_customers] != self.sizes:
            sizes = f"{self.sizes[0]} customers, then {batch.num_customers}"
            raise InputError(f"the generator must keep to one size, but gave {sizes}")
        return _widened(batch, self)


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
        self.features, self.layout = _needs(self.instances)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        alike = self._by_size[self.instances[rng.integers(len(self.instances))].num_customers]
        drawn = [alike[index] for index in rng.integers(len(alike), size=count)]
        return _widened(Batch.of(drawn), self)


class MixedSource:
    """Built-in generators of one size. Each draw is from one of them."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources, self.sizes = sources, sources[0].sizes
        self.features = frozenset[str]().union(*(each.features for each in sources))
        self.layout = Layout.of(self.features, 1, 1)

    def draw(self, rng: np.random.Generator, count: int) -> Batch:
        return _widened(self.sources[rng.integers(len(self.sources))].draw(rng, count), self)


def check_fits(batch: Batch, layout: Layout) -> None:
    """An observation has the same keys and shapes in every episode."""
    needed = Layout.of(batch.features, batch.depots, batch.fleets.shape[1])
    if missing := sorted(needed.entries - layout.entries):
        problem = (
            f"needs the entries {', '.join(missing)}, which this environment's observation lacks"
        )
    elif needed.depots != layout.depots:
        problem = f"has {needed.depots} depots, and this environment {layout.depots}"
    elif needed.kinds > layout.kinds:
        problem = f"has {needed.kinds} kinds of vehicle, and this environment up to {layout.kinds}"
    else:
        return
    raise InputError(f"an instance {problem}: make one with instance= or instances=")


def _needs(instances: list[Instance]) -> tuple[frozenset[str], Layout]:
    if len(depots := sorted({each.depots for each in instances})) > 1:
        raise InputError(f"the instances must have one number of depots, not {depots}")
    features = frozenset[str]().union(*(each.features for each in instances))
    return features, Layout.of(features, depots[0], max(len(each.fleet) for each in instances))


def _widened(batch: Batch, source: Source) -> Batch:
    """With the source's features and room for its fleets, so that all batches look alike."""
    check_fits(batch, source.layout)
    fleets = np.zeros((len(batch), source.layout.kinds), batch.fleets.dtype)
    fleets[:, : batch.fleets.shape[1]] = batch.fleets
    return replace(batch, features=batch.features | source.features, fleets=fleets)

"""Values of a vector environment's `info` that plain dicts and arrays cannot be."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from tcvrp_env.problem.geometry import Array

type Totals = Mapping[str, tuple[str, type]]  # of each number in `info`: a state's field, a type

_UNBUILT = object()


@functools.cache
def _blank(keys: tuple[str, ...]) -> dict[str, Any]:
    return {prefix + key: _UNBUILT for key in keys for prefix in ("", "_")}


class LazyInfo(dict[str, Any]):
    """A dict whose values are built when first read, since most steps' infos never are."""

    _build: Callable[[str], Any]

    @staticmethod
    def of(keys: tuple[str, ...], build: Callable[[str], Any]) -> "LazyInfo":
        """Each key also has its mask, "_key"."""
        info = LazyInfo(_blank(keys))
        info._build = build
        return info

    def __getitem__(self, key: str) -> Any:
        if (value := super().__getitem__(key)) is _UNBUILT:
            value = self[key] = self._build(key)
        return value

    def __iter__(self) -> Iterator[str]:
        """Defining this makes Python copy and merge the dict through `__getitem__`."""
        return super().__iter__()

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default


def _building_first(name: str) -> Callable[..., Any]:
    def method(self: LazyInfo, *args: Any) -> Any:
        self.update(dict(self))
        return getattr(dict, name)(self, *args)

    return method


for _name in ("items", "values", "pop", "popitem", "setdefault", "__eq__", "__ne__", "__repr__"):
    setattr(LazyInfo, _name, _building_first(_name))


class ListArray(np.ndarray[Any, Any]):
    """An array of lists. Torch and JAX have none, so they get an array, padded with -1."""

    def __dlpack__(self, **options: Any) -> Any:
        return _padded([each or [] for each in self.tolist()]).__dlpack__(**options)


def lazy_outcomes(
    terminated: Array,
    states: Array,
    totals: Totals,
    lists: tuple[str, ...],
    all_lists: Callable[[], Sequence[Sequence[Any]]],
) -> LazyInfo:
    """`states` and `all_lists` are of the episodes that have ended. `lists` are the lists' keys."""
    is_over, built = terminated.copy(), list[Sequence[Any]]()

    def build(key: str) -> Array:
        if key.startswith("_"):
            return is_over.copy()
        if key in totals:
            field, kind = totals[key]
            values: Array = np.zeros(len(is_over), kind)
            values[is_over] = states[field]
            return values
        built[:] = built or all_lists()
        column = np.empty(len(is_over), object)  # of None
        column[is_over] = np.fromiter(map(itemgetter(lists.index(key)), built), object)
        return column.view(ListArray)

    return LazyInfo.of((*totals, *lists), build)


def _padded(nested: list[Any]) -> Array:
    if not any(isinstance(each, list) for each in nested):
        return np.array(nested, None if nested else np.int64)
    parts = [_padded(each) for each in nested]
    depth = max(part.ndim for part in parts)
    kind = np.result_type(*{part.dtype for part in parts})
    parts = [part if part.ndim == depth else np.empty((0,) * depth) for part in parts]
    block = np.full((len(parts), *np.max([part.shape for part in parts], axis=0)), -1, kind)
    for row, part in zip(block, parts, strict=True):
        row[tuple(map(slice, part.shape))] = part
    return block

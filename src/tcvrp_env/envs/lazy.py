"""Values of a vector environment's `info` that plain dicts and arrays cannot be."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tcvrp_env.problem.geometry import Array

_UNBUILT = object()


@functools.cache
def _blank(keys: tuple[str, ...]) -> dict[str, Any]:
    return dict.fromkeys(keys, _UNBUILT)


class LazyInfo(dict[str, Any]):
    """A dict whose values are built when first read, since most steps' infos never are."""

    _build: Callable[[str], Any]

    @staticmethod
    def of(keys: tuple[str, ...], build: Callable[[str], Any]) -> "LazyInfo":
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
        return self[key] if key in self else default  # noqa: SIM401


def _building_first(name: str) -> Callable[..., Any]:
    def method(self: LazyInfo, *args: Any) -> Any:
        self.update(dict(self))
        return getattr(dict, name)(self, *args)

    return method


for _name in ("items", "values", "pop", "popitem", "setdefault", "__eq__", "__ne__", "__repr__"):
    setattr(LazyInfo, _name, _building_first(_name))


class ListArray(np.ndarray[Any, Any]):
    """An array of lists. Torch and JAX have none, so they get whole numbers, padded with -1."""

    def __dlpack__(self, **options: Any) -> Any:
        return _padded([each or [] for each in self.tolist()]).__dlpack__(**options)


def _padded(nested: list[Any]) -> Array:
    if not any(isinstance(each, list) for each in nested):
        return np.array(nested, np.int64)
    parts = [_padded(each) for each in nested]
    depth = max(part.ndim for part in parts)
    parts = [part if part.ndim == depth else np.empty((0,) * depth) for part in parts]
    block = np.full((len(parts), *np.max([part.shape for part in parts], axis=0)), -1, np.int64)
    for row, part in zip(block, parts, strict=True):
        row[tuple(map(slice, part.shape))] = part
    return block

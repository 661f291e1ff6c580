"""Settings laid over settings."""

from collections.abc import Mapping
from typing import Any


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with the `changes` that are not None, tables within tables too."""
    result = dict(base)
    for name, value in changes.items():
        if isinstance(value, dict):
            inner = result.get(name, {})
            # A preset's name is short for a table that holds just that.
            value = merged(inner if isinstance(inner, dict) else {"preset": inner}, value) or None
        if value is not None:
            result[name] = value
    return result

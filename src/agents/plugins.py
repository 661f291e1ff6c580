"""Users' own code, named as "file.py:name" or "package.module:name"."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tcvrp_env import InputError


def load_object(code: str | Callable[..., Any]) -> Any:
    """Import what `code` names. Only ever call this on a name that the caller gave."""
    if callable(code):
        return code
    location, _, name = code.rpartition(":")
    if not location or not name.isidentifier():
        raise InputError(f"{code!r} is not of the form file.py:Name or package.module:Name")
    if not callable(found := getattr(import_code(location), name, None)):
        raise InputError(f"{location} has no class or function {name!r}")
    return found


def import_code(location: str) -> ModuleType:
    """Import "file.py" or "package.module"."""
    return _import_file(Path(location)) if location.endswith(".py") else _import_module(location)


def name_of(code: str | Callable[..., Any]) -> str:
    if isinstance(code, str):
        return code
    return f"{code.__module__}:{getattr(code, '__name__', type(code).__name__)}"


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    return _run_file(path.absolute(), path.read_bytes())


@functools.cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Once for each `source`, since a file may register things, and several flags may name it."""
    spec = importlib.util.spec_from_file_location(f"_tcvrp_user_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    _make_importable(path.parent)
    spec.loader.exec_module(module)
    return module


def _import_module(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"cannot import {name}: {error}") from None


def _make_importable(folder: Path) -> None:
    """As `python file.py` would, so that the user's code finds its neighbours."""
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)

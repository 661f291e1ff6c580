"""Compiled kernels on disk: never stale, and never the reason that a program fails."""

import ast
import functools
import hashlib
import importlib.util
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

type _Import = tuple[str, str | None]  # a module, and the one name that is taken from it, if any


class KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, in a folder named after all the sources that the kernel may read.

    numba itself notices only edits to the kernel's own file.

    Raises:
        RuntimeError: no folder is writable.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        users_folder = numba.config.CACHE_DIR
        root = Path(users_folder or platformdirs.user_cache_dir("tcvrp"))
        numba.config.CACHE_DIR = str(root / _digest(function.__module__))
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = users_folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first imports all that compiling needs, which takes half a second."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            shutil.rmtree(self.cache_path, ignore_errors=True)
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            problem = f"compiled code cannot be kept in {self.cache_path} ({error.strerror})"
            warnings.warn(f"{problem}, so the next run compiles it again", stacklevel=1)


def sources(module: str) -> list[Path]:
    """The files of a module and of all that it imports, at any depth, from its package or ours.

    A package's `__init__` leads on only to the names that are taken from it.
    """
    packages = {module.partition(".")[0], __package__}
    waiting: list[_Import] = [(module, None)]
    seen, files = set(waiting), set()
    while waiting:
        module, name = waiting.pop()
        files.add(file := _file(module))
        for bound, target in _imports(module):
            is_taken = file.name != "__init__.py" or name in (None, bound)
            if is_taken and target[0].partition(".")[0] in packages and target not in seen:
                seen.add(target)
                waiting.append(target)
    return sorted(files)


@functools.cache
def _digest(module: str) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources(module))).hexdigest()[:16]


@functools.cache
def _file(module: str) -> Path:
    return Path(sys.modules[module].__file__ or "")


@functools.cache
def _imports(module: str) -> list[tuple[str, _Import]]:
    """Each global name that a module imports, with its origin."""
    statements = ast.parse(_file(module).read_bytes()).body
    return [each for statement in statements for each in _bound_by(statement, module)]


def _bound_by(statement: ast.stmt, module: str) -> Iterator[tuple[str, _Import]]:
    if isinstance(statement, ast.Import):
        yield from ((alias.asname or alias.name, (alias.name, None)) for alias in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        relative = "." * statement.level + (statement.module or "")
        origin = importlib.util.resolve_name(relative, sys.modules[module].__package__)
        for alias in statement.names:
            submodule = f"{origin}.{alias.name}"
            target = (submodule, None) if submodule in sys.modules else (origin, alias.name)
            yield alias.asname or alias.name, target

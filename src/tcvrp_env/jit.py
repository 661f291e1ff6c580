"""How code is compiled: cached kernels, and formulas that kernels share with array code."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Elementwise: TypeAlias = Any  # a scalar in a kernel, else an array or a tensor

_PACKAGE = Path(__file__).parent
_SHARED_SOURCES = (
    "jit.py",
    "problem/geometry.py",
    "problem/rules.py",
    "step/formulas.py",
    "step/tables.py",
)


def formula(function: Function) -> Function:
    """Mark a function that stays plain Python and that kernels may call too."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


def routine(function: Function) -> Function:
    """Mark a function for kernels that, unlike a `formula`, is not copied into each caller."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=False)(function))


def kernel(function: Function) -> Function:
    """Compile a function on first use, keep the result on disk, and run it without the GIL."""
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no arrays, and so is spared counting references to those it is given."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: bool) -> Function:
    compile_with = functools.partial(numba.njit, nogil=True, error_model="numpy", **options)
    users_folder = numba.config.CACHE_DIR
    root = Path(users_folder or platformdirs.user_cache_dir("tcvrp"))
    numba.config.CACHE_DIR = str(root / _sources_digest(Path(inspect.getfile(function)).parent))
    try:
        return cast(Function, compile_with(cache=True)(function))
    except RuntimeError:  # no folder is writable
        return cast(Function, compile_with()(function))
    finally:
        numba.config.CACHE_DIR = users_folder


@functools.cache
def _sources_digest(folder: Path) -> str:
    """Numba misses edits to a callee in another file, so the cache is keyed by those too."""
    sources = [*(_PACKAGE / name for name in _SHARED_SOURCES), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def where(condition: Elementwise, if_true: Elementwise, if_false: Elementwise) -> Elementwise:
    """The one branch that formulas may take: it means the same on scalars, arrays and tensors."""
    library = np if isinstance(condition, bool | np.bool_ | np.ndarray) else sys.modules["torch"]
    return library.where(condition, if_true, if_false)


@overload(where, jit_options={"forceinline": True})
def _scalar_where(condition, if_true, if_false):  # type: ignore[no-untyped-def]
    return lambda condition, if_true, if_false: if_true if condition else if_false


@formula
def maximum(first: Elementwise, second: Elementwise) -> Elementwise:
    return where(first > second, first, second)


@formula
def minimum(first: Elementwise, second: Elementwise) -> Elementwise:
    return where(first < second, first, second)

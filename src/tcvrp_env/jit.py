"""How code is compiled: cached kernels, and formulas that kernels share with array code."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core.typing.templates import infer_global
from numba.extending import overload

from tcvrp_env.kernel_cache import KernelCache

type Elementwise = Any  # a scalar in a kernel, else an array or a tensor

# Kernels allocate no arrays, so they can skip numba's reference counting.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_DISPATCHERS: list[Any] = []  # numba's types hold them only weakly


def formula[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that stays plain Python and that kernels may call too."""
    return _for_kernels(function, forceinline=True)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function for kernels that, unlike a `formula`, is not copied into each caller."""
    return _for_kernels(function, forceinline=False)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function on first use, keep the result on disk, and run it without the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = KernelCache(function)  # as `cache=True` does with numba's own
    return cast(Function, dispatcher)


def _for_kernels[Function: Callable[..., Any]](function: Function, forceinline: bool) -> Function:
    """numba's `register_jitable` would compile it again for each kind of caller."""
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(forceinline=forceinline, **unwrapped, **_OPTIONS)(function)
    infer_global(function, numba.types.Dispatcher(dispatcher))
    _DISPATCHERS.append(dispatcher)
    return function


def where(condition: Elementwise, if_true: Elementwise, if_false: Elementwise) -> Elementwise:
    """The one branch that formulas may take: it means the same on scalars, arrays and tensors.

    Named tuples are chosen between field by field.
    """
    if isinstance(if_true, tuple):
        fields = (where(condition, *pair) for pair in zip(if_true, if_false, strict=True))
        return type(if_true)(*fields)
    library = np if isinstance(condition, bool | np.bool_ | np.ndarray) else sys.modules["torch"]
    return library.where(condition, if_true, if_false)


@overload(where, jit_options={"forceinline": True})
def _scalar_where(condition, if_true, if_false):  # type: ignore[no-untyped-def]
    return lambda condition, if_true, if_false: if_true if condition else if_false


def may_hold(condition: Elementwise) -> bool:
    """Lets a kernel skip work that `where` would discard. Tensors do it all, and never wait."""
    return True


@overload(may_hold, jit_options={"forceinline": True})
def _scalar_may_hold(condition):  # type: ignore[no-untyped-def]
    return lambda condition: condition


@formula
def maximum(first: Elementwise, second: Elementwise) -> Elementwise:
    return where(first > second, first, second)


@formula
def minimum(first: Elementwise, second: Elementwise) -> Elementwise:
    return where(first < second, first, second)

"""Named tuples of floats, which formulas compute with, kept in arrays of records."""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

type Record = Any  # a NumPy record in a kernel, a namespace of tensors elsewhere

_TUPLE_TYPES: dict[Any, Any] = {}  # numba's type of a record, and of its named tuple


def record_dtype(fields: Any) -> np.dtype[Any]:
    """The dtype that holds a named tuple, whose fields are floats or such tuples in turn."""
    blank = _blank(fields)
    formats = [record_dtype(type(each)) if isinstance(each, tuple) else float for each in blank]
    dtype = np.dtype(list(zip(fields._fields, formats, strict=True)), align=True)
    _TUPLE_TYPES[numba.from_dtype(dtype)] = numba.typeof(blank)
    return dtype


@intrinsic
def fetch(typing_context, record):  # type: ignore[no-untyped-def]
    """In a kernel: the named tuple in a record of `record_dtype`. Unused fields cost nothing."""

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        value = context.get_constant_undef(signature.return_type)
        for path, address in _floats(context, builder, signature.return_type, arguments[0]):
            value = builder.insert_value(value, builder.load(address), path)
        return value

    return _TUPLE_TYPES[record](record), generate


@intrinsic
def store(typing_context, record, value):  # type: ignore[no-untyped-def]
    """In a kernel: write a named tuple into its record."""

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        for path, address in _floats(context, builder, signature.args[1], arguments[0]):
            builder.store(builder.extract_value(arguments[1], path), address)
        return context.get_dummy_value()

    return numba.void(record, _TUPLE_TYPES[record]), generate


def _blank(fields: Any) -> Any:
    kinds = fields.__annotations__.values()
    return fields(*(_blank(kind) if hasattr(kind, "_fields") else 0.0 for kind in kinds))


def _floats(context: Any, builder: Any, kind: Any, record: Any) -> Iterator[tuple[list[int], Any]]:
    """Each float's place in the tuple, and its address in the record."""
    first = builder.bitcast(record, context.get_value_type(numba.float64).as_pointer())
    for index, path in enumerate(_paths(kind)):
        yield path, builder.gep(first, [context.get_constant(numba.intp, index)], inbounds=True)


def _paths(kind: Any) -> list[list[int]]:
    if not isinstance(kind, numba.types.BaseTuple):
        return [[]]
    return [[index, *path] for index, field in enumerate(kind) for path in _paths(field)]

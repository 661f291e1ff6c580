"""Handing a named tuple of many arrays from one compiled function to the next as one pointer.

numba would pass each array as seven numbers, which costs every call time, and compiling too.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference to {target.instance_class.__name__}")

    @property
    def key(self) -> Any:
        return self.target


@intrinsic
def by_reference(typing_context, fields):  # type: ignore[no-untyped-def]
    """In a kernel: something with the same fields, which is valid until that kernel returns."""

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return _Reference(fields)(fields), generate


register_model(_Reference)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return dict(zip(reference.target.fields, reference.target, strict=True)).get(name)


@lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _load_field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    fields = builder.bitcast(pointer, context.get_value_type(reference.target).as_pointer())
    index = reference.target.fields.index(name)
    return builder.load(cgutils.gep_inbounds(builder, fields, 0, index))

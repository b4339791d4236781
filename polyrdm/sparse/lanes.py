"""Vectors of `LANES` numbers for compiled kernels, which the processor's vector units take whole.

They obey + - * /, among themselves and with plain numbers. Numba would vectorise a loop over an array only
where it can prove that safe, at half the width, and with every sum kept in memory.
"""

import operator
from collections.abc import Callable
from math import factorial, log, prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from polyrdm.sparse.compiled import inner, intrinsic

LANES = 64
type Lanes = Any
type Rows = Any
"""A vector, and what `rows` gives. They exist only in compiled code."""
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _Lanes(types.Type):
    def __init__(self, number: types.Float) -> None:
        super().__init__(f"lanes({number})")
        self.number = number
        self.vector = ir.VectorType(ir.FloatType() if number.bitwidth == 32 else ir.DoubleType(), LANES)


class _Rows(types.Type):
    def __init__(self, number: types.Float) -> None:
        super().__init__(f"rows({number})")
        self.lanes = _Lanes(number)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))
register_model(_Rows)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, kind.lanes.vector.as_pointer())
)


def _as(wanted: _Lanes, context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Lanes):
        convert = builder.fpext if kind.number < wanted.number else builder.fptrunc
        return value if kind == wanted else convert(value, wanted.vector)
    number, undefined = context.cast(builder, value, kind, wanted.number), wanted.vector(ir.Undefined)
    first = builder.insert_element(undefined, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, undefined, _INTEGERS(None))


def _define(function: Any, build: Callable[..., Any], reduces: bool = False) -> None:
    """Its arguments all become vectors, of the highest precision among them."""

    def typer(first: Any, second: Any = None) -> Any:
        kinds = [kind for kind in (first, second) if isinstance(kind, _Lanes)]
        widest = max(kinds, key=lambda kind: kind.number, default=None)
        return widest.number if widest and reduces else widest

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = signature.args[0] if reduces else signature.return_type
        return build(
            builder,
            *(_as(wanted, context, builder, *each) for each in zip(values, signature.args, strict=True)),
        )

    type_callable(function)(lambda _: typer)
    for kinds in ((_Lanes,), (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *kinds)(lower)


def _llvm(name: str, reduces: bool = False) -> Callable[..., Lanes]:
    """One of LLVM's own functions."""

    def function(*_: Lanes) -> Lanes: ...

    def build(builder: Any, *values: Any) -> Any:
        vector = values[0].type
        kind = ir.FunctionType(vector.element if reduces else vector, [vector] * len(values))
        full = f"llvm.{name}.v{LANES}{vector.element.intrinsic_name}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full), values)

    function.__qualname__ = name
    _define(function, build, reduces)
    return function


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction))
root, lesser, _rounded = _llvm("sqrt"), _llvm("minnum"), _llvm("rint")
least, most = _llvm("vector.reduce.fmin", True), _llvm("vector.reduce.fmax", True)


def aligned(*shape: int) -> np.ndarray:
    """Unset, in single precision. It begins on a line of the cache, so that no vector lies across two."""
    spare = np.empty(prod(shape) + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: prod(shape)].reshape(shape)


@intrinsic
def rows(_: Any, count: Any, precision: Any) -> Any:
    """Unset vectors, which last until the caller returns. An index gives a vector, and two give a number."""
    kind = _Rows(precision.instance_type)
    return kind(count, precision), lambda context, builder, _, values: builder.alloca(
        kind.lanes.vector, values[0]
    )


@intrinsic
def rows_of(_: Any, array: Any) -> Any:
    """The same of a contiguous array, which the caller of the kernel must hold."""
    kind = _Rows(array.dtype)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(
            context.make_array(array)(context, builder, values[0]).data, kind.lanes.vector.as_pointer()
        )

    return kind(array), lower


@intrinsic
def prefetch(_: Any, start: Any, row: Any, lane: Any) -> Any:
    """Ask for the line of the cache that holds `start[row, lane]`, and do not wait for it."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        number = builder.bitcast(builder.gep(values[0], [values[1]]), start.lanes.vector.element.as_pointer())
        given = [
            builder.bitcast(builder.gep(number, [values[2]]), cgutils.voidptr_t),
            *map(ir.IntType(32), (0, 3, 1)),
        ]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in given])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given)

    return types.none(start, types.intp, types.intp), lower


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (start, index), kind = values[:2], signature.args[1]
    if not isinstance(kind, types.BaseTuple):
        return builder.gep(start, [context.cast(builder, index, kind, types.intp)])
    (row, lane), number = cgutils.unpack_tuple(builder, index), signature.args[0].lanes.vector.element
    return builder.gep(builder.bitcast(builder.gep(start, [row]), number.as_pointer()), [lane])


def _item(kind: _Rows, index: Any) -> Any:
    return kind.lanes.number if isinstance(index, types.BaseTuple) else kind.lanes


type_callable(operator.getitem)(
    lambda _: lambda kind, index: _item(kind, index) if isinstance(kind, _Rows) else None
)
type_callable(operator.setitem)(
    lambda _: lambda kind, index, value: types.none if isinstance(kind, _Rows) else None
)


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=4)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    wanted, given = _item(*signature.args[:2]), (values[2], signature.args[2])
    value = (
        _as(wanted, context, builder, *given)
        if isinstance(wanted, _Lanes)
        else context.cast(builder, *given, wanted)
    )
    builder.store(value, _address(context, builder, signature, values), align=4)


lower_builtin(operator.getitem, _Rows, types.Any)(_load)
lower_builtin(operator.setitem, _Rows, types.Any, types.Any)(_store)


@intrinsic
def _halved(_: Any, times: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bits = np.finfo(str(times.number))
        kind = ir.VectorType(ir.IntType(bits.bits), LANES)
        small = builder.fptosi(values[0], _INTEGERS)
        exponents = builder.sub(kind([bits.maxexp - 1] * LANES), builder.sext(small, kind))
        return builder.bitcast(builder.shl(exponents, kind([bits.nmant] * LANES)), times.vector)

    return times(times), lower


_SERIES = tuple((-log(2)) ** power / factorial(power) for power in range(8, -1, -1))


@inner
def halvings(count: Lanes) -> Lanes:
    """2 to the power of minus `count`, to 2e-10 of itself at best."""
    count = lesser(count, 100)
    whole = _rounded(count)
    value = 0 * whole
    for coefficient in _SERIES:
        value = value * (count - whole) + coefficient
    return value * _halved(whole)

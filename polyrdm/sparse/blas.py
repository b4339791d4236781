"""BLAS's product in single precision, for kernels. Numba's own `np.dot` cannot add to its result."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from polyrdm.sparse.compiled import intrinsic

# By name, since a kernel that held the address could not be cached.
binding.add_symbol("polyrdm_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))


@intrinsic
def multiply(
    _: Any,
    out: Any,
    left: Any,
    left_turned: Any,
    right: Any,
    right_turned: Any,
    height: Any,
    width: Any,
    depth: Any,
    scale: Any,
    kept: Any,
) -> Any:
    """out [height, width] = `scale` left [height, depth] right [depth, width] + `kept` out.

    Each lies at the start of its array, in C order. One that is turned lies there as its transpose.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        c, a, b = (
            context.make_array(signature.args[at])(context, builder, values[at]).data for at in (0, 1, 3)
        )
        m, n, k, alpha, beta = values[5:]
        letters = [builder.select(values[at], *map(ir.IntType(8), b"TN")) for at in (4, 2)]
        # Fortran sees each transposed, so it gets the factors in the other order.
        given = [
            *letters,
            n,
            m,
            k,
            alpha,
            b,
            builder.select(values[4], k, n),
            a,
            builder.select(values[2], m, k),
            beta,
            c,
            n,
        ]
        pointers = [each if each in (a, b, c) else cgutils.alloca_once_value(builder, each) for each in given]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "polyrdm_sgemm"), pointers)

    flag, count, number = types.boolean, types.int32, types.float32
    return types.none(out, left, flag, right, flag, count, count, count, number, number), lower

"""A matrix product for numba kernels, which can leave out terms that are known to be zero.

BLAS costs too much to call on such small matrices, and numba does not keep a tile of sums in registers by
itself. So the innermost loop is written with LLVM's vector types, which compile for any processor.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from aerograsp.conf.compiled import kernel

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
# A tile fills half of the vector registers. Its shape changes the speed, but not the order of the sums.
TILE_ROWS = 4
TILE_COLUMNS = 64 if "+avx512f" in _FEATURES else 16
_BAND_ROWS = 16


@kernel()
def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@kernel()
def transposed(matrix: NDArray) -> NDArray:
    """Return a contiguous transpose. It is made in bands of rows, which stay in the cache."""
    result = np.empty(matrix.shape[::-1], matrix.dtype)
    for first in range(0, len(matrix), _BAND_ROWS):
        band = matrix[first : first + _BAND_ROWS]
        for column in range(matrix.shape[1]):
            for row in range(len(band)):
                result[column, np.uint64(first + row)] = band[row, column]
    return result


@kernel()
def product(a: NDArray, b: NDArray, terms: NDArray, rows: int, columns: int, out: NDArray) -> None:
    """Set `out[:rows, :columns]` to `a[:rows, terms] @ b[terms, :columns]`, rounded up to whole tiles.

    `b` and `out` must be contiguous.
    """
    assert round_up(rows, TILE_ROWS) <= min(a.shape[0], out.shape[0]) and a.shape[1] == b.shape[0]
    assert round_up(columns, TILE_COLUMNS) <= min(b.shape[1], out.shape[1])
    for column in range(0, columns, TILE_COLUMNS):
        for row in range(0, rows, TILE_ROWS):
            _tile(a, b, terms, out, row, column)


@intrinsic
def _tile(_: Any, a: Any, b: Any, terms: Any, out: Any, row: Any, column: Any) -> Any:
    """Compute the tile of `product` that begins at this row and column."""
    if not (a.dtype == b.dtype == out.dtype and b.layout == out.layout == terms.layout == "C"):
        return None  # numba then reports a typing error
    return types.void(a, b, terms, out, types.intp, types.intp), _generate_tile


def _generate_tile(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    a, b, terms, out = (
        (array_type, context.make_array(array_type)(context, builder, value))
        for array_type, value in zip(signature.args[:4], arguments[:4], strict=True)
    )
    first_row, column = arguments[4:]
    vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), TILE_COLUMNS)

    def pointer(array: tuple[Any, Any], *indices: ir.Value) -> ir.Value:
        return cgutils.get_item_pointer(context, builder, *array, indices)

    def vector_pointer(array: tuple[Any, Any], row: ir.Value) -> ir.Value:
        return builder.bitcast(pointer(array, row, column), vector.as_pointer())

    def broadcast(value: ir.Value) -> ir.Value:
        first = builder.insert_element(vector(None), value, cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, TILE_COLUMNS)(None))

    rows = [builder.add(first_row, cgutils.intp_t(i)) for i in range(TILE_ROWS)]
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, terms[1].nitems) as loop:
        k = builder.load(pointer(terms, loop.index))
        values = builder.load(vector_pointer(b, k), align=4)
        for row, total in zip(rows, sums, strict=True):
            term = builder.fmul(broadcast(builder.load(pointer(a, row, k))), values, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    for row, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), vector_pointer(out, row), align=4)

"""How the engine's loops are compiled, and the vector operations that they use."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from somlvq.lanes import Lanes

# Unlike `lanes.kernel`, may reorder sums and fuse multiplications, which lets them vectorise. Not
# for filters that match PyRadiomics to the bit: one bit can move a voxel into another grey level.
loose_kernel = njit(
    cache=True,
    nogil=True,
    fastmath={"reassoc", "contract", "nsz"},
    _nrt=False,
    no_cfunc_wrapper=True,
    error_model="numpy",
)

# An unsigned index spares numba's test for a negative one, which would stop a loop vectorising.
at = np.uintp


@intrinsic
def cast(_: Any, lanes: Any, kind: Any) -> Any:
    """As `astype`, between floats or between a float and an integer that can hold its value."""
    old, new = lanes.dtype, kind.instance_type

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(old, types.Integer):
            convert = builder.sitofp if old.signed else builder.uitofp
        elif isinstance(new, types.Integer):
            convert = builder.fptosi if new.signed else builder.fptoui
        else:
            convert = builder.fpext if new.bitwidth > old.bitwidth else builder.fptrunc
        return convert(values[0], context.get_value_type(signature.return_type))

    return Lanes(new, lanes.width)(lanes, kind), emit


@intrinsic(prefer_literal=True)
def transposed(_: Any, lanes: Any, n_rows: Any) -> Any:
    """The lanes taken as a matrix of `n_rows` (a constant) rows, column by column."""
    order = np.arange(lanes.width).reshape(n_rows.literal_value, -1).T.ravel().tolist()

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), lanes.width), order)
        return builder.shuffle_vector(values[0], values[0], mask)

    return lanes(lanes, n_rows), emit

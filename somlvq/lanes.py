"""Short vectors as values inside numba kernels.

numba vectorises only simple inner loops, and ours are too short for that to pay. `Lanes` is LLVM's
portable vector type, which becomes whatever registers the processor has. Arithmetic and comparisons
work lane by lane, and a scalar operand stands for that value in every lane.

Indices are not checked: arrays must be C-contiguous and padded to whole vectors. numba does not
notice edits to this file, so delete the `__pycache__` folders after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)
from numpy.typing import DTypeLike, NDArray

WIDTH = 8
_CACHE_LINE = 64

# Kernels allocate nothing. Without reference counts and division checks they compile much sooner.
_LEAN = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
kernel = njit(cache=True, nogil=True, **_LEAN)
kernel_part = register_jitable(**_LEAN)


def padded(count: int, width: int = WIDTH) -> int:
    """Round `count` up to whole vectors."""
    return -(-count // width) * width


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line; a vector that straddles two is loaded at half speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Lanes(types.Type):
    """numba's type for `width` floats or booleans."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _spread(context: Any, builder: Any, value: Any, source: Any, like: Lanes) -> Any:
    if isinstance(source, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(like), ir.Undefined)
    scalar = context.cast(builder, value, source, like.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    lane_zero = ir.Constant(ir.VectorType(ir.IntType(32), like.width), None)
    return builder.shuffle_vector(first, empty, lane_zero)


def _lanewise(function: Callable[..., Any], emit: Callable[..., Any], tests: bool = False) -> None:
    """Teach numba `function` for operands of which at least one is `Lanes`."""

    def widest(operands: Any) -> Any:
        return next((kind for kind in reversed(operands) if isinstance(kind, Lanes)), None)

    def result(*operands: Any) -> Any:
        like = widest(operands)
        return Lanes(types.boolean, like.width) if like and tests else like

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        like = widest(signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, like) for pair in pairs))

    type_callable(function)(lambda _: lambda a, b: result(a, b))
    for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *operands)(lower)


for _plain, _in_place, _emit in (
    (operator.add, operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, operator.isub, ir.IRBuilder.fsub),
    (operator.mul, operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, operator.itruediv, ir.IRBuilder.fdiv),
    (operator.and_, operator.iand, ir.IRBuilder.and_),
):
    _lanewise(_plain, _emit)
    _lanewise(_in_place, _emit)
_lanewise(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), tests=True)
_lanewise(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), tests=True)
_lanewise(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), tests=True)
_lanewise(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), tests=True)
_lanewise(operator.ne, lambda builder, a, b: builder.fcmp_unordered("!=", a, b), tests=True)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    pairs = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in pairs]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    vector = values[-1].type
    element = "f32" if vector.element == ir.FloatType() else "f64"
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{vector.count}{element}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """The `width` (a constant) elements that start at `array[index]`; `index` is a tuple."""
    lanes = Lanes(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=1)

    return lanes(array, index, width), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write `lanes` from `array[index]` onwards, narrowed if the array is float32."""
    stored = Lanes(array.dtype, lanes.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.fptrunc(values[2], context.get_value_type(stored))
        builder.store(vector, _address(context, builder, signature, values, stored), align=1)
        return context.get_dummy_value()

    return types.none(array, index, lanes), emit


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, width: Any) -> Any:
    """The float `value` in each of `width` (a constant) lanes."""
    lanes = Lanes(value, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, lanes)

    return lanes(value, width), emit


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """As `np.where`. Two scalars give float64."""
    like = next((x for x in (yes, no) if isinstance(x, Lanes)), Lanes(types.float64, mask.width))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        chosen = _spread(context, builder, values[1], yes, like)
        return builder.select(values[0], chosen, _spread(context, builder, values[2], no, like))

    return like(mask, yes, no), emit


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """`total + a * b`, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _spread(context, builder, values[1], a, total)
        second = _spread(context, builder, values[2], b, total)
        return _call_llvm(builder, "fmuladd", values[0].type, first, second, values[0])

    return total(total, a, b), emit


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    """Each lane's square root."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _call_llvm(builder, "sqrt", values[0].type, values[0])

    return lanes(lanes), emit


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    """Whether the mask is true anywhere."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(mask.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), emit


@intrinsic
def keep_loops_rolled(_: Any) -> Any:
    """Stop LLVM unrolling and vectorising the calling function, which is most of compiling it."""

    def emit(context: Any, builder: Any, _: Any, __: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    """Fold a power-of-two number of lanes into a scalar, by halves."""

    @intrinsic
    def reduce(_: Any, lanes: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            vector, half = values[0], lanes.width // 2
            while half:
                swap = [lane ^ half for lane in range(lanes.width)]
                order = ir.Constant(ir.VectorType(ir.IntType(32), lanes.width), swap)
                vector = combine(builder, vector, builder.shuffle_vector(vector, vector, order))
                half //= 2
            return builder.extract_element(vector, ir.IntType(32)(0))

        return lanes.dtype(lanes), emit

    return reduce


lane_sum = _reduction(ir.IRBuilder.fadd)
lane_min = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))

"""A numba type for 32 floats that are computed on at once.

Kernels keep their rows in blocks of 32, and treat a block's values as one number: `a * b + 1.0`
works lane by lane, and a comparison gives an integer with one bit for each lane. LLVM maps the
type to whatever vector registers the processor has. The only fast-math licence is to fuse a
product with a sum, and to add the lanes in any order.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from voisin.support.arrays import Array

LANES = 32
Lanes = Any  # for annotations: the values exist only in compiled code

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_BITS = ir.VectorType(ir.IntType(1), LANES)


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Zeros of `shape` + (32,), starting on a cache line so that no load straddles two."""
    n_bytes = int(np.prod(shape)) * LANES * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + n_bytes].view(dtype).reshape(*shape, LANES)


def _spread(context: Any, builder: Any, value: Any, source: Any, lanes: LanesType) -> Any:
    if isinstance(source, LanesType):
        return value
    blank = ir.Constant(context.get_value_type(lanes), None)
    first = builder.insert_element(
        blank, context.cast(builder, value, source, lanes.dtype), _I32(0)
    )
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_I32, LANES), None))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    items = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, item, source, types.intp) for item, source in items]
    pointer = cgutils.get_item_pointer(
        context, builder, array_type, array, [*index, _I64(0)], False, context.enable_boundscheck
    )
    vector = context.get_value_type(LanesType(array_type.dtype))
    return builder.bitcast(pointer, vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`, for a contiguous array whose last axis has 32 entries."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (LanesType(array.dtype)(array, index), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index] = lanes`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.none(array, index, lanes), emit) if array.layout == "C" else None


def _lanewise(emit: Callable[..., Any], result: Any = None) -> Any:
    """An operation of two operands, either of which may be a scalar."""

    def typer(typing: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, LanesType) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))

        return (result or lanes)(left, right), generate

    return intrinsic(typer)


def _overload(symbols: list[Any], operation: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, LanesType) or isinstance(right, LanesType):
            return lambda left, right: operation(left, right)
        return None

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True}, strict=False)(choose)


def _arithmetic(name: str) -> Any:
    return _lanewise(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))


def _comparison(sign: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(sign, a, b), _I32), _I64)

    return _lanewise(emit, types.int64)


_overload([operator.add, operator.iadd], _arithmetic("fadd"))
_overload([operator.sub, operator.isub], _arithmetic("fsub"))
_overload([operator.truediv], _arithmetic("fdiv"))
_overload([operator.mul], _arithmetic("fmul"))
_overload([operator.le], _comparison("<="))
_overload([operator.lt], _comparison("<"))
_overload([operator.ne], _comparison("!="))

minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

# shifted(before, lanes): every lane moves up by one, and the last of `before` comes in.
shifted = _lanewise(
    lambda builder, a, b: builder.shuffle_vector(
        a, b, ir.Constant(ir.VectorType(_I32, LANES), list(range(LANES - 1, 2 * LANES - 1)))
    )
)


# Only AVX-512 looks lanes up in a table at once; elsewhere a longer polynomial is quicker.
_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
POWER_STEPS = 8 if "+avx512f" in _FEATURES else 1


def _times_power(builder: Any, lanes: Any, steps: Any) -> Any:
    integers, shift = ir.VectorType(_I64, LANES), 52 - int(np.log2(POWER_STEPS))
    counts = builder.bitcast(steps, integers)
    # Shifted into place, the whole steps are an exponent. The table corrects the rest.
    parts = np.arange(POWER_STEPS)
    corrections = np.exp2(parts / POWER_STEPS).view(np.int64) - (parts << shift)
    table = ir.VectorType(_I64, POWER_STEPS)(corrections.tolist())
    places, bits = builder.and_(counts, integers([POWER_STEPS - 1] * LANES)), integers(None)
    for lane in map(_I32, range(LANES)):
        entry = builder.extract_element(table, builder.extract_element(places, lane))
        bits = builder.insert_element(bits, entry, lane)
    bits = builder.add(bits, builder.shl(counts, integers([shift] * LANES)))
    return builder.fmul(lanes, builder.bitcast(bits, lanes.type))


# times_power(lanes, e): lanes * 2**(n / POWER_STEPS), for the integer n in the low bits of e.
times_power = _lanewise(_times_power)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The same float in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, signature.return_type)

    return LanesType(value)(value), emit


@intrinsic
def where(typing: Any, mask: Any, lanes: Any, otherwise: Any) -> Any:
    """`lanes` where the mask has a bit, and the scalar `otherwise` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.trunc(values[0], _I32), _BITS)
        other = _spread(context, builder, values[2], otherwise, lanes)
        return builder.select(bits, values[1], other)

    return lanes(types.int64, lanes, otherwise), emit


def _llvm(name: str, *, reduces: bool, flags: tuple[str, ...] = (), start: bool = False) -> Any:
    """One of LLVM's own functions of a float64 vector."""

    def typer(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [ir.DoubleType()(-0.0), *values] if start else values
            result = context.get_value_type(signature.return_type)
            shape = ir.FunctionType(result, [operand.type for operand in operands])
            function = cgutils.get_or_insert_function(builder.module, shape, f"{name}.v{LANES}f64")
            return builder.call(function, operands, fastmath=flags)

        return (types.float64 if reduces else lanes)(lanes), emit

    return intrinsic(typer)


total = _llvm("llvm.vector.reduce.fadd", reduces=True, flags=("reassoc",), start=True)
least = _llvm("llvm.vector.reduce.fmin", reduces=True, flags=("nnan", "nsz"))
root = _llvm("llvm.sqrt", reduces=False)


@intrinsic
def first_lane(typing: Any, mask: Any) -> Any:
    """The position of the lowest bit of a mask."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit

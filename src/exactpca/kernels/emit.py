"""A small vocabulary for writing Numba intrinsics on portable LLVM vectors.

Memory is named by integer addresses, so one compiled kernel serves every layout of a dtype.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Value = Any
Kind = Any  # a Numba scalar type

F64, F32 = types.float64, types.float32
I64, I32, I16, U32 = types.int64, types.int32, types.int16, types.uint32
_INDEX, _LANE = ir.IntType(64), ir.IntType(32)


class Int:
    """A run-time 64-bit integer with Python's operators, for address arithmetic."""

    def __init__(self, builder: Any, value: Value) -> None:
        self.builder = builder
        self.value = _INDEX(value) if isinstance(value, int) else getattr(value, "value", value)

    def _with(self, operation: Any, other: "Int | int") -> "Int":
        return Int(self.builder, operation(self.value, Int(self.builder, other).value))

    def __add__(self, other: "Int | int") -> "Int":
        return self._with(self.builder.add, other)

    def __sub__(self, other: "Int | int") -> "Int":
        return self._with(self.builder.sub, other)

    def __mul__(self, other: "Int | int") -> "Int":
        return self._with(self.builder.mul, other)

    def __floordiv__(self, other: "Int | int") -> "Int":
        return self._with(self.builder.sdiv, other)

    def __lshift__(self, other: "Int | int") -> "Int":
        return self._with(self.builder.shl, other)

    def __rshift__(self, other: "Int | int") -> "Int":
        return self._with(self.builder.ashr, other)

    def if_equal(self, a: "Int", b: int) -> "Int":
        """This, or 0 unless `a` equals `b`."""
        equal = self.builder.icmp_signed("==", a.value, _INDEX(b))
        return Int(self.builder, self.builder.select(equal, self.value, _INDEX(0)))

    def below(self, other: "Int | int") -> Value:
        return self.builder.icmp_signed("<", self.value, Int(self.builder, other).value)

    def at_most(self, other: "Int | int") -> "Int":
        return self._with(lambda a, b: self.builder.select(self.below(other), a, b), other)


class Emitter:
    """Writes vector instructions. Arithmetic follows the operands' type, float or integer."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def vector(self, kind: Kind, lanes: int) -> Any:
        return ir.VectorType(self.context.get_value_type(kind), lanes)

    def zeros(self, kind: Kind, lanes: int) -> Value:
        return self.vector(kind, lanes)(None)

    def constant(self, kind: Kind, lanes: int, value: float) -> Value:
        return self.vector(kind, lanes)([value] * lanes)

    def _pointer(self, address: Int, pointee: Any) -> Value:
        return self.builder.inttoptr(address.value, pointee.as_pointer())

    def _scalar(self, address: Int, kind: Kind) -> Value:
        pointee = self.context.get_value_type(kind)
        return self.builder.load(self._pointer(address, pointee), align=1)

    def index(self, address: Int, kind: Kind) -> Int:
        scalar = self._scalar(address, kind)
        return Int(self.builder, self.context.cast(self.builder, scalar, kind, types.int64))

    def load(self, address: Int, kind: Kind, lanes: int) -> Value:
        return self.builder.load(self._pointer(address, self.vector(kind, lanes)), align=1)

    def gather(self, addresses: Sequence[Int], kind: Kind) -> Value:
        vector = self.zeros(kind, len(addresses))
        for lane, address in enumerate(addresses):
            vector = self.builder.insert_element(vector, self._scalar(address, kind), _LANE(lane))
        return vector

    def shuffle(self, vector: Value, lanes: Sequence[int], other: Value = None) -> Value:
        mask = ir.VectorType(_LANE, len(lanes))([_LANE(lane) for lane in lanes])
        return self.builder.shuffle_vector(vector, vector if other is None else other, mask)

    def transposed(self, rows: Sequence[Value]) -> list[Value]:
        """A square of vectors, by swapping ever larger blocks across the diagonal."""
        rows, count = list(rows), len(rows)
        for bit in (1 << power for power in range(count.bit_length() - 1)):
            low = [count + lane - bit if lane & bit else lane for lane in range(count)]
            for i in (i for i in range(count) if not i & bit):
                a, b = rows[i], rows[i + bit]
                rows[i] = self.shuffle(a, low, b)
                rows[i + bit] = self.shuffle(a, [lane + bit for lane in low], b)
        return rows

    def broadcast(self, address: Int, kind: Kind, lanes: int) -> Value:
        return self.shuffle(self.gather([address], kind), [0] * lanes)

    def store(self, address: Int, vector: Value) -> None:
        self.builder.store(vector, self._pointer(address, vector.type), align=1)

    def add_to(self, address: Int, vector: Value) -> None:
        self.store(address, self.add(self.load(address, F64, vector.type.count), vector))

    def convert(self, vector: Value, kind: Kind, to: Kind = F64) -> Value:
        builder, target = self.builder, self.vector(to, vector.type.count)
        if kind == to:
            return vector
        if isinstance(kind, types.Float):
            return (builder.fpext if to == F64 else builder.fptrunc)(vector, target)
        if kind.bitwidth < 32:
            widen = builder.sext if kind.signed else builder.zext
            return self.convert(widen(vector, self.vector(I32, vector.type.count)), I32, to)
        return (builder.sitofp if kind.signed else builder.uitofp)(vector, target)

    def add(self, a: Value, b: Value) -> Value:
        return (self.builder.add if a.type.element == _LANE else self.builder.fadd)(a, b)

    def subtract(self, a: Value, b: Value) -> Value:
        return (self.builder.sub if a.type.element == _LANE else self.builder.fsub)(a, b)

    def multiply(self, a: Value, b: Value) -> Value:
        return self.builder.fmul(a, b)

    def multiply_add(self, a: Value, b: Value, addend: Value) -> Value:
        """Fused where the processor can."""
        product = self.builder.fmul(a, b, flags=["contract"])
        return self.builder.fadd(product, addend, flags=["contract"])

    def larger(self, a: Value, b: Value) -> Value:
        return self.builder.select(self.builder.fcmp_ordered(">", a, b), a, b)

    def lane_sum(self, vector: Value) -> Value:
        while (count := vector.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            vector = self.add(*(self.shuffle(vector, half) for half in halves))
        return vector

    def call(self, name: str, result: Any, *arguments: Value) -> Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def prefetch(self, address: Int, locality: int = 2) -> None:
        """A hint only: it never faults, wherever `address` points."""
        pointer = self._pointer(address, ir.IntType(8))
        self.call("llvm.prefetch.p0", ir.VoidType(), pointer, _LANE(0), _LANE(locality), _LANE(1))

    @contextmanager
    def loop(self, count: Int, carried: list[Value]) -> Iterator[Int]:
        """Repeat the block, which replaces items of `carried` with their next values."""
        slots = [cgutils.alloca_once_value(self.builder, value) for value in carried]
        with cgutils.for_range(self.builder, count.value) as loop:
            carried[:] = [self.builder.load(slot) for slot in slots]
            yield Int(self.builder, loop.index)
            for slot, value in zip(slots, carried, strict=True):
                self.builder.store(value, slot)
        carried[:] = [self.builder.load(slot) for slot in slots]


def inline(write: Callable[..., None]) -> Callable[..., None]:
    """Make `write(emitter, ...)` an intrinsic that a kernel calls without the first argument.

    A parameter annotated `Kind` gets its argument's type, one annotated `int` a literal's value,
    and any other an `Int`. None stays None, and so selects code at compile time.
    """
    _, *parameters = inspect.signature(write).parameters.values()

    def typer(typing_context: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            def argument(annotation: Any, kind: Kind, value: Value) -> Any:
                if kind == types.none:
                    return None
                if annotation is int:
                    return kind.literal_value
                return kind if annotation is Kind else Int(builder, value)

            values = cgutils.unpack_tuple(builder, packed[0])
            annotations = [parameter.annotation for parameter in parameters]
            write(Emitter(context, builder), *map(argument, annotations, kinds, values))
            return context.get_dummy_value()

        return types.none(types.StarArgTuple.from_types(kinds)), generate

    typer.__name__ = write.__name__
    made: Callable[..., None] = intrinsic(prefer_literal=True)(typer)
    return made


def _advanced(typing_context: Any, base: Kind, by: Kind) -> Any:
    """`base + by` in a kernel, or None if `base` is None, decided at compile time."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[0] if base == types.none else builder.add(*values)

    return base(base, types.int64), generate


advanced: Callable[[int | None, int], Any] = intrinsic(_advanced)

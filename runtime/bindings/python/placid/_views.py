"""Teaches Numba the arrays that a kernel gets, which take the whole array's own indices."""

import operator
from dataclasses import dataclass
from typing import Any

import llvmlite.binding
import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, errors

from placid import _core, _operators
from placid._signature import Argument, Operator, Role

MARK = "Placid refuses this: "
"""Finds our own reasons in Numba's long reports."""

GLOBAL_MEMORY, SHARED_MEMORY = 1, 3  # a GPU's address spaces, as LLVM numbers them
_NUMBER, _TRUTH, _WHOLE, _READING, _ADDING, _COMBINING = range(6)  # detail::use_kind
_WORD = ir.IntType(64)

llvmlite.binding.add_symbol("placid_is_stray", _core._IS_STRAY)
llvmlite.binding.add_symbol("placid_name_iteration", _core._NAME_ITERATION)
name_iteration = types.ExternalFunction("placid_name_iteration", types.void(*[types.int64] * 5))


def refusal(reason: str) -> Exception:
    made: Exception = errors.TypingError(MARK + reason)
    return made


@dataclass(frozen=True)
class Memory:
    """What the code may assume of a view's cells, and what it must check."""

    space: int = 0
    is_constant: bool = False  # nothing writes them while the kernel runs
    is_checked: bool = False


class View(types.Type):  # type: ignore[misc]
    """The words of a placid::view, and then the array's shape."""

    def __init__(self, argument: Argument, memory: Memory) -> None:
        self.argument, self.memory = argument, memory
        self.dtype = numba.from_dtype(argument.dtype)
        self.rank = argument.rank
        self.stored_rank = max(argument.rank, 1)
        details = argument.role, argument.unit + 1, argument.operator, *vars(memory).values()
        super().__init__(f"array({self.dtype}, {self.rank}d)#{''.join(f'{x:d}' for x in details)}")


@extending.register_model(View)
class _ViewModel(extending.models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, view: View) -> None:
        count = view.argument.view_words + view.rank
        super().__init__(manager, view, [("words", types.UniTuple(types.int64, count))])


@extending.intrinsic
def as_view(_typing: Any, kind: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        made = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        made.words = context.cast(
            builder, values[1], words, types.UniTuple(types.int64, len(words))
        )
        return made._getvalue()

    return kind.instance_type(kind, words), generate


@extending.intrinsic
def as_number(_typing: Any, kind: Any, words: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = context.get_data_type(signature.return_type).as_pointer()
        address = builder.bitcast(builder.gep(values[1], [values[2]]), stored)
        return context.unpack_value(builder, signature.return_type, address)

    return kind.instance_type(kind, words, types.int64), generate


def _require_indices(view: View, index: Any) -> None:
    each = tuple(index) if isinstance(index, types.BaseTuple) else (index,)
    if not all(isinstance(one, types.Integer | types.IntEnumMember) for one in each):
        raise refusal(f"an array's indices must be integers, not {index}")
    if len(each) != view.rank:
        wanted = f"{view.rank} indices" if view.rank > 1 else ("[()]", "1 index")[view.rank]
        raise refusal(f"an array of {view.rank} dimensions takes {wanted}, not {len(each)}")


def _require_value(view: View, value: Any) -> None:
    is_number = isinstance(value, types.Number | types.Boolean | types.IntEnumMember)
    if not is_number or (isinstance(value, types.Complex) and view.argument.dtype.kind != "c"):
        raise refusal(f"an array of {view.dtype} cannot hold {value}")


def _require_direct_use(view: View, index: Any) -> None:
    if view.argument.role == Role.ACCUMULATED:
        raise refusal("accumulate() allows only x.combine(indices..., value)")
    _require_indices(view, index)


def _address(context: Any, builder: Any, signature: Any, values: Any, use: int) -> Any:
    """Of the cell that a call's first two arguments name."""
    view, index = signature.args[:2]
    given = (
        zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
        if isinstance(index, types.BaseTuple)
        else [(values[1], index)]
    )
    indices = [context.cast(builder, value, kind, types.int64) for value, kind in given]
    words = cgutils.unpack_tuple(builder, builder.extract_value(values[0], 0))
    if view.memory.is_checked:
        test = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_WORD, [_WORD] * 7), "placid_is_stray"
        )
        padded = [*indices, *[_WORD(0)] * (4 - view.rank)]
        tail = words[view.argument.view_words - 1]
        is_stray = builder.call(test, [tail, _WORD(use), _WORD(view.rank), *padded])
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, is_stray)):
            context.call_conv.return_user_exc(builder, IndexError, ())
    offset = words[1]
    for d, each in enumerate(indices):
        stride = _WORD(1) if d == view.argument.unit else words[2 + 2 * view.stored_rank + d]
        offset = builder.add(offset, builder.mul(each, stride, flags=["nsw"]), flags=["nsw"])
    element = context.get_data_type(view.dtype)
    first = builder.inttoptr(words[0], element.as_pointer(view.memory.space))
    return builder.gep(first, [offset], inbounds=True)


def _alignment_of(view: View) -> int:
    return view.argument.dtype.alignment


@extending.type_callable(operator.getitem)
def _type_load(_typing: Any) -> Any:
    def result_type(view: Any, index: Any) -> Any:
        if not isinstance(view, View):
            return None
        _require_direct_use(view, index)
        return view.dtype

    return result_type


@extending.lower_builtin(operator.getitem, View, types.Any)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view = signature.args[0]
    address = _address(context, builder, signature, values, _READING)
    value = builder.load(address, align=_alignment_of(view))
    if view.memory.is_constant:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return context.data_model_manager[view.dtype].from_data(builder, value)


@extending.type_callable(operator.setitem)
def _type_store(_typing: Any) -> Any:
    def result_type(view: Any, index: Any, value: Any) -> Any:
        if not isinstance(view, View):
            return None
        if view.argument.role == Role.READ:
            raise refusal(
                "it writes an array that the call declares as read(); use rw() or write()"
            )
        _require_direct_use(view, index)
        _require_value(view, value)
        return types.none

    return result_type


@extending.lower_builtin(operator.setitem, View, types.Any, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view, _, given = signature.args
    use = {"b": _TRUTH, "c": _WHOLE}.get(view.argument.dtype.kind, _NUMBER)
    value = context.cast(builder, values[2], given, view.dtype)
    stored = context.data_model_manager[view.dtype].as_data(builder, value)
    builder.store(stored, _address(context, builder, signature, values, use), _alignment_of(view))
    return context.get_dummy_value()


@extending.intrinsic
def _update(_typing: Any, view: View, index: Any, given: Any) -> Any:
    """Applies the view's operator to a cell atomically, and returns what was there."""
    _require_indices(view, index)
    _require_value(view, given)
    combines = view.argument.operator

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        use = _COMBINING if view.argument.role == Role.ACCUMULATED else _ADDING
        address = _address(context, builder, signature, values, use)
        value = context.cast(builder, values[2], given, view.dtype)
        if combines == Operator.SUM:
            name = "fadd" if isinstance(view.dtype, types.Float) else "add"
            return builder.atomic_rmw(name, address, value, "monotonic")
        bits = ir.IntType(view.dtype.bitwidth)
        cell = builder.bitcast(address, bits.as_pointer(view.memory.space))
        again, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(again)
        builder.position_at_end(again)
        seen = builder.load_atomic(cell, "monotonic", _alignment_of(view))
        old = builder.bitcast(seen, value.type)
        pair = view.dtype(view.dtype, view.dtype)
        new = context.compile_internal(builder, _operators.FUNCTIONS[combines], pair, [old, value])
        swap = builder.cmpxchg(cell, seen, builder.bitcast(new, bits), "monotonic")
        builder.cbranch(builder.extract_value(swap, 1), done, again)
        builder.position_at_end(done)
        return old

    return view.dtype(view, index, given), generate


# Numba compares an overload's annotations with those of its result, so these have none.


@extending.overload_method(View, "combine", jit_options={"forceinline": True})
def _combine(view, *arguments):  # type: ignore[no-untyped-def]
    if view.argument.role != Role.ACCUMULATED:
        raise refusal("combine() needs an array that the call declares as accumulate()")

    def combine(view, *arguments):  # type: ignore[no-untyped-def]
        _update(view, arguments[:-1], arguments[-1])

    return combine


@extending.overload_method(View, "fetch_add", jit_options={"forceinline": True})
def _fetch_add(view, *arguments):  # type: ignore[no-untyped-def]
    dtype = view.argument.dtype
    if view.argument.role != Role.WRITTEN or dtype.kind not in "iuf" or dtype.itemsize < 4:
        raise refusal("fetch_add() needs rw() of integers or floats of 32 or 64 bits")
    return lambda view, *arguments: _update(view, arguments[:-1], arguments[-1])


@extending.overload_attribute(View, "shape", jit_options={"forceinline": True})
def _shape(view):  # type: ignore[no-untyped-def]
    return lambda view: _words_of(view, "shape")


@extending.overload_attribute(View, "lo", jit_options={"forceinline": True})
def _lo(view):  # type: ignore[no-untyped-def]
    return lambda view: _words_of(view, "lo")


@extending.overload_attribute(View, "hi", jit_options={"forceinline": True})
def _hi(view):  # type: ignore[no-untyped-def]
    return lambda view: _words_of(view, "hi")


@extending.overload(len, jit_options={"forceinline": True})
def _length(view):  # type: ignore[no-untyped-def]
    return (lambda view: view.shape[0]) if isinstance(view, View) and view.rank > 0 else None


@extending.intrinsic(prefer_literal=True)
def _words_of(_typing: Any, view: View, which: Any) -> Any:
    """One word for each dimension."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lo, hi, shape = (
            [builder.extract_value(values[0], [0, first + d]) for d in range(view.rank)]
            for first in (2, 2 + view.stored_rank, view.argument.view_words)
        )
        # The shape is negative if the view is of the whole array.
        shape = [
            builder.select(cgutils.is_neg_int(builder, given), builder.sub(end, start), given)
            for start, end, given in zip(lo, hi, shape, strict=True)
        ]
        chosen = {"lo": lo, "hi": hi, "shape": shape}[which.literal_value]
        return context.make_tuple(builder, signature.return_type, chosen)

    return types.Tuple([types.int64] * view.rank)(view, which), generate

"""The kernels that finish a reduction or an accumulation, as combining_forms.hpp has for C++."""

from dataclasses import replace
from types import FunctionType
from typing import Any, cast

import numpy as np

from placid import _operators
from placid._signature import ROW_LIST, Argument, Role, Signature


def _fold(i: int, results: Any) -> Any:
    return results[i]


def _merge_of(argument: Argument, rank: int) -> FunctionType:
    """The two views are of one shape, unless there are `rows`. Those say where each row goes."""
    each = range(rank)
    lines = [f"def merge({', '.join(f'i{d}' for d in each)}, listed, source, target, rows):"]
    for d in each:
        lines.append(f"    step{d} = i{d} - target.lo[{d}]")
        lines.append(f"    if listed == {d} and rows.hi > rows.lo:")
        lines.append(f"        i{d} = target.lo[{d}] + rows[rows.lo[0] + step{d}]")
    target = f"target[{', '.join(f'i{d}' for d in each)}]"
    source = f"source[{', '.join(f'source.lo[{d}] + step{d}' for d in each)}]"
    lines.append(f"    {target} = combine({target}, {source})")
    names = {"__name__": __name__, "combine": _operators.FUNCTIONS[argument.operator]}
    exec("\n".join(lines), names)
    return cast(FunctionType, names["merge"])


def loop_for(argument: Argument, call: Signature) -> tuple[FunctionType, Signature]:
    """It runs on the same kinds of processor as the call."""
    plain = replace(call, is_scattered=False, is_reversed=False, is_checked=False, is_large=False)
    if argument.role == Role.REDUCED:
        results = Argument(Role.READ, argument.dtype, rank=1, unit=0)
        return cast(FunctionType, _fold), replace(plain, arguments=(results, argument), indices=1)
    rank = max(argument.rank, 1)
    arguments = (
        Argument(Role.NUMBER, np.dtype(np.int64)),
        Argument(Role.READ, argument.dtype, rank),
        Argument(Role.WRITTEN, argument.dtype, rank),
        ROW_LIST,
    )
    is_reversed = rank > 1 and argument.unit == 0
    signature = replace(plain, arguments=arguments, indices=rank, is_reversed=is_reversed)
    return _merge_of(argument, rank), signature

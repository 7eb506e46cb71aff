"""The operators of reductions and accumulation, as functions that kernels can call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from placid._signature import Operator


def _add(a: Any, b: Any) -> Any:
    return a + b


def _multiply(a: Any, b: Any) -> Any:
    return a * b


def _least(a: Any, b: Any) -> Any:
    return a if a <= b or a != a else b


def _greatest(a: Any, b: Any) -> Any:
    return a if a >= b or a != a else b


FUNCTIONS: dict[Operator, Callable[[Any, Any], Any]] = {
    Operator.SUM: _add,
    Operator.PRODUCT: _multiply,
    Operator.MIN: _least,
    Operator.MAX: _greatest,
}
"""As in C++, min and max give a NaN if either argument is one."""


def identity(operator: Operator, dtype: np.dtype[Any]) -> Any:
    if operator in (Operator.SUM, Operator.PRODUCT):
        return dtype.type(operator == Operator.PRODUCT)
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if operator == Operator.MIN else np.iinfo(dtype).min)
    if dtype.kind == "b":
        return dtype.type(operator == Operator.MIN)
    return dtype.type(np.inf if operator == Operator.MIN else -np.inf)

"""@placid.kernel. Nothing here needs Numba until a kernel is first run."""

import pickle
from collections.abc import Callable
from functools import update_wrapper
from importlib.util import find_spec
from types import FunctionType
from typing import TYPE_CHECKING, Any, Protocol
from warnings import warn

import numpy as np
from numpy.typing import NDArray

from placid import _core

if TYPE_CHECKING:
    from placid._snapshot import Snapshot

_CHANGES_BEFORE_WARNING = 8


class View(Protocol):
    """What a kernel gets for an access, for annotations. It takes the whole array's own indices."""

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the whole array."""

    @property
    def lo(self) -> tuple[int, ...]:
        """The first index of the region that this part may use."""

    @property
    def hi(self) -> tuple[int, ...]:
        """The index after its last."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int | tuple[int, ...]) -> Any: ...
    def __setitem__(self, index: int | tuple[int, ...], value: complex) -> None: ...

    def combine(self, *indices_then_value: float) -> None:
        """Applies the operator of accumulate() to a cell, atomically."""

    def fetch_add(self, *indices_then_value: float) -> Any:
        """Adds to a cell of rw() atomically, and returns what was there."""


class Kernel:
    """The body of a loop, for the host, simulated devices and GPUs. Other kernels can call it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        function = getattr(function, "py_func", function)  # if Numba's decorator came first
        if not isinstance(function, FunctionType):
            raise _core.UsageError(f"a kernel is a plain function, not a {type(function).__name__}")
        update_wrapper(self, function)
        self._function = function
        self._task_name = function.__name__
        self._compiled: tuple[Snapshot, dict[bytes, _core._Loop]] | None = None
        self._changes = 0

    def __call__(self, *arguments: Any) -> Any:
        """Runs one iteration as plain Python, which suits a debugger."""
        return self._function(*arguments)

    def __repr__(self) -> str:
        return f"<placid.Kernel {self._function.__qualname__}>"

    def _code_for(self, signature: bytes, runtime: _core.Runtime) -> "_core._Loop":
        snapshot, loops = self._compiled or self._start_afresh()
        if (changed := snapshot.changed_name()) is not None:
            self._note_change(changed)
            snapshot, loops = self._start_afresh()
        if signature not in loops:
            from placid._compiler import compile_call

            loops[signature] = compile_call(snapshot, signature, runtime)
        return loops[signature]

    def _start_afresh(self) -> "tuple[Snapshot, dict[bytes, _core._Loop]]":
        if find_spec("numba") is None:
            raise _core.UsageError("kernels need Numba, which pip install 'placid[numba]' adds")
        from placid._snapshot import Snapshot

        self._compiled = Snapshot(self._function), {}
        return self._compiled

    def _note_change(self, name: str) -> None:
        self._changes += 1
        if self._changes == _CHANGES_BEFORE_WARNING:
            warn(
                f"kernel {self._task_name} is compiled again whenever {name} changes, which is "
                "slow; pass that as an argument",
                RuntimeWarning,
                stacklevel=3,
            )


def kernel(function: Callable[..., Any]) -> Kernel:
    """Marks a function as the body of loops. Numba compiles it at its first call."""
    return Kernel(function)


def as_scalar(value: object) -> NDArray[Any]:
    """A plain argument, with the type that a kernel gives it."""
    if isinstance(value, _core.Array | _core.Region):
        raise _core.UsageError("give an access and not the array itself: x.read() or x.rw()")
    if isinstance(value, np.ndarray) and value.ndim == 0:  # as from get()
        value = value[()]
    if not isinstance(value, int | float | complex | np.number | np.bool_):
        raise _core.UsageError(
            f"a kernel takes accesses and plain numbers, not a {type(value).__name__}"
        )
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise _core.UsageError(f"{value} does not fit in a kernel's 64-bit integers")
    scalar = np.array(value)
    if scalar.dtype.char in "gGm":
        raise _core.UsageError(f"a kernel takes no {scalar.dtype}")
    return scalar


def add_cause(failure: BaseException, pickled: bytes) -> None:
    """The bytes are a constant of the kernel's own code. Numba leaves out values that vary."""
    if not pickled:
        return
    kind, arguments, *_ = pickle.loads(pickled)
    cause = kind.__new__(kind)  # its constructor may need what is left out
    cause.args = tuple(each for each in arguments or () if isinstance(each, str | int | float))
    failure.__cause__ = cause
    failure.args = (f"{failure}: {kind.__name__}({', '.join(map(repr, cause.args))})",)

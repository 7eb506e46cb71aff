"""The runtime, and its end when the program is interrupted or exits."""

import atexit
import os
import sys
import traceback
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import index
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from placid import _core, _dlpack
from placid._swaps import without_swaps

_open: "weakref.WeakSet[Runtime]" = weakref.WeakSet()


class Runtime(_core.Runtime):
    """Runs tasks as if one at a time, in order. `machine` is as PLACID_MACHINE."""

    _process: int | None = None  # in which it is open

    def __init__(self, machine: str | None = None) -> None:
        super().__init__(machine)
        self._process = os.getpid()
        self._recordings: weakref.WeakSet[_core.Recording] = weakref.WeakSet()
        _open.add(self)

    def create(
        self,
        shape: SupportsIndex | Iterable[SupportsIndex] = (),
        dtype: DTypeLike = np.float64,
        order: Literal["C", "F"] = "C",
    ) -> _core.Array:
        """An array that owns no memory until it is used."""
        like = np.empty(1, dtype)
        if like.dtype.kind not in "biufc" or like.dtype.char in "gG" or not like.dtype.isnative:
            raise _core.UsageError(f"the dtype {like.dtype} is unsupported")
        if order not in ("C", "F"):
            raise _core.UsageError(f'the order is "C" or "F", not {order!r}')
        extents = [index(each) for each in shape] if isinstance(shape, Iterable) else [index(shape)]
        return self._create(extents, like, order == "F")

    def adopt(self, array: Any, *, read_only: bool = False) -> _core.Array:
        """Uses the array's memory, after the work on its library's current stream."""
        return _dlpack.adopt(self, array, read_only)

    def fill(self, access: _core.Access, value: complex) -> None:
        """Sets the cells. Without a place it takes no memory until some place needs them."""
        self._fill(access, lambda element: element.__setitem__((), value))

    def get(self, cells: _core.Array | _core.Region) -> NDArray[Any]:
        """A copy on the host, once the tasks that write it have run."""
        return cells.read().numpy().copy()

    def acquire(self, access: _core.Access) -> NDArray[Any]:
        """The cells in place, on the host. Tasks that conflict are refused until it is dropped."""
        return access.numpy()

    def record(self, function: Callable[[], object]) -> _core.Recording:
        """Calls the function once, and keeps the calls that it makes, without running them."""
        made = self._record(without_swaps(function, "record()"))
        self._recordings.add(made)
        return made

    def repeat_while(
        self, flag: _core.Array, function: Callable[[], object], max_rounds: int = sys.maxsize
    ) -> int:
        """Records the function, and runs its calls while the scalar is nonzero. Returns how often.

        The flag is tested first, and on the device where that can be done. Inside a recording the
        loop is recorded, and this returns 0.
        """
        return self._repeat_while(flag, without_swaps(function, "repeat_while()"), max_rounds)

    def close(self) -> None:
        """Finishes its tasks, and makes adopted memory current.

        It raises the first failure that no call has raised, with the others in its message. After
        Ctrl-C, the bodies that have not started are cancelled.
        """
        failures = self._end()
        if failures:
            failures[0].args = ("\n".join(map(str, failures)),)
            raise failures[0]

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._end_after(kind)

    def __del__(self) -> None:
        # At the interpreter's end every runtime is closed, and this module's names may be gone.
        if self._process is not None:
            self._end_after(None)

    def _end(self) -> list[_core.Error]:
        """Returns the failures that no call has raised."""
        if self._process != os.getpid():
            self._process = None
            return []
        try:
            self._finish()
        except KeyboardInterrupt:
            self._cancel()
            raise
        finally:
            self._process = None
            for each in list(self._recordings):
                each._drop()  # whose bodies the interpreter's exit would wait for
            failures = self._close()
        return failures

    def _end_after(self, kind: type[BaseException] | None) -> None:
        """Nobody can catch a failure now, so it is printed. `kind` is the exception on its way."""
        if kind is KeyboardInterrupt:
            self._cancel()
        for failure in self._end():
            was_cancelled = kind is KeyboardInterrupt and failure.__cause__ is None
            if not was_cancelled:
                traceback.print_exception(failure)
            if kind in (None, SystemExit):
                _core._fail_exit_status()


@atexit.register
def _end_all() -> None:
    """Bodies need the interpreter, so every runtime must end before it does."""
    while _open:
        with suppress(KeyboardInterrupt):
            _open.pop()._end_after(getattr(sys, "last_type", None))
    _core._shut_down()


os.register_at_fork(after_in_child=_core._note_fork)

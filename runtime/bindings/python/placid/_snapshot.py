"""A kernel, with all the variables and functions that it refers to, as they are at one moment.

Compiled code has those values built in. So its key on disk must cover them, and the kernel must be
compiled again when one changes. Numba's own cache does neither.
"""

import builtins
import dis
import enum
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from itertools import pairwise
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from placid._core import Access, Array, Region, UsageError
from placid._kernels import Kernel

_LIBRARIES = "numba", "numpy", "scipy"
_PLAIN = bool | int | float | complex | str | bytes | np.generic | np.dtype | enum.Enum | None
_MOST_ELEMENTS = 4096  # of an array that is built into the code
_UNSET = object()


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _codes_in(each)


def _text_of(code: CodeType) -> str:
    """All that it does, but not where it is written."""
    constants = [
        sorted(map(repr, each)) if isinstance(each, frozenset) else repr(each)
        for each in code.co_consts
        if not isinstance(each, CodeType)
    ]
    names = code.co_names, code.co_varnames, code.co_freevars
    return repr((code.co_code, constants, names, code.co_argcount, code.co_flags))


def _is_librarys(module: str | None) -> bool:
    """Users may give their own modules names of Python's, such as wave."""
    name = (module or "").partition(".")[0]
    if name not in sys.stdlib_module_names:
        return name in _LIBRARIES
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is None or file.startswith(sysconfig.get_path("stdlib"))


def _attributes_in(codes: list[CodeType]) -> dict[str, set[str]]:
    """For each name, what comes after it and a dot."""
    found = defaultdict(set)
    for code in codes:
        whole = (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
        for before, after in pairwise(whole):
            if after.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(before.argval, str):
                found[before.argval].add(after.argval)
    return found


def _is_fixed(value: Any) -> bool:
    """Whether its name, and the fields of a named tuple, say all that it does."""
    if isinstance(value, type) and issubclass(value, BaseException | tuple):
        return True
    if isinstance(value, ModuleType | BuiltinFunctionType | np.ufunc):
        return True
    is_named = callable(value) and hasattr(value, "__name__")
    return is_named and not hasattr(value, "class_type") and _is_librarys(value.__module__)


def _function_in(value: Any) -> FunctionType | None:
    """The Python function behind a helper of the user's."""
    plain = value._function if isinstance(value, Kernel) else getattr(value, "py_func", value)
    return plain if isinstance(plain, FunctionType) and not _is_librarys(plain.__module__) else None


def _contents_of(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNSET


class _Scope(dict[str, Any]):
    """The values that a function finds by name, or that it takes from a module."""


class Snapshot:
    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self._hash = sha256()
        self._scopes: dict[FunctionType, _Scope] = {}
        self._local_types: dict[FunctionType, dict[str, Any]] = {}  # as in njit(locals=...)
        self._watched: list[tuple[str, Callable[[], Any], Any]] = []
        self._add_function(function)
        self.digest = self._hash.hexdigest()

    def changed_name(self) -> str | None:
        """Of the first value that is no longer as it was."""
        for name, read, known in self._watched:
            now = read()
            if now is not known and not _is_same(now, known):
                return name
        return None

    def first_use_of(self, name: str) -> str | None:
        """The file and line, as a traceback has them."""
        for code in (each for function in self._scopes for each in _codes_in(function.__code__)):
            uses = (each.offset for each in dis.get_instructions(code) if each.argval == name)
            if (offset := next(uses, None)) is not None:
                line = next(line for start, end, line in code.co_lines() if start <= offset < end)
                return f'File "{code.co_filename}", line {line}'
        return None

    def rebuild(self, jit: Callable[..., Any], suffix: str) -> Any:
        """Returns jit(copy, local types) for the kernel, whose helpers get the same."""
        copies = {each: _blank_copy(each, suffix) for each in self._scopes}
        compiled = {
            each: jit(copy, self._local_types.get(each, {})) for each, copy in copies.items()
        }

        def stand_in(value: Any) -> Any:
            if isinstance(value, _Scope):
                module = ModuleType(f"module_{id(value)}")
                vars(module).update({name: stand_in(each) for name, each in value.items()})
                return module
            return compiled.get(value, value) if isinstance(value, FunctionType) else value

        for function, copy in copies.items():
            cells = dict(zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True))
            for name, value in self._scopes[function].items():
                if name in cells:
                    cells[name].cell_contents = stand_in(value)
                else:
                    copy.__globals__[name] = stand_in(value)
        return compiled[self.function]

    def _note(self, *parts: object) -> None:
        self._hash.update(repr(parts).encode())

    def _add_function(self, function: FunctionType) -> None:
        if function in self._scopes:
            return self._note("again", list(self._scopes).index(function))
        scope = self._scopes[function] = _Scope()
        codes = list(_codes_in(function.__code__))
        self._note(*map(_text_of, codes))
        self._watch(function.__name__, partial(getattr, function, "__code__"))
        if self._frozen("a default", function.__defaults__, {}):
            self._watch(function.__name__, partial(getattr, function, "__defaults__"))
        readers: dict[str, Callable[[], Any]] = {
            each.argval: partial(function.__globals__.get, each.argval, _UNSET)
            for code in codes
            for each in dis.get_instructions(code)
            if each.opname == "LOAD_GLOBAL"
            and (each.argval in function.__globals__ or not hasattr(builtins, each.argval))
        }
        for name, cell in zip(codes[0].co_freevars, function.__closure__ or (), strict=True):
            readers[name] = partial(_contents_of, cell)
        self._add_variables(scope, readers, _attributes_in(codes))

    def _watch(self, name: str, read: Callable[[], Any]) -> None:
        self._watched.append((name, read, read()))

    def _add_variables(
        self, scope: _Scope, readers: dict[str, Callable[[], Any]], attributes: dict[str, set[str]]
    ) -> None:
        for name, read in readers.items():
            self._watch(name, read)
            scope[name] = self._frozen(name, read(), attributes)

    def _frozen(self, name: str, value: Any, attributes: dict[str, set[str]]) -> Any:
        """Adds a value to the hash, and returns what the kernel's copy is to have for it."""
        self._note(name, type(value).__qualname__)
        if (function := _function_in(value)) is not None:
            self._local_types[function] = getattr(value, "locals", {})
            self._note(self._local_types[function])
            self._add_function(function)
            return function
        if isinstance(value, ModuleType) and not _is_librarys(value.__name__):
            scope, used = _Scope(), sorted(attributes.get(name, ()))
            self._add_variables(
                scope,
                {x: partial(getattr, value, x, _UNSET) for x in used},
                {**attributes, name: set()},
            )
            return scope
        if isinstance(value, np.ndarray) and value.size <= _MOST_ELEMENTS:
            self._watch(name, value.tobytes)
            self._note(value.dtype, value.shape, value.tobytes())
            return value.copy()
        if isinstance(value, tuple):
            self._note(len(value), getattr(value, "_fields", None))
            items = [self._frozen(name, each, {}) for each in value]
            return getattr(value, "_make", tuple)(items)
        if isinstance(value, _PLAIN):
            self._note(value.tobytes() if isinstance(value, np.generic) else value)
        elif isinstance(value, enum.EnumMeta):
            self._note(value.__members__)
        elif _is_fixed(value):
            details = (
                getattr(value, x, None) for x in ("__module__", "_fields", "_field_defaults")
            )
            self._note(value.__name__, *details)
        else:
            self._refuse(name, value)
        return value

    def _refuse(self, name: str, value: object) -> NoReturn:
        if value is _UNSET:
            why = "which is not defined"
        elif isinstance(value, Array | Region | Access):
            why = "which is one of Placid's arrays: pass an access to it as an argument"
        elif isinstance(value, np.ndarray):
            why = f"which has over {_MOST_ELEMENTS} elements: adopt it, and pass an access to it"
        else:
            why = f"a {type(value).__name__}, but can use only numbers, tuples, small NumPy "
            why += "arrays and functions"
        place = self.first_use_of(name) or ""
        raise UsageError(f"kernel {self.function.__name__} refers to {name}, {why}.\n{place}")


def _is_same(now: Any, known: Any) -> bool:
    """For two objects that are not one."""
    if type(now) is not type(known):
        return False
    return (
        now == known
        if isinstance(now, bytes)
        else isinstance(now, int | float) and repr(now) == repr(known)
    )


def _blank_copy(function: FunctionType, suffix: str) -> FunctionType:
    """Its code may come from the cache beside another's of the same name, so it gets its own."""
    cells = tuple(CellType() for _ in function.__code__.co_freevars)
    made = FunctionType(
        function.__code__, {"__name__": __name__}, None, function.__defaults__, cells
    )
    made.__qualname__ = f"{function.__name__}_{suffix}"
    return made

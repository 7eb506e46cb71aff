"""Compiles a kernel for one signature, unless the cache on disk has it."""

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

from placid import _code_cache, _combiners, _core, _loop_source, _operators, _ptx, _views
from placid._signature import Argument, Role, Signature
from placid._snapshot import Snapshot

_made: dict[tuple[str, Signature], _core._Loop] = {}
_made_combiners: dict[tuple[Argument, Signature], _core._Combiner] = {}
_functions: list[Any] = []  # whose code the loops point to


class _Refusal(Exception):
    """Its arguments are the reason, and perhaps the line that it is about."""


@cache
def _compiler_digest() -> str:
    own = b"".join(each.read_bytes() for each in sorted(Path(__file__).parent.glob("_*.py")))
    return f"{sha256(own).hexdigest()} {numba.__version__} {sys.version}"


@contextmanager
def _without_vectors() -> Iterator[None]:
    """The host's vector instructions are of no use to a GPU."""
    before, numba.config.LOOP_VECTORIZE = numba.config.LOOP_VECTORIZE, False
    try:
        yield
    finally:
        numba.config.LOOP_VECTORIZE = before


class _Build:
    """The code of one kernel, for one signature and kind of processor."""

    def __init__(self, kernel: Snapshot, signature: Signature, on_gpu: bool) -> None:
        unused = ("for_host", "is_checked") if on_gpu else ("for_gpus", "starts_early", "is_large")
        self._signature = replace(signature, **dict.fromkeys(unused, False))  # type: ignore[arg-type]
        self._kernel, self._on_gpu = kernel, on_gpu
        key = f"{_compiler_digest()} {kernel.digest} {self._signature}"
        self._name = sha256(key.encode()).hexdigest()[:32]

    def host_address(self) -> int:
        path = _code_cache.path_of(f"kernel_{self._name}.py")
        compiled = self._compile(path, _loop_source.HOST_TYPES)
        _functions.append(compiled)
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))

    def ptx(self) -> str:
        path = _code_cache.path_of(f"kernel_{self._name}.ptx")
        if not path.exists():
            with _without_vectors():
                compiled = self._compile(None, _loop_source.GPU_TYPES)
            code, name = compiled.library.get_llvm_str(), compiled.fndesc.llvm_func_name
            try:
                _code_cache.store(path, _ptx.to_ptx(code, name, self._signature))
            except _ptx.NotForGpus as problem:
                raise _Refusal(f"it cannot run on a GPU: {problem}") from None
        return path.read_text()

    def _jit(self, function: Any, **options: Any) -> Any:
        return numba.njit(
            error_model="numpy",
            fastmath={"contract"} if self._on_gpu else False,  # as nvcc does
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
            **options,
        )(function)

    def _compile(self, path: Path | None, types: Any) -> Any:
        """Numba caches a function by its file, whose name here covers all that the code uses."""
        source = _loop_source.LoopSource(self._signature, self._on_gpu)
        if path is not None and not path.exists():
            _code_cache.store(path, source.text)
        body = self._kernel.rebuild(
            lambda each, types: self._jit(each, locals=types, forceinline=True), self._name
        )
        names = {"__name__": __name__, "body": body, **source.names}
        for k, each in enumerate(self._signature.reductions):
            names[f"operator{k}"] = self._jit(_operators.FUNCTIONS[each.operator], forceinline=True)
        exec(compile(source.text, path or "<placid>", "exec"), names)
        names["run"].__qualname__ = f"run_{self._name}"
        run = self._jit(names["run"], cache=path is not None)
        # Only the body's own report is of use, and what it returns is checked before it is kept.
        cached = list(path.parent.glob(f"__pycache__/{path.stem}.*.nb?")) if path else []
        if not cached:
            self._check(body)
        try:
            run.compile(types)
        except (EOFError, UnpicklingError):  # a crash has cut a file short
            for file in cached:
                file.unlink(missing_ok=True)
            run.compile(types)
        return run.overloads[types]

    def _check(self, body: Any) -> None:
        signature = self._signature
        types = (numba.types.int64,) * signature.indices + tuple(
            _loop_source.type_of(each, signature, self._on_gpu)
            for each in signature.arguments
            if each.role != Role.REDUCED
        )
        names = inspect.signature(self._kernel.function).parameters
        defaults = [
            numba.types.Omitted(each.default) for each in list(names.values())[len(types) :]
        ]
        try:
            body.compile((*types, *defaults))
        except Exception as problem:  # not all of Numba's have a class of their own
            raise _refusal_for(problem, self._kernel) from problem
        _check_result(body.overloads[(*types, *defaults)].signature.return_type, signature)


def _refusal_for(problem: Exception, kernel: Snapshot) -> _Refusal:
    """Numba's report has the reason first, and then the line, once for each function on the way."""
    text = re.sub(r"\x1b\[[0-9;]*m|#[0-9]{6}", "", str(problem))
    own = re.search(f"{_views.MARK}(.*)", text)
    said = [
        line.strip()
        for line in text.splitlines()
        if not line.startswith(("Failed in ", "During: "))
    ]
    reason = own[1] if own else " ".join(said[: said.index("")] if "" in said else said)
    if not own and (call := re.search(r">>> (.*)", text)):
        reason += f" {call[1]}"
    line = re.search(r'^File ".*", line \d+:\n(?:.+\n?)*', text, re.MULTILINE)
    if origin := re.search(r" Raised from (.*) \((\d+)\)", reason):
        return _Refusal(reason[: origin.start()], f'File "{origin[1]}", line {origin[2]}')
    name = re.search(r"(?:name|no attribute) '(\w+)'", reason)
    place = line[0].rstrip() if line else kernel.first_use_of(name[1]) if name else None
    return _Refusal(reason, place) if place else _Refusal(reason)


def _check_result(result: Any, signature: Signature) -> None:
    wanted = signature.reductions
    if isinstance(result, numba.types.Optional):
        raise _Refusal("it returns a value on some paths, and none on others")
    is_tuple = isinstance(result, numba.types.BaseTuple) and len(wanted) != 1
    given = [] if result == numba.types.none else list(result) if is_tuple else [result]
    if len(given) != len(wanted):
        raise _Refusal(f"it returns {len(given)} values, for {len(wanted)} accesses that reduce()")
    for value, scalar in zip(given, wanted, strict=True):
        is_number = isinstance(value, numba.types.Number | numba.types.Boolean)
        kind = numba.np.numpy_support.as_dtype(value).kind.replace("u", "i") if is_number else "?"
        if "bifc?".index(kind) > "bifc".index(scalar.dtype.kind.replace("u", "i")):
            raise _Refusal(f"it returns {value}, which a reduction of {scalar.dtype} cannot hold")


def _check_arguments(function: FunctionType, signature: Signature) -> None:
    passed = sum(each.role != Role.REDUCED for each in signature.arguments)
    parameters = inspect.signature(function)
    if any(each.kind > each.POSITIONAL_OR_KEYWORD for each in parameters.parameters.values()):
        raise _Refusal("it may have only positional parameters")
    if next(iter(parameters.parameters), None) == "self":
        raise _Refusal("it is a method. Make it a function, and pass what it needs of self")
    try:
        parameters.bind(*range(signature.indices + passed))
    except TypeError:
        raise _Refusal(
            f"it takes ({', '.join(parameters.parameters)}), but the call gives "
            f"{signature.indices} indices, one for each dimension of its box, and then {passed} "
            "arguments. A reduce() or a token gives none"
        ) from None
    if any(each.dtype.char == "e" for each in signature.arguments):
        raise _Refusal("Numba has no float16")
    if signature.body_words + signature.view_words > _core._MOST_WORDS:
        raise _Refusal("it has more arguments than fit in the 4 KiB that a GPU's kernel takes")


def _combiner_for(
    argument: Argument, signature: Signature, runtime: _core.Runtime
) -> _core._Combiner:
    function, own = _combiners.loop_for(argument, signature)
    if (argument, own) not in _made_combiners:
        loop = _loop_for(Snapshot(function), own, runtime)
        identity = _operators.identity(argument.operator, argument.dtype)
        _made_combiners[argument, own] = _core._make_combiner(loop, identity)
    return _made_combiners[argument, own]


def _loop_for(
    kernel: Snapshot, signature: Signature, runtime: _core.Runtime, combined: Any = ()
) -> _core._Loop:
    if (kernel.digest, signature) not in _made:
        host = _Build(kernel, signature, False).host_address() if signature.for_host else 0
        ptx = _Build(kernel, signature, True).ptx() if signature.for_gpus else None
        _made[kernel.digest, signature] = _core._make_loop(
            host=host,
            device=runtime._load_kernel(ptx) if ptx else 0,
            starts_early=signature.starts_early and not signature.is_unrolled,
            rank=signature.rank,
            is_reversed=signature.is_reversed,
            is_unrolled=signature.is_unrolled,
            is_checked=signature.is_checked,
            reduces=bool(signature.reductions),
            own_words=signature.own_words,
            mapped_dimensions=signature.mapped_dimensions,
            view_words=signature.view_words,
            combiners=[_combiner_for(each, signature, runtime) for each in combined],
        )
    return _made[kernel.digest, signature]


def compile_call(kernel: Snapshot, packed: bytes, runtime: _core.Runtime) -> _core._Loop:
    signature = Signature.read(packed)
    combined = [each for each in signature.arguments if each.role >= Role.ACCUMULATED]
    try:
        _check_arguments(kernel.function, signature)
        with global_compiler_lock:
            return _loop_for(kernel, signature, runtime, combined)
    except _Refusal as refusal:
        reason, *line = refusal.args
        code = kernel.function.__code__
        place = line[0] if line else f'File "{code.co_filename}", line {code.co_firstlineno}'
        message = f"kernel {code.co_name} cannot be compiled: {reason.rstrip('.')}.\n{place}"
        raise _core.UsageError(message) from None

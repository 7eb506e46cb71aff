"""Agrees on streams with the producers and consumers of DLPack arrays."""

import sys
from typing import Any

from placid import _core

_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_LEGACY_STREAM, _NO_STREAM = 1, -1


def adopt(runtime: _core.Runtime, array: Any, read_only: bool) -> _core.Array:
    if not hasattr(array, "__dlpack__"):
        raise _core.UsageError(f"cannot adopt a {type(array).__name__}: it has no __dlpack__")
    kind, gpu = array.__dlpack_device__()
    if kind not in (_CPU, _CUDA, _PINNED, _MANAGED):
        raise _core.UsageError(f"cannot adopt an array on DLPack device type {int(kind)}")

    def adopt_after(stream: int | None) -> _core.Array:
        adopted = runtime._adopt(_capsule_of(array, stream), read_only)
        if stream is not None:
            adopted._after(array, stream)
        return adopted

    # PyTorch and CuPy order their work on the current GPU, so that must be the array's.
    is_on_gpu = kind in (_CUDA, _MANAGED)
    return runtime._on_arrival_stream(gpu, adopt_after) if is_on_gpu else adopt_after(None)


def order_after(runtime: _core.Runtime, array: Any) -> int:
    """Makes a GPU's arrival stream wait for the array's library. Returns that GPU."""
    gpu = int(array.__dlpack_device__()[1])
    runtime._on_arrival_stream(gpu, lambda stream: _capsule_of(array, stream))
    return gpu


def _capsule_of(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except BufferError as problem:
        dtype = getattr(array, "dtype", "unknown")
        raise _core.UsageError(f"cannot adopt this array of dtype {dtype}: {problem}") from problem


def export(
    access: _core.Access,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    kind, gpu = access.__dlpack_device__()
    if (dl_device[0] if dl_device else kind) == _CPU:
        cells = access.numpy()
    elif stream == _NO_STREAM:
        raise BufferError("Placid needs the consumer's stream, to order later tasks after it")
    else:
        # The guard's release uses the stream, and CuPy destroys one that has no reference.
        cupy = sys.modules.get("cupy")
        consumer = cupy.cuda.get_current_stream(gpu) if cupy and kind == _CUDA else None
        cells = access._on_stream(stream or _LEGACY_STREAM, consumer)
    return cells.__dlpack__(max_version=max_version, dl_device=dl_device, copy=copy)

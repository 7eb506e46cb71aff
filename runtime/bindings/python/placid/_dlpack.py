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
    stream = runtime._arrival_stream(gpu) if kind in (_CUDA, _MANAGED) else None
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except BufferError as problem:
        dtype = getattr(array, "dtype", "unknown")
        raise _core.UsageError(f"cannot adopt this array of dtype {dtype}: {problem}") from problem
    adopted = runtime._adopt(capsule, read_only)
    if stream is not None:
        adopted._after(stream)
    return adopted


def export(
    access: _core.Access,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    if (dl_device or access.__dlpack_device__())[0] == _CPU:
        cells = access.numpy()
    elif stream == _NO_STREAM:
        raise BufferError("Placid needs the consumer's stream, to order later tasks after it")
    else:
        # The guard's release uses the stream, and CuPy destroys one that has no reference.
        cupy = sys.modules.get("cupy")
        consumer = cupy.cuda.get_current_stream() if cupy else None
        cells = access._on_stream(stream or _LEGACY_STREAM, consumer)
    return cells.__dlpack__(max_version=max_version, dl_device=dl_device, copy=copy)

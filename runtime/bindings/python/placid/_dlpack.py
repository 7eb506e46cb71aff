"""Agrees on streams with the producers and consumers of GPU arrays."""

import sys
from math import prod
from typing import Any

import numpy as np

from placid import _core

_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_LEGACY_STREAM, _NO_STREAM = 1, -1


def adopt(runtime: _core.Runtime, array: Any, read_only: bool) -> _core.Array:
    if not hasattr(array, "__dlpack__"):
        if hasattr(array, "__cuda_array_interface__"):
            return _adopt_interface(runtime, array, read_only)
        lacks = "it has no __dlpack__ or __cuda_array_interface__"
        raise _core.UsageError(f"cannot adopt a {type(array).__name__}: {lacks}")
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


def _adopt_interface(runtime: _core.Runtime, array: Any, read_only: bool) -> _core.Array:
    interface = array.__cuda_array_interface__
    like, shape = np.empty(1, interface["typestr"]), interface["shape"]
    dense = [like.itemsize * prod(shape[d + 1 :]) for d in range(len(shape))]
    strides = interface.get("strides") or dense
    if (
        like.dtype.kind not in "biufc"
        or not like.dtype.isnative
        or interface.get("mask") is not None
    ):
        raise _core.UsageError(f"cannot adopt an array of dtype {like.dtype}, or with a mask")
    if any(each % like.itemsize for each in strides):
        raise _core.UsageError("cannot adopt an array whose strides are not whole elements")
    address, is_constant = interface["data"]
    in_elements = [each // like.itemsize for each in strides]
    adopted = runtime._adopt_address(
        array, address, shape, in_elements, like, read_only or is_constant
    )
    adopted._after(array, _stream_of(array))
    return adopted


def _stream_of(array: Any) -> int:
    """Many producers name none, though they have work on the default one."""
    return int(array.__cuda_array_interface__.get("stream") or _LEGACY_STREAM)


def wait_for_library(runtime: _core.Runtime, array: Any) -> None:
    """Waits for the work that an adopted array's own library has enqueued."""
    if not hasattr(array, "__dlpack__"):
        return runtime._wait_for_stream(_stream_of(array))

    def wait_on(stream: int) -> None:
        _capsule_of(array, stream)
        runtime._wait_for_stream(stream)

    runtime._on_arrival_stream(int(array.__dlpack_device__()[1]), wait_on)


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

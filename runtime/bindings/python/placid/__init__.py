"""Tasks on NumPy, CuPy and PyTorch arrays, ordered by what they read and write."""

from placid._bodies import on_stream, with_cupy, with_torch
from placid._core import (
    Access,
    Array,
    Body,
    DeviceError,
    Error,
    OutOfMemory,
    Region,
    TaskError,
    UsageError,
)
from placid._runtime import Runtime

__all__ = [
    "Access",
    "Array",
    "Body",
    "DeviceError",
    "Error",
    "OutOfMemory",
    "Region",
    "Runtime",
    "TaskError",
    "UsageError",
    "on_stream",
    "with_cupy",
    "with_torch",
]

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
    __version__,
)
from placid._runtime import Runtime

tasks_only = True
"""For Runtime.wait, which then hands no adopted memory back."""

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
    "__version__",
    "on_stream",
    "tasks_only",
    "with_cupy",
    "with_torch",
]

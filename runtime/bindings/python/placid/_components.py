"""The compiled modules that exist only if their library was there when the package was built."""

from importlib import import_module
from typing import Any

from placid._core import UsageError

_PACKAGES = {"mpi": "MPI (libopenmpi-dev)", "hdf5": "HDF5 (libhdf5-dev)"}


def component(name: str) -> Any:
    try:
        return import_module(f"placid._{name}")
    except ImportError as problem:
        raise UsageError(
            f"placid.{name} needs a package that was built with this machine's {_PACKAGES[name]}: "
            f"{problem}"
        ) from problem

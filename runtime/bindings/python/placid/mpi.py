"""One program over MPI ranks. It needs mpi4py, and a package that was built with MPI."""

from typing import TYPE_CHECKING

from placid import _core, _runtime
from placid._components import component

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = ["Runtime", "on_rank"]


class Runtime(_runtime.Runtime):
    """Every rank makes the same calls in the same order, and all_devices() has every rank's.

    wait(), get(), detach() and close() are collective. Without `comm` it takes all the ranks.
    """

    def __init__(self, comm: "MPI.Intracomm | None" = None, machine: str | None = None) -> None:
        try:
            from mpi4py import MPI
        except ModuleNotFoundError as problem:
            message = "ranks need mpi4py, which pip install 'placid[mpi]' adds"
            raise _core.UsageError(message) from problem
        comm = MPI.COMM_WORLD if comm is None else comm
        if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
            raise _core.UsageError(f"{comm!r} is no communicator of mpi4py's")
        given, self._ranks = component("mpi").start(comm.py2f(), machine)
        self._rank, self._size = comm.Get_rank(), comm.Get_size()
        super().__init__(given)

    @property
    def rank(self) -> int:
        """This process's number in the communicator."""
        return self._rank

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self._size

    def bytes_sent(self) -> int:
        """The bytes of cells that this rank's calls so far send to others."""
        return int(self._ranks.bytes_sent())


def on_rank(rank: int, place: int | str = "host") -> _core.Place:
    """The host or a device of one rank."""
    made: _core.Place = component("mpi").on_rank(rank, _core.Grid([place]))
    return made

"""Puts the library's errors into Python's terms."""

import pickle

_PYTHON_FOR = {
    "its body takes no stream; give it one, or use either{...}": (
        "a NumPy body runs on the host; use with_cupy(), with_torch() or a kernel"
    ),
    "its body takes a stream; use either{...}": "its body is for GPUs; add or_on_host()",
    "either{...}": "or_on_host()",
    "a loop runs on a GPU only if nvcc compiled it": (
        "this package was built without nvcc, so it scans and sorts only on the host"
    ),
    "an mpi::runtime": "a placid.mpi.Runtime",
    "hdf5::": "placid.hdf5.",
    "device_auto()": 'place="auto"',
    "blocked{}": "blocked()",
    "cyclic{}": "cyclic()",
}


def translate(message: str) -> str:
    for cpp, python in _PYTHON_FOR.items():
        message = message.replace(cpp, python)
    return message


def add_cause(failure: BaseException, pickled: bytes) -> None:
    """The bytes are a constant of the kernel's own code. Numba leaves out values that vary."""
    if not pickled:
        return
    kind, arguments, *_ = pickle.loads(pickled)
    text = [each for each in arguments or () if isinstance(each, str)]
    failure.__cause__ = kind(*text)
    failure.args = (f"{failure}: {failure.__cause__!r}",)

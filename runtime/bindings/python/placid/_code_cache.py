"""The folder in which compiled kernels are kept between runs."""

import os
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory


@cache
def _for_this_run() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="placid-")


def path_of(name: str) -> Path:
    """In the user's cache, or if that cannot be written, in one that ends with the process."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "placid")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(_for_this_run().name, name)
    return folder / name if os.access(folder, os.W_OK) else Path(_for_this_run().name, name)


def store(path: Path, text: str) -> None:
    """Other processes, such as ranks, see all of it or none."""
    with NamedTemporaryFile("w", dir=path.parent, suffix=".partial", delete=False) as partial:
        partial.write(text)
        partial.flush()
        os.fsync(partial.fileno())
    os.replace(partial.name, path)

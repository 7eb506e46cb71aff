"""What the examples' command lines share."""

import argparse
import math

import placid


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def amount(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--mpi", action="store_true", help="run over all the ranks of mpirun")
    return parser


def start(options: argparse.Namespace) -> placid.Runtime:
    rt = placid.mpi.Runtime() if options.mpi else placid.Runtime()
    say(rt, f"machine: {rt.describe()}")
    return rt


def say(rt: placid.Runtime, text: str) -> None:
    """Only the first rank prints."""
    if not isinstance(rt, placid.mpi.Runtime) or rt.rank == 0:
        print(text, flush=True)


def conclude(rt: placid.Runtime, text: str, passed: bool) -> int:
    """Returns the exit status."""
    say(rt, f"{text} ({'passed' if passed else 'FAILED'})")
    return 0 if passed else 1

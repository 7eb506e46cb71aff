"""Heat in a plain Python loop on one GPU, beside Numba's own launches and Placid's C++.

It takes the path of placid_bench, and needs the package numba-cuda.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from statistics import median
from timeit import repeat
from typing import Any

import numpy as np
from numba import cuda

import placid
from placid import View, faces, piece

BATCHES = 9


@placid.kernel
def relax(i: int, j: int, u: View, v: View, weight: float) -> None:
    v[i, j] = weight * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def relax_by_thread(u: Any, v: Any, weight: float) -> None:
    j, i = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        v[i, j] = weight * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def hot_edge(side: int) -> Any:
    cells = np.ones((side, side))
    cells[0] = 100
    return cells


def microseconds_each(steps: int, batch: Callable[[], None]) -> float:
    return median(repeat(batch, number=1, repeat=BATCHES + 1)[1:]) / steps * 1e6


def with_placid(side: int, steps: int) -> tuple[float, float]:
    """The time of a step, and a cell near the hot edge."""
    with placid.Runtime("cuda:devices=1") as rt:
        u, v = rt.adopt(hot_edge(side)), rt.adopt(hot_edge(side))
        inside = u.bounds().shrunk(1)

        def batch() -> None:
            nonlocal u, v
            for _ in range(steps):
                rt.parallel_for(
                    relax,
                    u.read(faces(1)),
                    v.write(piece),
                    0.25,
                    box=inside,
                    place=rt.all_devices(),
                )
                u, v = v, u
            rt.wait(placid.tasks_only)

        return microseconds_each(steps, batch), float(rt.get(u[9, 9]))


def with_numba(side: int, steps: int) -> tuple[float, float]:
    launch = cuda.jit(relax_by_thread)[(side // 64, side // 4), (64, 4)]
    u, v = cuda.to_device(hot_edge(side)), cuda.to_device(hot_edge(side))

    def batch() -> None:
        nonlocal u, v
        for _ in range(steps):
            launch(u, v, 0.25)
            u, v = v, u
        cuda.synchronize()

    return microseconds_each(steps, batch), float(u[9, 9])


def with_cpp(program: str) -> float:
    options = "--benchmark_filter=^plate/", "--benchmark_out=/dev/stderr"
    done = subprocess.run([program, *options], capture_output=True, text=True, check=True)
    return float(json.loads(done.stderr[done.stderr.index("{") :])["benchmarks"][0]["real_time"])


def main(program: str) -> None:
    # numba-cuda 0.30 still asks for this, which NumPy 2.5 has dropped.
    vars(np).setdefault("row_stack", np.vstack)
    small, large = with_placid(256, 4000), with_placid(8192, 200)
    launched = with_numba(256, 4000)
    if not np.allclose([small[1], large[1]], [launched[1], with_numba(8192, 200)[1]]):
        raise SystemExit("wrong result: the heat")
    for name, ours, theirs, target in [
        ("256 x 256, beside Numba", small[0], launched[0], 4),
        ("8192 x 8192, beside C++", large[0], with_cpp(program), 1 / 1.1),
    ]:
        verdict = "met" if theirs / ours >= target else "MISSED"
        times = f"{ours:.2f} us against {theirs:.2f} us"
        print(f"{name}: {times}; speed-up {theirs / ours:.3f}, target {target:.3f} {verdict}")


if __name__ == "__main__":
    main(sys.argv[1])

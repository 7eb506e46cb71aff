"""What a host task on three arrays costs through Python, beside calling its body directly."""

from collections.abc import Callable
from statistics import median
from timeit import repeat

import numpy as np

import placid

TASKS = 50_000
BATCHES = 9
TARGET = 5.0


def microseconds_each(batch: Callable[[], None]) -> float:
    return median(repeat(batch, number=1, repeat=BATCHES + 1)[1:]) / TASKS * 1e6


def main() -> None:
    calls = 0

    def body(_a: object, _b: object, _c: object) -> None:
        nonlocal calls
        calls += 1

    with placid.Runtime("host") as rt:
        a, b, c = (rt.adopt(np.ones(8)) for _ in range(3))

        def submitted() -> None:
            for _ in range(TASKS):
                rt.task(body, a.read(), b.read(), c.rw())
            rt.wait()

        def direct() -> None:
            for _ in range(TASKS):
                body(a, b, c)

        ours, plain = microseconds_each(submitted), microseconds_each(direct)
    if calls != 2 * (BATCHES + 1) * TASKS:
        raise SystemExit("wrong result: the bodies that ran")
    verdict = "met" if ours < TARGET else "MISSED"
    print(f"python_task {ours:.2f} us; a plain call {plain:.2f} us; target {TARGET} us {verdict}")


if __name__ == "__main__":
    main()

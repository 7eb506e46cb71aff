"""Solves a 2-D Poisson problem by conjugate gradients, with the sparse rows over all devices."""

import math
import sys
from functools import partial
from typing import Any

import numpy as np

import placid
from common import amount, conclude, count, parser_for, say, start
from placid import View, halo, piece, segments, via


@placid.kernel
def multiply(i: int, starts: View, columns: View, values: View, x: View, y: View) -> Any:
    """y = A x, and the product of x and y."""
    total = 0.0
    for k in range(starts[i], starts[i + 1]):
        total += values[k] * x[columns[k]]
    y[i] = total
    return x[i] * total


@placid.kernel
def begin_at_zero(i: int, b: View, x: View, r: View, p: View) -> Any:
    x[i] = 0
    r[i] = p[i] = b[i]
    return b[i] ** 2


@placid.kernel
def advance(i: int, rr: View, pq: View, p: View, q: View, x: View, r: View) -> Any:
    alpha = rr[()] / pq[()]
    x[i] += alpha * p[i]
    r[i] -= alpha * q[i]
    return r[i] ** 2


@placid.kernel
def turn(i: int, rr: View, next_rr: View, r: View, p: View) -> None:
    p[i] = r[i] + next_rr[()] / rr[()] * p[i]


@placid.kernel
def end_iteration(next_rr: View, rr: View, goes_on: View, small_rr: float) -> None:
    rr[()] = next_rr[()]
    goes_on[()] = rr[()] > small_rr


@placid.kernel
def squared_distance(i: int, a: View, b: View) -> Any:
    return (a[i] - b[i]) ** 2


def poisson(side: int) -> tuple[Any, Any, Any]:
    """The starts, columns and values of the matrix's compressed rows."""
    row = np.arange(side * side)
    columns = row[:, None] + [-side, -1, 0, 1, side]
    across = row % side
    is_there = np.stack(
        [row >= side, across > 0, row >= 0, across < side - 1, row < row.size - side], 1
    )
    values = np.broadcast_to([-1.0, -1.0, 4.0, -1.0, -1.0], columns.shape)
    return np.append(0, is_there.sum(1).cumsum()), columns[is_there].astype("i4"), values[is_there]


def solve(rt: placid.Runtime, side: int, tolerance: float, most_iterations: int) -> int:
    starts, columns, values = (rt.adopt(each, read_only=True) for each in poisson(side))
    solution = rt.adopt(1 + np.arange(side * side) % 5 / 4, read_only=True)
    b, x, r, p, q = (rt.create(side * side).named(name) for name in "bxrpq")
    rr, next_rr, pq = (rt.create(()).named(name) for name in ("r.r", "next r.r", "p.q"))
    goes_on = rt.create((), bool).named("goes on")
    for_rows = partial(rt.parallel_for, box=x.bounds(), place=rt.all_devices())

    def apply_a(source: placid.Array, target: placid.Array) -> None:
        """A place holds only its own rows, and is sent only the columns that they name."""
        matrix = starts.read(halo(1)), columns.read(segments(starts)), values.read(segments(starts))
        named = source.read(via(columns, starts))
        for_rows(multiply, *matrix, named, target.write(piece), pq.reduce("sum"))

    apply_a(solution, b)
    for_rows(
        begin_at_zero,
        b.read(piece),
        x.write(piece),
        r.write(piece),
        p.write(piece),
        rr.reduce("sum"),
    )
    bb = float(rt.get(rr))

    def iterate() -> None:
        apply_a(p, q)
        vectors = p.read(piece), q.read(piece), x.rw(piece), r.rw(piece)
        for_rows(advance, rr.read(), pq.read(), *vectors, next_rr.reduce("sum"))
        for_rows(turn, rr.read(), next_rr.read(), r.read(piece), p.rw(piece))
        rt.single(end_iteration, next_rr.read(), rr.write(), goes_on.write(), tolerance**2 * bb)

    rt.fill(goes_on.write(), True)
    say(rt, f"iterations: {rt.repeat_while(goes_on, iterate, max_rounds=most_iterations)}")

    apply_a(x, q)
    for_rows(squared_distance, b.read(piece), q.read(piece), rr.reduce("sum"))
    residual = math.sqrt(rt.get(rr) / bb)
    return conclude(rt, f"residual:   {residual:g}", residual <= 10 * tolerance)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--n", type=count, default=256, help="points along a side (256)")
    parser.add_argument("--tolerance", type=amount, default=1e-8, help="of the residual (1e-8)")
    parser.add_argument(
        "--iterations", type=count, default=100_000, help="the most to run (100000)"
    )
    options = parser.parse_args()
    with start(options) as runtime:
        status = solve(runtime, options.n, options.tolerance, options.iterations)
    sys.exit(status)

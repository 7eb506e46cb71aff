"""Heat in an insulated square, by finite volumes on an unstructured mesh over all devices."""

import math
import sys
from functools import partial
from typing import Any

import numpy as np

import placid
from common import amount, conclude, count, parser_for, say, start
from placid import View, piece, via

X, Y, AREA = range(3)  # the columns of the nodes


@placid.kernel
def exact(nodes: View, i: int, amplitude: float) -> float:
    """Its wave keeps its shape, and fades."""
    return 1 + amplitude * math.cos(math.pi * nodes[i, X]) * math.cos(2 * math.pi * nodes[i, Y])


@placid.kernel
def begin(i: int, nodes: View, u: View, gain: View) -> None:
    u[i] = exact(nodes, i, 1.0)
    gain[i] = 0


@placid.kernel
def exchange(e: int, ends: View, weights: View, u: View, gain: View) -> None:
    """What one volume loses, the other gains."""
    flux = weights[e] * (u[ends[e, 1]] - u[ends[e, 0]])
    gain.combine(ends[e, 0], flux)
    gain.combine(ends[e, 1], -flux)


@placid.kernel
def advance(i: int, nodes: View, u: View, gain: View, step: float) -> None:
    u[i] += step * gain[i] / nodes[i, AREA]
    gain[i] = 0


@placid.kernel
def measure(i: int, nodes: View, u: View, amplitude: float) -> Any:
    return nodes[i, AREA] * u[i], abs(u[i] - exact(nodes, i, amplitude))


def triangles(side: int) -> tuple[Any, Any, Any]:
    """The nodes, the edges' ends and their weights, for a lattice whose nodes are moved at random.

    Both are numbered row by row, so equal blocks of them are strips of the square.
    """
    row, column = np.divmod(np.arange((side + 1) ** 2), side + 1)
    lattice = np.stack([column, side - row], 1)
    shifts = np.random.RandomState(1).randint(2**32, size=lattice.shape, dtype="u4") / 2**33 - 0.25
    points = (lattice + np.where(lattice % side == 0, 0, shifts)) / side

    # Each cell of the lattice is cut along its shorter diagonal.
    cells = np.flatnonzero((row < side) & (column < side))[:, None] + [0, 1, side + 2, side + 1]
    diagonals = np.linalg.norm(points[cells[:, :2]] - points[cells[:, 2:]], axis=2)
    cells = np.where(diagonals[:, :1] > diagonals[:, 1:], np.roll(cells, -1, 1), cells)
    corners = np.concatenate([cells[:, [0, 1, 2]], cells[:, [0, 2, 3]]])

    # Each corner gets a third of the area. The edge across from it gets half its cotangent.
    a, b, c = np.concatenate([np.roll(corners, turn, 1) for turn in range(3)]).T
    ab, ac = points[b] - points[a], points[c] - points[a]
    cross = abs(ab[:, X] * ac[:, Y] - ab[:, Y] * ac[:, X])
    ends, edge = np.unique(np.sort([b, c], 0).T, axis=0, return_inverse=True)
    weights = np.bincount(edge, (ab * ac).sum(1) / cross / 2)
    return np.column_stack([points, np.bincount(a, cross / 6)]), ends.astype("i4"), weights


def run(rt: placid.Runtime, side: int, time: float) -> int:
    mesh = triangles(side)
    rates = np.bincount(mesh[1].ravel(), abs(mesh[2]).repeat(2)) / mesh[0][:, AREA]
    steps = math.ceil(time * rates.max() / 0.9)
    nodes, ends, weights = (rt.adopt(each, read_only=True) for each in mesh)
    say(rt, f"mesh:    {len(nodes)} nodes, {len(weights)} edges, {steps} steps")

    u, gain = (rt.create(len(nodes)).named(name) for name in ("u", "gain"))
    heat, worst = (rt.create(()).named(name) for name in ("heat", "worst"))
    for_nodes = partial(rt.parallel_for, box=u.bounds(), place=rt.all_devices())
    for_edges = partial(rt.parallel_for, box=weights.bounds(), place=rt.all_devices())

    def compare(amplitude: float) -> float:
        results = heat.reduce("sum"), worst.reduce("max")
        for_nodes(measure, nodes.read(piece), u.read(piece), amplitude, *results)
        return float(rt.get(heat))

    for_nodes(begin, nodes.read(piece), u.write(piece), gain.write(piece))
    first_heat = compare(1.0)
    for _ in range(steps):
        sums = gain.accumulate("sum", via(ends))
        for_edges(exchange, ends.read(piece), weights.read(piece), u.read(via(ends)), sums)
        for_nodes(advance, nodes.read(piece), u.rw(piece), gain.rw(piece), time / steps)
    lost = abs(compare(math.exp(-5 * math.pi**2 * time)) - first_heat)
    say(rt, f"heat:    changed by {lost:g}")

    error, limit = float(rt.get(worst)), 12 / side**2  # the scheme is of second order
    passed = error <= limit and lost <= 1e-12
    return conclude(rt, f"error:   {error:g}, and the limit is {limit:g}", passed)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--n", type=count, default=256, help="cells along a side (256)")
    parser.add_argument("--time", type=amount, default=0.005, help="for the heat to spread (0.005)")
    options = parser.parse_args()
    with start(options) as runtime:
        status = run(runtime, options.n, options.time)
    sys.exit(status)

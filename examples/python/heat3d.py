"""Heat in a cube with cold walls: a 7-point stencil over all devices."""

import math
import sys

import placid
from common import conclude, count, parser_for, say, start
from placid import View, faces, piece

DIFFUSION = 0.125  # stable up to 1/6


@placid.kernel
def mode(i: int, j: int, k: int, wavenumber: float) -> float:
    """The slowest one. It keeps its shape, and each step scales it by a known factor."""
    return math.sin(wavenumber * i) * math.sin(wavenumber * j) * math.sin(wavenumber * k)


@placid.kernel
def begin(i: int, j: int, k: int, u: View, v: View, wavenumber: float) -> None:
    u[i, j, k] = v[i, j, k] = mode(i, j, k, wavenumber)


@placid.kernel
def diffuse(i: int, j: int, k: int, u: View, v: View) -> None:
    around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
    around = around + u[i, j, k - 1] + u[i, j, k + 1]
    v[i, j, k] = u[i, j, k] + DIFFUSION * (around - 6 * u[i, j, k])


@placid.kernel
def compare(i: int, j: int, k: int, u: View, wavenumber: float, amplitude: float) -> float:
    return float(abs(u[i, j, k] - amplitude * mode(i, j, k, wavenumber)))


def run(rt: placid.Runtime, n: int, steps: int) -> int:
    grid = rt.all_devices()
    u = rt.create((n + 2, n + 2, n + 2)).named("u")
    v = rt.create(u.shape).named("v")
    interior = u.bounds().shrunk(1)
    wavenumber = math.pi / (n + 1)
    rt.parallel_for(
        begin,
        u.write(piece),
        v.write(piece),
        wavenumber,
        box=u.bounds(),
        place=grid,
        partitioner=placid.blocked().over(interior),  # the walls go with the cells beside them
    )
    for _ in range(steps):
        rt.parallel_for(diffuse, u.read(faces(1)), v.write(piece), box=interior, place=grid)
        u, v = v, u
    say(rt, f"moved:   {rt.stats().bytes_copied()} bytes")

    amplitude = (1 - 6 * DIFFUSION * (1 - math.cos(wavenumber))) ** steps
    worst = rt.create(()).named("worst")
    rt.parallel_for(
        compare, u.read(piece), wavenumber, amplitude, worst.reduce("max"), box=interior, place=grid
    )
    error = float(rt.get(worst))
    passed = error <= 1e-14 * (steps + 1) * amplitude + 1e-15
    return conclude(rt, f"error:   {error:g} at an amplitude of {amplitude:g}", passed)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--n", type=count, default=128, help="cells along a side (128)")
    parser.add_argument("--steps", type=count, default=100, help="time steps (100)")
    options = parser.parse_args()
    with start(options) as runtime:
        status = run(runtime, options.n, options.steps)
    sys.exit(status)

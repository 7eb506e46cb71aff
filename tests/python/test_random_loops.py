"""Random programs of kernels, tasks and recordings, beside the same in NumPy."""

import os

import numpy as np
import pytest

import placid
from placid import faces, halo, piece

FIRST_SEED, SEEDS = map(int, os.environ.get("PLACID_TEST_SEEDS", "1:12").split(":"))


@placid.kernel
def blend(i, j, a, b, amount):
    b[i, j] = (a[i - 1, j] + 3 * a[i, j + 1] + amount) % 1009


@placid.kernel
def number(i, j, a):
    a[i, j] = (a[i, j] + 7 * i + j) % 1009
    return a[i, j]


@placid.kernel
def push(i, j, a, b):
    b.combine(i + 1, j - 1, a[i, j] % 5)


def add_to(cells, amount):
    cells += amount


class Program:
    def __init__(self, rt, seed):
        self.rt, self.random = rt, np.random.default_rng(seed)
        self.shape = tuple(self.random.integers(4, 40, 2).tolist())
        order = "CF"[seed % 2]
        self.plain = [self.random.integers(99, size=self.shape) for _ in range(3)]
        self.arrays = [rt.adopt(each.copy(order)) for each in self.plain]
        self.total, self.plain_total = rt.adopt(np.zeros((), int)), 0

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def grid(self):
        devices = [*self.rt.all_devices(), "host"]
        shape = self.pick((1,), (3,), (2, 2), (1, 3))
        return placid.Grid(self.pick(*devices) for _ in range(np.prod(shape))).reshape(shape)

    def step(self):
        """A function that makes the call, and one that does the same to the plain arrays."""
        rt, amount, grid = self.rt, int(self.random.integers(99)), self.grid()
        first, second = self.random.permutation(3)[:2]
        a, b, plain_a, plain_b = (x[k] for x in (self.arrays, self.plain) for k in (first, second))
        box = [tuple(sorted(self.random.integers(n + 1, size=2).tolist())) for n in self.shape]
        cells = tuple(slice(*each) for each in box)
        i, j = np.mgrid[cells]
        by_function = lambda cell, _extents, _grid: (cell[0] * cell[1]) % len(grid)  # noqa: E731
        split = self.pick(placid.blocked(), placid.cyclic(), placid.tiled(3), by_function)

        def blended():
            plain_b[cells] = (np.roll(plain_a, 1, 0) + 3 * np.roll(plain_a, -1, 1) + amount)[
                cells
            ] % 1009

        def numbered():
            plain_a[cells] = (plain_a[cells] + 7 * i + j) % 1009
            self.plain_total = plain_a[cells].sum()

        def pushed():
            plain_b[(i + 1) % self.shape[0], j - 1] += plain_a[cells] % 5

        def loop(kernel, *arguments, **options):
            return lambda: rt.parallel_for(kernel, *arguments, box=box, place=grid, **options)

        total = self.total.reduce("sum")
        steps = [
            (loop(blend, a.read(faces(1).periodic()), b.write(piece), amount), blended),
            (loop(number, a.rw(piece), total), numbered),
            (loop(push, a.read(piece), b.accumulate("sum", halo(1).periodic())), pushed),
            (
                lambda: rt.task(add_to, a[cells].rw(), amount),
                lambda: add_to(plain_a[cells], amount),
            ),
        ]
        if rt.device_count == 0 or "host" not in list(grid):
            steps.append((loop(number, a.rw(), total, partitioner=split), numbered))
        return self.pick(*steps)

    def run(self):
        calls, plain_calls = zip(*(self.step() for _ in range(4)), strict=True)
        times = self.pick(1, 2, 40)

        def all_calls():
            for each in calls:
                each()

        if self.pick(True, False):
            self.rt.record(all_calls).replay(times)
        else:
            for _ in range(times):
                all_calls()
        for each in plain_calls * times:
            each()


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_random_programs_match_numpy(rt, seed):
    program = Program(rt, seed)
    for _ in range(5):
        program.run()
        assert rt.get(program.total) == program.plain_total
    for array, plain in zip(program.arrays, program.plain, strict=True):
        assert (rt.get(array) == plain).all()

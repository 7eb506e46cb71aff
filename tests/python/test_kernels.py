"""What kernels compute, on every kind of machine."""

import math
from functools import partial

import numpy as np
import pytest

import placid
from placid import faces, halo, piece


def over(rt, array):
    return partial(rt.parallel_for, box=array.bounds(), place=rt.all_devices())


@placid.kernel
def relax(i, j, a, b, weight):
    b[i, j] = weight * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])
    return abs(b[i, j] - a[i, j])


@placid.kernel
def add(i, x, amount):
    x[i] += amount


def relaxed(a, weight):
    return weight * (np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1))


def test_a_periodic_stencil_takes_its_numbers_at_each_call_and_is_replayed(rt):
    expected = np.random.default_rng(1).random((37, 41))
    u, v, change = rt.adopt(expected.copy()), rt.create((37, 41)), rt.create((), "float64")
    # On a busy machine the calls may come too slowly to be worth a graph.
    for first in range(0, 20_000, 400):
        weights = [0.25 - step * 1e-9 for step in range(first, first + 400)]
        for weight in weights:
            arguments = u.read(faces(1).periodic()), v.write(piece), weight, change.reduce("max")
            over(rt, u)(relax, *arguments)
            u, v = v, u
        for weight in weights:
            before, expected = expected, relaxed(expected, weight)
        if rt.device_count == 0 or rt.stats().tasks_replayed() > 100:
            break
    else:
        pytest.fail("the loops were not replayed")
    np.testing.assert_allclose(rt.get(u), expected, rtol=1e-12)
    assert rt.get(change) == pytest.approx(abs(expected - before).max())


def test_numbers_keep_their_types(rt):
    @placid.kernel
    def store(out, whole, truth, narrow, small, z):
        out[0], out[1], out[2], out[3], out[4] = whole - 2**62, truth, narrow, small, z.conjugate()

    out = rt.create(5, complex)
    rt.single(store, out.write(), 2**62 + 1, True, np.float32(0.1), np.int8(-3), 1 + 2j)
    assert rt.get(out).tolist() == [1, 1, np.float32(0.1), -3, 1 - 2j]


def test_reductions_of_several_dtypes_start_afresh_and_pass_on_a_nan(rt):
    @placid.kernel
    def measure(i, x):
        return i, x[i], x[i], x[i] > 0.5, complex(1, i)

    values = np.random.default_rng(2).random(70_001)
    x = rt.adopt(values)
    kinds = [("i8", "sum"), ("f4", "min"), ("f8", "max"), (bool, "max"), (complex, "sum")]
    results = [(rt.create((), dtype), operator) for dtype, operator in kinds]

    def measured(box):
        reductions = [each.reduce(operator) for each, operator in results]
        rt.parallel_for(measure, x.read(piece), *reductions, box=box, place=rt.all_devices())
        return [rt.get(each).item() for each, _ in results]

    total = sum(range(70_001))
    expected = [total, np.float32(values.min()), values.max(), True, complex(70_001, total)]
    assert measured(x.bounds()) == expected
    assert measured((3, 3)) == [0, math.inf, -math.inf, False, 0]
    rt.fill(x[40_000].write(), math.nan)
    assert np.isnan(measured(x.bounds())[1:3]).all()


@pytest.mark.parametrize("operator", ["sum", "max"])
def test_an_edge_loop_accumulates_through_its_indices(rt, operator):
    @placid.kernel
    def scatter(e, ends, u, sums):
        sums.combine(ends[e, 0], u[ends[e, 1]])

    random = np.random.default_rng(3)
    pairs, values = random.integers(500, size=(3000, 2), dtype="i4"), random.integers(99, size=500)
    ends, u, sums = rt.adopt(pairs), rt.adopt(values), rt.adopt(np.ones(500, int))
    named = placid.via(ends)
    arguments = ends.read(piece), u.read(named), sums.accumulate(operator, named)
    rt.parallel_for(scatter, *arguments, box=(0, 3000), place=rt.all_devices())
    expected = np.ones(500, int)
    {"sum": np.add, "max": np.maximum}[operator].at(expected, pairs[:, 0], values[pairs[:, 1]])
    assert (rt.get(sums) == expected).all()


def test_fetch_add_gives_each_iteration_its_own_slot(rt):
    @placid.kernel
    def claim(i, counter, slots):
        slots[counter.fetch_add(1)] = i

    counter, slots = rt.adopt(np.zeros((), "i4")), rt.create(5000, "i4")
    rt.parallel_for(claim, counter.rw(), slots.write(), box=range(5000))
    assert sorted(rt.get(slots)) == list(range(5000))


def test_region_functions_shapes_and_tokens(rt):
    @placid.kernel
    def restrict(i, fine, coarse):
        coarse[i] = fine[2 * i] + fine[2 * i + 1] + fine[2 * i + 2] + 1000 * len(fine)

    def finer(part):
        return 2 * part.lo[0], 2 * part.hi[0] + 1

    values = np.arange(64.0)
    fine, coarse, turn = rt.adopt(values), rt.create(32), rt.token()
    for _ in range(200):
        over(rt, coarse)(
            restrict, fine.read(placid.periodic(finer)), turn.read(), coarse.write(piece)
        )
    expected = values[::2] + values[1::2] + np.roll(values, -2)[::2] + 64_000
    assert (rt.get(coarse) == expected).all()


@pytest.mark.parametrize(
    "shape", [(3_000_001,), (1500, 1501), (131, 130, 129), (3, 5, 7, 4), (40, 41, 39, 42)]
)
def test_every_iteration_of_any_rank_runs_once(rt, any_machine, shape):
    if any_machine.startswith("sim") or (any_machine == "host" and len(shape) < 4):
        pytest.skip("the sizes are for a GPU's tiles")
    indices = ", ".join("ijkl"[: len(shape)])
    names = {}
    exec(f"def mark({indices}, x):\n x[{indices}] += 1 + {indices.replace(',', ' + 2 *')}", names)
    exec(f"def total({indices}, x):\n return x[{indices}]", names)
    x, result = rt.create(shape, "i4"), rt.create((), "i8")
    rt.fill(x.write(), 0)
    loop = partial(rt.parallel_for, box=x.bounds().shrunk(1), place=rt.all_devices())
    loop(placid.kernel(names["mark"]), x.rw(piece))
    loop(placid.kernel(names["total"]), x.read(piece), result.reduce("sum"))
    at, inside = np.indices(shape, sparse=True), (slice(1, -1),) * len(shape)
    expected = np.zeros(shape, "i4")
    expected[inside] = (1 + at[0] + 2 * sum(at[1:]))[inside]
    assert (rt.get(x) == expected).all()
    assert rt.get(result) == expected.sum()


WEIGHTS, STEPS = np.array([0.25, 0.5, 0.25]), (-1, 0, 1)


def mathematics(x):
    return math.exp(-x) * np.sin(x) + math.atan2(x, 2) ** 1.5 + x % 0.3 + math.gamma(x) + x**3


def test_constants_helpers_and_mathematics_are_compiled_in(rt):
    @placid.kernel
    def smooth(i, x, y):
        total = 0.0
        for k in range(3):
            total += WEIGHTS[k] * mathematics(x[i + STEPS[k]])
        y[i] = total

    values = np.linspace(0.5, 3, 100)
    x, y = rt.adopt(values), rt.create(100)
    rt.parallel_for(smooth, x.read(halo(1)), y.write(piece), box=(1, 99), place=rt.all_devices())
    expected = np.convolve([mathematics(each) for each in values], WEIGHTS, "valid")
    np.testing.assert_allclose(rt.get(y[1:-1]), expected, rtol=1e-13)


def test_recordings_nest_and_a_flag_ends_a_loop(rt):
    @placid.kernel
    def test_first(x, goes_on):
        goes_on[()] = x[0] < 100

    x, goes_on = rt.adopt(np.zeros(8)), rt.create((), bool)
    twice = rt.record(lambda: over(rt, x)(add, x.rw(piece), 1.0))
    twice.replay(10)

    def iterate():
        twice.replay(2)
        rt.single(test_first, x[:1].read(), goes_on.write())

    rt.fill(goes_on.write(), True)
    assert rt.repeat_while(goes_on, iterate, max_rounds=5) == 5
    assert rt.repeat_while(goes_on, iterate) == 40
    assert rt.get(x).tolist() == [100] * 8


def test_a_stencil_outgrows_its_budget(rt):
    @placid.kernel
    def shift(i, j, a, b):
        b[i, j] = a[i - 1, j] + 1

    for device in range(rt.device_count):
        rt.set_budget(device, "4M")
    u, v = rt.create((4096, 512)), rt.create((4096, 512))
    rt.fill(u.write(), 0)
    for _ in range(6):
        over(rt, u)(shift, u.read(halo((1, 0)).periodic()), v.overwrite(piece))
        u, v = v, u
    assert (rt.get(u) == 6).all()
    assert all(rt.stats().peak_bytes(device) <= 4 << 20 for device in range(rt.device_count))


def test_a_replay_sees_the_length_of_a_resized_array(rt):
    @placid.kernel
    def measure(x, length):
        length[()] = len(x)

    x, length = rt.create(4), rt.create((), int)
    rt.fill(x.write(), 1)
    recording = rt.record(lambda: rt.single(measure, x.read(), length.write()))
    x.resize(2)
    recording.replay()
    rt.parallel_for(add, x.rw(), rt.get(length), box=(0, 1))
    assert rt.get(x).tolist() == [3, 1]

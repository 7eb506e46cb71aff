"""Mistakes with kernels raise at the call, with the user's line, and the runtime works on."""

import inspect

import numpy as np
import pytest

import placid
from placid import faces, piece

LARGE, SETTINGS = np.zeros(5000), {"step": 1}


@placid.kernel
def copy(i, a, b):
    b[i] = a[i]


def unknown_name(i, a, b):
    b[i] = undefined  # noqa: F821  # here


def two_indices(i, a, b):
    b[i] = a[i, 0]  # here


def real_index(i, a, b):
    b[i] = a[i / 2]  # here


def a_slice(i, a, b):
    b[i] = a[:2].sum()  # here


def writes_its_input(i, a, b):
    a[i] = b[i]  # here


def stores_complex(i, a, b):
    b[i] = 1j  # here


def combines(i, a, b):
    b.combine(i, 1.0)  # here


def imports(i, a, b):
    import os  # noqa: F401  # here


def calls_a_mistake(i, a, b):
    two_indices(i, a, b)


def loses_its_result(i, a, b):  # here
    return a[i]


def takes_too_few(i, a):  # here
    pass


def uses_a_large_array(i, a, b):
    b[i] = LARGE[i]  # here


def uses_a_dict(i, a, b):
    b[i] = SETTINGS["step"]  # here


def misspells(i, a, b):
    b[i] = np.sqr(a[i])  # here


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (unknown_name, "undefined"),
        (two_indices, "takes 1 index, not 2"),
        (real_index, "must be integers, not float64"),
        (a_slice, "must be integers"),
        (writes_its_input, r"declares as read\(\)"),
        (stores_complex, "float64 cannot hold complex128"),
        (combines, r"declares as accumulate\(\)"),
        (imports, "IMPORT_NAME"),
        (calls_a_mistake, "takes 1 index, not 2"),
        (loses_its_result, "returns 1 values, for 0 accesses that reduce"),
        (takes_too_few, r"takes \(i, a\), but the call gives 1 indices"),
        (uses_a_large_array, "LARGE, .* adopt it"),
        (misspells, "no attribute 'sqr'"),
        (uses_a_dict, "SETTINGS, a dict"),
    ],
)
def test_a_kernel_that_cannot_be_compiled_names_its_line(sim, function, reason):
    a, b = sim.adopt(np.ones(4)), sim.create(4)
    with pytest.raises(placid.UsageError, match=reason) as raised:
        sim.parallel_for(placid.kernel(function), a.read(), b.write(), box=(0, 4))
    lines, first = inspect.getsourcelines(two_indices if function is calls_a_mistake else function)
    marked = first + next(i for i, line in enumerate(lines) if "# here" in line)
    assert f'test_kernel_errors.py", line {marked}' in str(raised.value)
    sim.parallel_for(copy, a.read(), b.write(), box=(0, 4))
    assert sim.get(b).tolist() == [1] * 4


def test_wrong_calls_are_refused(sim):
    @placid.kernel
    def half(i):
        return 0.5

    @placid.kernel
    def sometimes(i):
        if i > 0:
            return 1

    a, b, count = sim.adopt(np.ones(4)), sim.create(4), sim.create((), int).named("count")
    loop = sim.parallel_for
    for call, reason in [
        (lambda: loop(lambda i: None, box=(0, 4)), "@placid.kernel"),
        (lambda: loop(copy, a, b.write(), box=(0, 4)), "not the array itself"),
        (lambda: loop(copy, np.ones(4), b.write(), box=(0, 4)), "not a ndarray"),
        (lambda: loop(copy, 2**64, b.write(), box=(0, 4)), "does not fit"),
        (lambda: loop(copy, a.read(), b.write(), box=4), "4 is no box"),
        (lambda: loop(copy, a.read(), b.write(), box=None), "None is no box"),
        (lambda: loop(copy, a.read(), b.write(), box=(0, 4.0)), "is no box"),
        (lambda: loop(copy, a.read(), b.write(piece), box=(0, 5)), "clipped"),
        (lambda: loop(copy, a.read(), b.write(), box=(0, 4), partitioner=3), "no partitioner"),
        (lambda: loop(copy, a.read(), b.accumulate("sum"), box=(0, 4)), "allows only x.combine"),
        (lambda: loop(copy, a.read(lambda _: 1 / 0), b.write(), box=(0, 4)), "ZeroDivisionError"),
        (lambda: loop(half, count.reduce("sum"), box=(0, 4)), "float64, which .* int64 cannot"),
        (lambda: loop(sometimes, count.reduce("sum"), box=(0, 4)), "on some paths"),
        (lambda: count.reduce("mean"), "'mean' is no operator"),
        (lambda: a.reduce("sum"), "needs a scalar"),
        (lambda: placid.via(a), "indices are integers"),
        (lambda: placid.halo(1.5), "no radius"),
        (lambda: sim.task(print, count.reduce("sum")), "only a kernel"),
        (lambda: sim.fill(b.write(piece), 0), "plain access"),
        (lambda: bool(count), "rt.get"),
    ]:
        with pytest.raises(placid.UsageError, match=reason):
            call()
    assert sim.stats().tasks() == 0


def test_a_stray_index_fails_the_loop_on_a_simulated_device(sim):
    @placid.kernel
    def corner(i, j, a, b):
        b[i, j] = a[i - 1, j - 1]

    a, b = sim.adopt(np.ones((8, 8))).named("a"), sim.create((8, 8))
    sim.parallel_for(corner, a.read(faces(1)), b.write(piece), box=a.bounds().shrunk(1))
    with pytest.raises(placid.TaskError, match=r'"corner".*index \(0, 0\) of "a" is outside'):
        sim.wait()


def test_placid_check_finds_a_race_on_the_host(monkeypatch):
    @placid.kernel
    def in_place(i, x):
        x[i] = x[i - 1] + 1

    monkeypatch.setenv("PLACID_CHECK", "1")
    with placid.Runtime("host") as rt:
        x = rt.adopt(np.zeros(9))
        rt.parallel_for(in_place, x.rw(), box=(1, 9))
        with pytest.raises(placid.TaskError, match=r"iteration \(1\) and iteration \(2\) race"):
            rt.wait()


class BlowUp(ValueError):
    def __init__(self, reason, cell):
        super().__init__(reason, cell)


def test_what_a_kernel_raises_spoils_its_output(sim):
    @placid.kernel
    def checked(i, x):
        if i == 2:
            raise BlowUp("negative density", i)
        x[i] = 1

    x = sim.create(4)
    sim.parallel_for(checked, x.write(), box=(0, 4))
    with pytest.raises(placid.TaskError, match="negative density") as raised:
        sim.get(x)
    assert isinstance(raised.value.__cause__, BlowUp)
    sim.fill(x.write(), 2)
    assert sim.get(x[0]) == 2


def test_a_recording_that_swaps_its_arrays_is_refused(sim):
    class Model:
        def __init__(self):
            self.fields = [sim.adopt(np.ones(4)), sim.create(4)]

        def step(self):
            sim.parallel_for(copy, self.fields[0].read(), self.fields[1].write(), box=(0, 4))
            self.fields.reverse()

    u, v = sim.create(4), sim.create(4)

    def swap():
        nonlocal u, v
        u, v = v, u

    model = Model()
    with pytest.raises(placid.UsageError, match=r"self.fields\[0\] naming another array"):
        sim.record(model.step)
    with pytest.raises(placid.UsageError, match="leaves u naming"):
        sim.repeat_while(sim.adopt(np.ones(())), swap)
    patches = [sim.create(1) for _ in range(1000)]
    deep = [[[[[[[[patches]]]]]]]]
    with pytest.raises(placid.UsageError, match=r"deep(\[0\]){9} naming"):
        sim.record(lambda: deep[0][0][0][0][0][0][0][0].reverse())
    model.fields.reverse()
    sim.record(lambda: (model.step(), model.step())).replay(3)
    assert sim.get(model.fields[1]).tolist() == [1] * 4

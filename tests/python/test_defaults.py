"""What a plainly written program gets: its memory back, its arrays safe, and its mistakes named."""

import gc
import time
import weakref
from importlib.metadata import version

import numpy as np
import pytest

import placid


@pytest.fixture(params=["host", "sim:devices=2"])
def rt(request):
    with placid.Runtime(request.param) as runtime:
        yield runtime


def anywhere(function):
    return placid.on_stream(lambda *_: None).or_on_host(function)


def adding(amount):
    return anywhere(lambda cells: np.add(cells, amount, out=cells))


def test_wait_hands_adopted_memory_back_and_takes_changes(rt):
    values = np.ones(4)
    x = rt.adopt(values)
    rt.task(adding(10), x.rw())
    moved = rt.bytes_copied()
    rt.wait(placid.tasks_only)
    assert rt.bytes_copied() == moved
    rt.wait()
    assert values.tolist() == [11] * 4
    values[0] = 500
    rt.task(adding(10), x.rw())
    x.detach()
    assert values.tolist() == [510, 21, 21, 21]


def test_memory_is_current_once_its_handle_goes_though_an_access_remains(rt):
    values = np.ones(4)
    x = rt.adopt(values)
    cells = x[:2].rw()
    rt.task(adding(10), cells)
    del x
    assert values.tolist() == [11, 11, 1, 1]
    rt.task(adding(10), cells)
    del cells
    assert values.tolist() == [21, 21, 1, 1]


def test_memory_is_current_on_return_though_the_body_names_its_handle(rt):
    def scale(values):
        x = rt.adopt(values)

        def length():
            return x.shape[0]

        def body(cells):
            time.sleep(0.05)
            cells *= x.shape[0] + length()

        rt.task(body, x.rw())

    values = np.ones(4)
    scale(values)
    assert values.tolist() == [8] * 4


def test_a_body_may_assign_to_the_handles_that_it_names(rt):
    u, v = rt.adopt(np.ones(1)), rt.adopt(np.ones(2))

    def swap():
        nonlocal u, v
        u, v = v, u

    rt.task(swap)
    rt.wait()
    assert (u.shape, v.shape) == ((2,), (1,))


def test_two_adoptions_of_one_array_take_turns(rt):
    values = np.ones(4)
    whole, tail = rt.adopt(values), rt.adopt(values[2:])
    fixed = rt.adopt(values, read_only=True)
    rt.task(anywhere(len), fixed.read())
    rt.task(adding(10), whole.rw())
    rt.task(adding(100), tail.rw())
    seen = []
    rt.task(anywhere(lambda cells: seen.extend(cells.tolist())), fixed.read())
    rt.wait()
    assert seen == values.tolist() == [11, 11, 111, 111]
    with pytest.raises(placid.UsageError, match="shares adopted memory"):
        rt.copy(fixed.read(), whole.write())


def test_write_keeps_skipped_cells_and_overwrite_fetches_nothing(rt):
    x = rt.adopt(np.full(3, 5.0))
    rt.task(anywhere(lambda cells: cells[:1].fill(7)), x.write())
    assert rt.get(x).tolist() == [7, 5, 5]
    y = rt.adopt(np.full(3, 5.0))
    moved = rt.bytes_copied()
    rt.task(anywhere(lambda cells: cells.fill(7)), y[1:].overwrite())
    assert rt.bytes_copied() == moved


def test_an_array_that_a_body_keeps_has_the_values_it_had(rt):
    kept = []
    for value in range(3):
        x = rt.create((2, 100_000), order="F")
        rt.fill(x.write(), value)
        rt.task(kept.append, x.read())
        rt.fill(x.write(), -1)
    rt.close()
    assert sorted((each.shape, each.min(), each.max()) for each in kept) == [
        ((2, 100_000), value, value) for value in range(3)
    ]


def test_a_body_that_keeps_a_slice_fails_but_not_for_garbage(rt):
    def leave_a_cycle(cells):
        cycle = [cells[1:]]
        cycle.append(cycle)

    x = rt.adopt(np.ones(4))
    rt.task(leave_a_cycle, x.read())
    rt.wait()
    kept = []
    rt.task(lambda cells: kept.append(cells[1:]), x.read())
    with pytest.raises(placid.TaskError, match="keep a copy"):
        rt.wait()


def test_a_body_that_refers_to_its_own_object_is_collected():
    class Solver:
        def __init__(self):
            self.body = placid.on_stream(self.step).or_on_host(self.step)

        def step(self, *_):
            pass

    solver = weakref.ref(Solver())
    gc.collect()
    assert solver() is None


@pytest.mark.parametrize(
    "body, outputs",
    [
        (lambda a, out: 2 * a, [(4,)]),
        (lambda a, out: a[:-2] + a[2:], [(4,)]),
        (lambda a, out: (2 * a.reshape(2, 2)).ravel(), [(4,)]),
        (lambda a, out: a.tolist(), [(4,)]),
        (lambda a, out: a.sum(), [()]),
        (lambda a: a.sum(), []),
    ],
)
def test_a_body_that_returns_its_result_is_told_to_store_it(rt, body, outputs):
    rt.task(body, rt.adopt(np.ones(4)).read(), *(rt.create(each).write() for each in outputs))
    with pytest.raises(placid.TaskError, match=r"out\[\.\.\.\] = result"):
        rt.wait()


def test_a_body_may_return_what_it_has_stored(rt):
    values, outside = np.ones(4), np.zeros(4)
    x = rt.adopt(values)
    rt.task(lambda a: np.add(a[1:], 1, out=a[1:]), x.rw())
    rt.task(lambda a: np.add(a, 1, out=a).sum(), x.rw())
    rt.task(lambda a: np.add(a, 1, out=outside), x.read())
    rt.task(lambda a: np.add(a[1:], 1, out=outside[1:]), x.read())
    rt.wait()
    assert outside.tolist() == [3, 4, 4, 4]


def test_numpy_is_told_how_to_get_the_values(rt):
    x = rt.adopt(np.ones(4))
    for each in x, x[1:], x.read():
        with pytest.raises(placid.UsageError, match=r"rt\.get\(x\)"):
            np.asarray(each)


def test_close_raises_the_failures_that_no_call_has(rt):
    x = rt.create(1)
    rt.task(lambda _: 1 / 0, x.write(), name="heard")
    with pytest.raises(placid.TaskError):
        rt.get(x)
    rt.task(lambda: 1 / 0, name="first")
    rt.task(lambda: 1 / 0, name="second")
    with pytest.raises(placid.TaskError, match=r'(?s)^task "first".*"second"') as raised:
        rt.close()
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_the_version_is_the_packages():
    assert placid.__version__ == version("placid")

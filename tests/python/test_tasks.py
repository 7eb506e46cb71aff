"""Tasks on NumPy arrays, on the host and on simulated devices."""

import gc
import threading
import traceback
import weakref

import numpy as np
import pytest

import placid


@pytest.fixture(params=["host", "sim:devices=2"])
def rt(request):
    with placid.Runtime(request.param) as runtime:
        yield runtime


def add_one(cells):
    cells += 1


def anywhere(function):
    return placid.on_stream(lambda *_: None).or_on_host(function)


def test_an_adopted_array_is_updated_in_place_by_regions(rt):
    values = np.zeros((4, 6), order="F")[:, ::2]
    x = rt.adopt(values)
    addresses = []
    rt.task(lambda cells: addresses.append(cells.ctypes.data), x.rw())
    rt.task(anywhere(add_one), x[1:3].rw())
    rt.task(add_one, x[2:, -1:].rw())
    rt.task(add_one, x[3:1].rw())
    x.detach()
    assert addresses == [values.ctypes.data]
    assert values.tolist() == [[0, 0, 0], [1, 1, 1], [1, 1, 2], [0, 0, 1]]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f4", "c8", "c16"])
def test_created_arrays_are_filled_copied_and_resized(rt, dtype):
    x, y, scalar = rt.create((2, 3), dtype), rt.create([2, 3], dtype, "F"), rt.create(dtype=dtype)
    rt.fill(x.write(), 1)
    rt.copy(x.read(), y.write())
    y.resize(1)
    rt.task(lambda cells, out: out.fill(cells.max()), y.read(), scalar.write())
    assert y.shape == (2, 1)
    assert rt.get(scalar) == 1
    assert rt.get(y).dtype == np.dtype(dtype)


def test_an_exported_array_holds_its_cells_until_it_is_dropped(rt):
    x = rt.create(5).named("x")
    rt.fill(x.write(), 2)
    cells = np.from_dlpack(x.rw())
    cells[0] = 7
    with pytest.raises(placid.UsageError, match='"x".*live guard'):
        rt.task(add_one, x.rw())
    del cells
    rt.task(add_one, x.rw())
    assert rt.get(x[:2]).tolist() == [8, 3]
    assert not x.read().numpy().flags.writeable


def test_an_exception_comes_back_with_its_traceback(rt):
    def divide(cells):
        return 1 // 0

    x = rt.create(1)
    rt.task(anywhere(divide), x.write(), name="naïve")
    with pytest.raises(placid.TaskError, match="naïve.*ZeroDivisionError") as caught:
        rt.wait()
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].name == "divide"
    with pytest.raises(placid.TaskError, match="spoiled"):
        rt.get(x)


def test_memory_lives_until_its_tasks_end_though_a_body_drops_the_last_handle(rt):
    values = np.zeros(1 << 20)
    alive = weakref.ref(values)
    handles, submitted, seen = [rt.adopt(values)], threading.Event(), []
    rt.task(lambda _: (submitted.wait(20), handles.clear()), handles[0].rw())
    rt.task(lambda cells: seen.append((alive() is not None, cells.sum())), handles[0].read())
    del values
    submitted.set()
    rt.wait()
    gc.collect()
    assert seen == [(True, 0)]
    assert alive() is None


def test_threads_submit_past_the_backlog_without_a_deadlock(rt):
    arrays = [rt.adopt(np.zeros(1)) for _ in range(3)]

    def submit(x, body, count):
        for _ in range(count):
            rt.task(body, x.rw())

    plans = zip(arrays, [add_one, add_one, anywhere(add_one)], [20000, 20000, 300], strict=True)
    threads = [threading.Thread(target=submit, args=plan) for plan in plans]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [rt.get(x)[0] for x in arrays] == [20000, 20000, 300]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda rt: rt.adopt(np.frombuffer(bytes(8))).rw(), "read-only"),
        (lambda rt: rt.adopt(np.zeros(2), read_only=True)[:1].write(), "read-only"),
        (lambda rt: rt.adopt(np.zeros(2, ">f8")), "dtype >f8"),
        (lambda rt: rt.adopt(np.array(["a"])), "dtype <U1"),
        (lambda rt: rt.adopt(np.zeros(4)[::-1]), "strides -1"),
        (lambda rt: rt.adopt(np.broadcast_to(1.0, 4)), "strides 0"),
        (lambda rt: rt.adopt(np.zeros(17, "u1")[1:].view("f8")), "aligned"),
        (lambda rt: rt.adopt(np.zeros((1,) * 5)), "5 dimensions"),
        (lambda rt: rt.adopt([1, 2]), "list"),
        (lambda rt: rt.create(2, object), "dtype object"),
        (lambda rt: rt.create(-1), "negative"),
        (lambda rt: rt.create(4)[::2], "step of 1"),
        (lambda rt: rt.create(4)[0.5], "slices"),
        (lambda rt: rt.task(add_one, rt.create(1)), "x.read"),
        (lambda rt: rt.task(rt.create(1).write(), add_one), "accesses|comes first"),
        (lambda rt: rt.task(add_one, rt.create(1).read()), "never written"),
        (lambda rt: rt.task(print, place="gpu"), "'gpu' is no place"),
        (lambda rt: rt.copy(rt.create(1).read(), rt.create(1, "f4").write()), "dtype"),
    ],
)
def test_bad_input_names_its_cause(rt, call, words):
    with pytest.raises(placid.UsageError, match=words):
        call(rt)


def test_the_environment_names_the_default_machine(monkeypatch):
    monkeypatch.setenv("PLACID_MACHINE", "sim:devices=3")
    with placid.Runtime() as rt:
        assert rt.device_count == 3


def test_an_exception_leads_to_no_view_and_a_coroutine_is_no_body(rt):
    def misspell(cells):
        try:
            (lambda inner: inner.typo)(cells)
        except AttributeError as problem:
            raise ValueError(cells) from problem

    async def later():
        pass

    rt.task(misspell, rt.create(1).write())
    with pytest.raises(placid.TaskError) as caught:
        rt.wait()
    raised = caught.value.__cause__
    assert isinstance(raised.args[0], str)
    assert raised.__cause__.obj is None
    assert raised.__cause__.__traceback__.tb_next.tb_frame.f_locals == {}
    rt.task(later)
    with pytest.raises(placid.TaskError, match="coroutine"):
        rt.wait()


def test_a_closed_runtime_has_written_back_and_refuses_more():
    values = np.zeros(1)
    with placid.Runtime("sim") as rt:
        x = rt.adopt(values)
        rt.task(anywhere(add_one), x.rw())
    assert values[0] == 1
    with pytest.raises(placid.UsageError, match="destroyed"):
        rt.task(add_one, x.rw())

"""Arrays as Python objects, tasks over grids, steering, scans and sorts."""

import gc
import inspect
import threading

import numpy as np
import pytest

import placid
from placid import halo, piece


def test_an_array_describes_itself_and_takes_integers(sim):
    values = np.arange(24, dtype="i2").reshape(2, 3, 4)
    x = sim.adopt(values, read_only=True).named("x")
    assert (x.dtype, x.ndim, x.size, len(x)) == (np.int16, 3, 24, 2)
    assert x.bounds().shrunk(1) == ((1, 1), (1, 2), (1, 3))
    assert repr(x) == '<placid.Array "x", shape (2, 3, 4), int16, read-only>'
    for key in 1, (-1, 2, np.int64(3)), (..., 1), (0, slice(1, None)), (slice(None), -2):
        assert np.array_equal(sim.get(x[key]), values[key])
    assert [sim.get(row).sum() for row in x] == [66, 210]
    with pytest.raises(IndexError, match='3 is outside dimension 1 of "x"'):
        x[0, 3]


def test_a_packed_access_has_no_gaps(rt):
    values = np.zeros((4, 6))
    x = rt.adopt(values)
    rt.task(
        lambda cells: cells.fill(cells.flags.c_contiguous), x[:, 1:3].rw().packed(), place="host"
    )
    rt.wait()
    assert values.sum(axis=0).tolist() == [0, 4, 4, 0, 0, 0]


def test_every_public_name_has_a_docstring():
    def members(owner):
        return [getattr(owner, name) for name in dir(owner) if not name.startswith("_")]

    public = [getattr(m, name) for m in (placid, placid.hdf5, placid.mpi) for name in m.__all__]
    classes = [each for each in public if inspect.isclass(each) and not issubclass(each, Exception)]
    everything = public + [member for each in classes for member in members(each)]
    for each in everything:
        lines = (inspect.getdoc(each) or "").splitlines()
        assert any(line and " -> " not in line for line in lines), each
    assert len(everything) > 100


def test_a_numpy_body_runs_on_each_simulated_device_with_its_piece(sim):
    def differences(part, around, out, scale):
        ((lo, hi),) = part
        out[...] = scale * (around[2:] - around[:-2]) + np.arange(lo, hi)

    x, y = sim.adopt(np.arange(18.0) ** 2), sim.create(18)
    sim.task(
        differences, x.read(halo(1)), y.write(piece), 0.5, box=(1, 17), place=sim.all_devices()
    )
    assert sim.get(y[1:-1]).tolist() == [3 * i for i in range(1, 17)]
    assert [sim.stats().bytes_in_use(device) > 0 for device in range(4)] == [True] * 4
    with pytest.raises(placid.UsageError, match="not list"):
        sim.task(print, x.read(), [1])


def test_python_bodies_are_recorded_and_tokens_order_them(rt):
    seen, turn, x = [], rt.token(), rt.adopt(np.zeros(3))

    def round_of_tasks():
        rt.task(lambda cells, amount: cells.__iadd__(amount), x.rw(), 2)
        rt.task(lambda cells: seen.append(cells[0]), x.read(), turn.rw())
        rt.task(lambda: seen.append("end"), turn.rw())

    recording = rt.record(round_of_tasks)
    recording.replay(3)
    rt.close()
    assert seen == [2, "end", 4, "end", 6, "end"]
    with pytest.raises(placid.UsageError, match="closed"):
        recording.replay()


def test_grids_and_steering(sim):
    grid = placid.Grid([0, 1, "host", 1]).reshape(2, 2)
    assert (grid.shape, list(grid)) == ((2, 2), [0, 1, "host", 1])
    x = sim.create(1000)
    sim.fill(x.write().at(0), 1)
    sim.prefetch(x[:100].read().at(1))
    assert sim.stats().bytes_copied(0, 1) == 800
    sim.migrate(x, 2)
    assert [sim.stats().bytes_in_use(device) > 0 for device in range(3)] == [False, False, True]
    sim.migrate(x, placid.composite(placid.blocked(), sim.all_devices()))
    assert sim.get(x).sum() == 1000
    sim.discard(x)
    with pytest.raises(placid.UsageError, match="written"):
        sim.get(x)


def test_errors_have_pythons_names(sim):
    x = sim.adopt(np.ones(2))
    with pytest.raises(placid.UsageError, match=r"add or_on_host\(\)"):
        sim.task(placid.on_stream(print), x.read(), place="host")
    with pytest.raises(placid.UsageError, match="needs a placid.mpi.Runtime"):
        sim.task(print, x.read(), place=placid.mpi.on_rank(0))


@pytest.mark.parametrize("dtype", ["i4", "u8", "f8"])
def test_scans_and_sorts_match_numpy(rt, dtype):
    values = np.random.default_rng(4).integers(1000, size=50_001).astype(dtype)
    x, y, order = (
        rt.adopt(values.copy()),
        rt.create(values.shape, dtype),
        rt.adopt(np.arange(50_001)),
    )
    rt.exclusive_scan(x.read(), y.write(), place=rt.all_devices())
    assert (rt.get(y) == values.cumsum() - values).all()
    rt.inclusive_scan(x.read(), y.write(), "max")
    assert (rt.get(y) == np.maximum.accumulate(values)).all()
    rt.sort(x.rw(), order.rw(), place=rt.all_devices())
    assert (rt.get(order) == values.argsort(kind="stable")).all()
    with pytest.raises(placid.UsageError, match="32 or 64 bits, not int8"):
        rt.sort(rt.adopt(np.ones(3, "i1")).rw())
    with pytest.raises(placid.UsageError, match="must write"):
        rt.sort(x.read())


def test_a_checkpoint_loads_on_a_grid_with_its_attributes(rt, tmp_path):
    file, values = tmp_path / "état 1.h5", np.arange(60).reshape(6, 10) * (1 + 1j)
    attributes = {"step": 7, "time": 0.5, "name": "bulle é", "sizes": [1, 2], "seed": 2**64 - 1}
    x, flags = rt.adopt(values), rt.adopt(np.array([True, False, True]))
    placid.hdf5.save(rt, file, {"x": x, "flags": flags[1:]}, attributes)
    y, more = rt.create(placid.hdf5.extents_of(rt, file, "x"), complex, "F"), rt.create(2, bool)
    assert placid.hdf5.load(rt, file, {"x": y}, place=rt.all_devices()) == attributes
    placid.hdf5.load(rt, file, {"flags": more})
    assert (rt.get(y) == values).all() and rt.get(more).tolist() == [False, True]
    with pytest.raises(placid.UsageError, match="état 1.h5"):
        placid.hdf5.load(rt, file, {"x": more})


def test_a_model_that_records_its_methods_is_collected_once_its_tasks_have_run(sim):
    gate, seen = threading.Event(), []

    class Model:
        def __init__(self):
            self.x, self.name = sim.adopt(np.ones(4), read_only=True), "whole"
            self.around = self.x.read(placid.periodic(self.cells))
            self.steps = sim.record(
                lambda: sim.task(self.look, self.around, turn.rw(), box=(0, 4), place="host")
            )

        def cells(self, part):
            return part

        def look(self, _cells):
            seen.append(self.name)

    turn = sim.token()
    kept = Model()
    sim.task(gate.wait, turn.rw())
    kept.steps.replay()
    _owner, kept = kept.x, None  # whose end would wait for the task
    gc.collect()
    gate.set()
    sim.wait()
    sim.wait()
    gc.collect()
    assert seen == ["whole"]
    assert not [each for each in gc.get_objects() if type(each) is Model]


@pytest.mark.parametrize("show", [memoryview, lambda a: np.lib.stride_tricks.as_strided(a)])
def test_a_body_that_keeps_its_arrays_address_fails(sim, show):
    kept = []
    sim.task(lambda cells: kept.append(show(cells)), sim.adopt(np.ones(4)).read())
    with pytest.raises(placid.TaskError, match="kept a view"):
        sim.wait()

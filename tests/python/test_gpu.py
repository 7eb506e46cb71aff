"""CuPy and PyTorch arrays on a real GPU."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest

import placid

N = 1 << 22


def library(name):
    if "PLACID_TEST_REQUIRE_GPU" in os.environ:
        return import_module(name)
    if placid.Runtime("").device_count == 0:
        pytest.skip("there is no GPU")
    return pytest.importorskip(name)


@pytest.fixture(params=["cuda:devices=1", "cuda:devices=2"])
def machine(request):
    return request.param


def slowly_add(cells):
    for _ in range(300):
        cells += 1


def test_cupy_arrays_go_in_and_out_in_stream_order_without_a_copy(machine):
    cupy = library("cupy")
    with placid.Runtime(machine) as rt:
        with cupy.cuda.Stream(non_blocking=True):
            values = cupy.zeros(8 * N)
            slowly_add(values)
            x = rt.adopt(values)
        rt.task(placid.with_cupy(slowly_add), x.rw())
        with cupy.cuda.Stream(non_blocking=True):
            cells = cupy.from_dlpack(x.rw())
            assert cells.data.ptr == values.data.ptr
            slowly_add(cells)
        del cells
        assert rt.bytes_copied() == 0
        rt.task(placid.with_cupy(lambda a: a.__imul__(2)), x.rw(), place=rt.device_count - 1)
        assert (rt.get(x) == 1800).all()


def test_tensors_go_in_and_out_in_stream_order_without_a_copy(machine):
    torch = library("torch")
    with placid.Runtime(machine) as rt:
        with torch.cuda.stream(torch.cuda.Stream()):
            values = torch.zeros(8 * N, dtype=torch.float64, device="cuda")
            slowly_add(values)
            x = rt.adopt(values)
        y = rt.create(8 * N)
        rt.task(placid.with_torch(slowly_add), x.rw())
        rt.task(placid.with_torch(lambda a, b: torch.mul(a, 2, out=b)), x.read(), y.write())
        assert torch.from_dlpack(x.read()).data_ptr() == values.data_ptr()
        assert torch.from_dlpack(y.read()).min().item() == 1200
        assert rt.bytes_copied() == 0
        with pytest.raises(placid.UsageError, match="dtype"):
            rt.adopt(values[:4].bfloat16())


def test_all_three_libraries_share_regions_of_one_array(machine):
    cupy, torch = library("cupy"), library("torch")
    values = np.zeros((64, 48), np.float32)
    with placid.Runtime(machine) as rt:
        x = rt.adopt(values)
        for _ in range(50):
            rt.task(placid.with_cupy(lambda a: cupy.add(a, 1, out=a)), x[:, :32].rw())
            rt.task(lambda a: np.add(a, 10, out=a), x[:, 16:].rw())
            rt.task(placid.with_torch(lambda a: torch.add(a, 100, out=a)), x[1:].rw(), place="auto")
        assert np.from_dlpack(x.read(), device="cpu")[0, 0] == 50
    assert values[[0, 1, 1], [20, 0, 47]].tolist() == [550, 5050, 5500]


def test_a_gpu_body_fails_with_its_exception_and_a_host_runtime_refuses_gpu_memory(machine):
    cupy = library("cupy")
    with placid.Runtime(machine) as rt:
        rt.task(placid.with_cupy(lambda a: a.reshape(7)), rt.create(4).write())
        with pytest.raises(placid.TaskError) as caught:
            rt.wait()
    assert isinstance(caught.value.__cause__, ValueError)
    with pytest.raises(placid.UsageError, match="on GPU 0"):
        placid.Runtime("host").adopt(cupy.zeros(1))


def test_a_librarys_own_work_after_a_wait_comes_before_the_next_task(machine):
    cupy = library("cupy")
    with placid.Runtime(machine) as rt, cupy.cuda.Stream(non_blocking=True):
        values = cupy.zeros(8 * N)
        x = rt.adopt(values)
        for _ in range(2):
            rt.task(placid.with_cupy(slowly_add), x.rw(), place=rt.device_count - 1)
            rt.wait()
            slowly_add(values)
        assert (rt.get(x) == 1200).all()


def test_the_arrays_gpu_is_current_for_its_producer_on_a_thread_that_has_none():
    cupy = library("cupy")
    values = cupy.ones(4)
    contexts = [cupy.cuda.driver.ctxGetCurrent()]

    class Producer:
        __dlpack_device__ = values.__dlpack_device__

        def __dlpack__(self, **options):
            contexts.append(cupy.cuda.driver.ctxGetCurrent())
            return values.__dlpack__(**options)

    with placid.Runtime("cuda") as rt, ThreadPoolExecutor(1) as other_thread:
        x = other_thread.submit(rt.adopt, Producer()).result()
        assert rt.get(x).sum() == 4
    assert contexts[0] == contexts[1] != 0


@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_a_gpu_body_that_keeps_its_array_or_returns_its_result_fails(name):
    library(name)
    wrap = getattr(placid, "with_" + name)
    kept = []
    with placid.Runtime("cuda") as rt:
        x = rt.create(4)
        for body, advice in (kept.append, "keep a copy"), (lambda a: a + 1, "store it"):
            rt.task(wrap(body), x.write())
            with pytest.raises(placid.TaskError, match=advice):
                rt.wait()


def test_a_tensor_that_is_only_read_cannot_be_changed_in_silence():
    library("torch")
    with placid.Runtime("cuda") as rt:
        rt.task(placid.with_torch(lambda a: a.add_(1)), rt.adopt(np.ones(4)).read())
        with pytest.raises(placid.TaskError, match="use rw"):
            rt.wait()


SCALE = """extern "C" __global__ void scale(double* x, long long n, double factor) {
  const long long i = blockIdx.x * 256LL + threadIdx.x;
  if (i < n) x[i] = factor * x[i] + 1;
}"""


def test_a_raw_kernel_is_a_task_that_is_replayed(machine):
    cupy = library("cupy")
    scale = placid.kernel_task(cupy.RawKernel(SCALE, "scale"), grid=4, block=256)
    with placid.Runtime(machine) as rt:
        x, expected = rt.adopt(np.zeros((10, 100))), 0.0
        for step in range(1000):
            rt.task(scale, x.rw(), 1000, 1 - step / 2048, place=step % rt.device_count)
            expected = (1 - step / 2048) * expected + 1
        assert rt.get(x) == pytest.approx(np.full((10, 100), expected))
        assert rt.stats().tasks_replayed() > 500
        rt.record(lambda: rt.task(scale, x.rw(), 1000, 1.0)).replay(50)
        assert rt.get(x[9, 99]) == pytest.approx(expected + 50)
        rt.task(scale, x[:, :50].rw(), 500, 1.0)
        with pytest.raises(placid.TaskError, match="gaps"):
            rt.wait()


@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_gpu_bodies_take_grids_pieces_and_plain_values(machine, name):
    wrap = {"cupy": placid.with_cupy, "torch": placid.with_torch}[library(name).__name__]

    def mark(part, cells, amount):
        cells[...] = part.lo[0] + amount

    with placid.Runtime(machine) as rt:
        x, each = rt.create(8), 8 // rt.device_count
        rt.task(wrap(mark), x.write(placid.piece), 0.5, box=x.bounds(), place=rt.all_devices())
        assert rt.get(x).tolist() == [i // each * each + 0.5 for i in range(8)]


def test_the_cuda_array_interface_is_adopted_in_stream_order(machine):
    cupy = library("cupy")

    class Foreign:
        @property
        def __cuda_array_interface__(self):
            return values[:, ::2].__cuda_array_interface__

    with placid.Runtime(machine) as rt, cupy.cuda.Stream(non_blocking=True):
        values = cupy.zeros((4, N))
        slowly_add(values)
        x = rt.adopt(Foreign())
        doubling = rt.record(lambda: rt.task(placid.with_cupy(lambda a: a.__imul__(2)), x.rw()))
        doubling.replay()
        rt.wait()
        slowly_add(values)
        doubling.replay()
        rt.wait()
        assert values[3, -2:].tolist() == [1800, 600]

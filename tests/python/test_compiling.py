"""The cache on disk, changes of what a kernel refers to, and code for GPUs, without one."""

import os
import shutil
import subprocess
import sys
import types

import numpy as np
import pytest
from test_kernels import mathematics, relax

import placid
from placid._compiler import _Build, _Refusal
from placid._signature import Argument, Operator, Role, Signature
from placid._snapshot import Snapshot

PROGRAM = """
import sys, placid, wave
{before}
@placid.kernel
def put(x):
    x[()] = wave.scaled(3)
with placid.Runtime("host") as rt:
    x = rt.create(())
    rt.single(put, x.write())
    print(rt.get(x))
"""


def run(folder, factor, before="", **variables):
    (folder / "wave.py").write_text(f"FACTOR = {factor}\ndef scaled(x): return FACTOR * x\n")
    (folder / "program.py").write_text(PROGRAM.format(before=before))
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache"), **variables}
    command = [sys.executable, "-B", folder / "program.py"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_a_later_run_uses_the_cache_unless_a_helpers_constant_has_changed(tmp_path):
    assert run(tmp_path, 2).stdout == "6.0\n"
    again = run(tmp_path, 2, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in again.stdout and "data saved" not in again.stdout
    assert again.stdout.endswith("6.0\n") and again.stderr == ""
    assert run(tmp_path, 5).stdout == "15.0\n"


def test_a_cache_that_cannot_be_written_or_is_damaged_is_done_without(tmp_path):
    assert run(tmp_path, 2, XDG_CACHE_HOME=os.devnull).stdout == "6.0\n"
    run(tmp_path, 2)
    damaged = list(tmp_path.glob("cache/**/*.nb?"))
    for each in damaged:
        each.write_bytes(each.read_bytes()[:100])
    assert damaged and run(tmp_path, 2).stdout == "6.0\n"


def test_without_numba_the_error_names_the_extra(tmp_path):
    assert "placid[numba]" in run(tmp_path, 2, "sys.modules['numba'] = None").stderr


def test_a_kernel_follows_the_variables_that_it_refers_to(sim):
    offset, tables, settings = 1, (np.array([10, 20]),), types.ModuleType("settings")
    settings.factor, settings.shape = 1, ["of no use to a kernel"]

    @placid.kernel
    def put(x):
        x[()] = settings.factor * tables[0][1] + offset + len(x.shape)

    x = sim.create(())

    def result():
        sim.single(put, x.write())
        return sim.get(x)

    assert result() == 21
    offset = 2
    assert result() == 22
    tables[0][1] = 30
    assert result() == 32
    settings.factor = 2
    assert result() == 62
    settings = types.ModuleType("settings")
    settings.factor = 3
    assert result() == 92
    put.__wrapped__.__code__ = (lambda x: x.__setitem__((), offset + settings + tables)).__code__
    with pytest.raises(placid.UsageError, match="cannot be compiled"):
        result()


def test_a_variable_that_keeps_changing_is_warned_of(sim):
    @placid.kernel
    def put(x):
        x[()] = parity

    x = sim.create(())
    with pytest.warns(RuntimeWarning, match="whenever parity changes") as warned:
        for step in range(12):
            parity = step % 2
            sim.single(put, x.write())
    assert [each.filename for each in warned] == [__file__] and sim.get(x) == 1


def ptx_of(function, *arguments, indices=2, is_large=False):
    signature = Signature(arguments, indices, False, False, False, False, True, True, is_large)
    return _Build(Snapshot(function), signature, on_gpu=True).ptx()


READ, WRITTEN = (Argument(role, np.dtype(float), 2, unit=1) for role in (Role.READ, Role.WRITTEN))


def test_kernels_become_ptx_that_the_toolkit_takes(tmp_path):
    def applied(i, j, a, b):
        b[i, j] = mathematics(a[i, j])

    greatest = Argument(Role.REDUCED, np.dtype(float), operator=Operator.MAX)
    number = Argument(Role.NUMBER, np.dtype(float))
    reducing = ptx_of(relax.__wrapped__, READ, WRITTEN, number, greatest)
    large = ptx_of(applied, READ, WRITTEN, is_large=True)
    assert "griddepcontrol.wait" in reducing and "ld.global.nc" not in reducing
    assert "ld.global.nc" in large and "griddepcontrol" not in large
    assert ".local" not in reducing
    if shutil.which("ptxas") is None:
        pytest.skip("there is no CUDA toolkit")
    for text in reducing, large:
        (tmp_path / "kernel.ptx").write_text(text)
        subprocess.run(["ptxas", "-arch=sm_90", "kernel.ptx"], cwd=tmp_path, check=True)


def test_what_only_the_host_can_do_is_refused_for_a_gpu():
    def allocates(i, j, a):
        a[i, j] = np.ones(i).sum()

    with pytest.raises(_Refusal, match="cannot make arrays"):
        ptx_of(allocates, WRITTEN)

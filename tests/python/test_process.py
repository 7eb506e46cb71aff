"""Ctrl-C, the report and the interpreter's exit, each in a process of its own."""

import re
import subprocess
import sys
from textwrap import dedent

import pytest

import placid

START = """
import os, signal, threading, time, numpy, placid
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
rt = placid.Runtime("sim")
x = rt.adopt(numpy.zeros(1))
def interrupt_soon():
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
"""


def run(program):
    command = [sys.executable, "-c", START + dedent(program)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("wait", ["rt.wait()", "rt.get(x)", "while True: rt.task(len, x.rw())"])
def test_ctrl_c_interrupts_a_wait_and_loses_nothing(wait):
    result = run(f"""
        gate = threading.Event()
        rt.task(lambda cells: (gate.wait(), cells.fill(3)), x.rw())
        try:
            interrupt_soon()
            {wait}
        except KeyboardInterrupt:
            gate.set()
        print(rt.get(x)[0])
    """)
    assert (result.stdout, result.stderr) == ("3.0\n", "")


def test_an_interrupted_program_does_not_finish_its_queue():
    result = run("""
        for _ in range(1000):
            rt.task(lambda _: time.sleep(0.5), x.rw())
        interrupt_soon()
        rt.wait()
    """)
    assert result.stderr.endswith("KeyboardInterrupt\n")


def test_the_exit_finishes_queued_tasks_beside_a_busy_daemon_thread():
    result = run("""
        def flood():
            y = rt.adopt(numpy.zeros(1))
            try:
                while True:
                    rt.task(len, y.rw())
            except placid.UsageError:
                pass
        threading.Thread(target=flood, daemon=True).start()
        held = rt.create(1).write().numpy()
        anywhere = placid.on_stream(print).or_on_host(lambda _: time.sleep(0.01))
        for _ in range(20):
            rt.task(anywhere, x.rw())
        rt.task(lambda _: print("last"), x.rw())
    """)
    assert (result.returncode, result.stdout, result.stderr) == (0, "last\n", "")


def test_a_failure_that_nobody_waited_for_is_printed():
    result = run("""
        rt.task(lambda: 1 / 0)
        placid.Runtime("host").task(lambda: {}["key"])
    """)
    assert "ZeroDivisionError" in result.stderr
    assert "KeyError" in result.stderr


def test_tasks_finish_though_a_body_held_their_runtime_last():
    result = run("""
        gate, owners = threading.Event(), [placid.Runtime("host")]
        owners[0].task(lambda: (gate.wait(), owners.clear()))
        for _ in range(5):
            owners[0].task(lambda: (gate.wait(), time.sleep(0.05), os.write(1, b"x")))
        gate.set()
        time.sleep(0.01)
    """)
    assert (result.stdout, result.stderr) == ("xxxxx", "")


def test_a_forked_child_leaves_its_parents_runtime_alone():
    result = run("""
        rt.task(len, x.rw())
        rt.wait()
        if os.fork() == 0:
            signal.alarm(20)
            try:
                rt.task(len, x.rw())
            except placid.UsageError:
                raise SystemExit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert result.stdout == "7\n"


@pytest.mark.parametrize(
    "ending", ["", "raise SystemExit", "with rt: raise SystemExit", "del x, rt"]
)
def test_a_failure_that_no_call_raised_fails_the_script_at_its_end(ending):
    result = run(f"""
        import atexit
        atexit.register(print, "the end")
        rt.task(lambda: 1 / 0)
        {ending}
    """)
    assert (result.returncode, result.stdout) == (1, "the end\n")
    assert "ZeroDivisionError" in result.stderr


def test_a_runtime_that_outlives_the_modules_ends_in_silence():
    result = run("""
        os.kept_by_a_library = placid._runtime.kept = rt
        import sys
        sys.kept = (os, placid._runtime)
        rt.task(len, x.rw())
    """)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("ending", ["del y", "y.detach()"])
def test_ctrl_c_interrupts_the_wait_for_adopted_memory(ending):
    result = run(f"""
        gate, values = threading.Event(), numpy.zeros(1)
        y = rt.adopt(values)
        rt.task(lambda cells: (gate.wait(), cells.fill(3)), y.rw())
        try:
            interrupt_soon()
            {ending}
            for _ in range(5000):  # Python raises it between calls
                time.sleep(0.01)
        except KeyboardInterrupt:
            gate.set()
        print(rt.get(rt.adopt(values))[0])
    """)
    assert (result.stdout, result.stderr) == ("3.0\n", "")


def test_the_report_speaks_pythons_names(monkeypatch):
    monkeypatch.setenv("PLACID_REPORT", "1")
    result = run("""
        @placid.kernel
        def set_ones(i, cells):
            cells[i] = 1
        y = rt.adopt(numpy.zeros(1 << 17)).named("field")
        for _ in range(40):
            rt.parallel_for(set_ones, y.write(), box=y.bounds())
            rt.wait()
        print(rt.stats().report())
        rt.close()
    """)
    assert result.returncode == 0, result.stderr
    for report in (result.stdout, result.stderr):
        assert "set_ones" in report and '"field"' in report and "give wait() tasks_only" in report
        advised = set(re.findall(r"(\w+)\(", report))
        assert advised >= {"wait", "overwrite"}
        assert all(hasattr(placid.Runtime, x) or hasattr(placid.Array, x) for x in advised)
        assert not re.search(r"::|\{\}|kernel_task", report)

"""kill_and_restart.py KILLS COMMAND...: kills an example during its saves, again and again.

It must go on each time, and end with the same file as a run that was never stopped.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def partial_files(folder):
    return set(folder.glob("*.partial"))


def kill_all(leader):
    """mpirun gives each rank a process group of its own, but they stay in its session."""
    for each in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(each.name)) == leader:
                os.kill(int(each.name), signal.SIGKILL)


def kill_during_a_save(command, folder):
    """Returns whether a save was under way, or None if the run ended first."""
    seen = partial_files(folder)
    enough = len(seen) + random.randint(1, 4)
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as run:
        while len(seen) < enough:
            if run.poll() is not None:
                assert run.returncode == 0, run.stdout.read()
                return None
            seen |= partial_files(folder)
        time.sleep(random.uniform(0, 0.002))
        kill_all(run.pid)
        run.communicate()  # until every rank has gone
    return bool(partial_files(folder))


def main(kills, command, folder):
    whole, stopped = folder / "whole.h5", folder / "stopped.h5"
    subprocess.run([*command, "--save", whole], check=True)

    def going_on():
        return [*command, "--save", stopped, *(["--load", stopped] if stopped.exists() else [])]

    interrupted = 0
    for _ in range(20 * kills):
        was_saving = kill_during_a_save([*going_on(), "--save-every", "1"], folder)
        if was_saving is None:
            assert stopped.read_bytes() == whole.read_bytes()
            stopped.unlink()
        interrupted += bool(was_saving and stopped.exists())
        if interrupted == kills:
            break
    assert interrupted == kills, f"only {interrupted} saves were interrupted"
    subprocess.run(going_on(), check=True)
    assert stopped.read_bytes() == whole.read_bytes()
    assert not partial_files(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["TMPDIR"] = name  # for what a killed mpirun leaves
        main(int(sys.argv[1]), sys.argv[2:], Path(name))

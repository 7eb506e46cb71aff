"""The examples beside their C++ twins, the manual's programs, and a module of the user's own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

import placid

ROOT = Path(__file__).resolve().parents[2]
TWINS = Path(os.environ.get("PLACID_TEST_EXAMPLES", ROOT / "build/release/examples"))
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]

# The options, and the figures that must agree.
EXAMPLES = {
    "heat3d": (["--n", "18", "--steps", "9"], r"amplitude of (\S+)"),
    "conjugate_gradient": (["--n", "20"], r"iterations: (\d+)|residual: +(\S+)"),
    "mesh": (["--n", "24"], r"(\d+) (?:nodes|edges|steps)[,\n]|error: +([^,]+)"),
}


def output_of(*command, machine="host", folder=None):
    environment = {**os.environ, "PLACID_MACHINE": machine, "MPLBACKEND": "agg"}
    done = subprocess.run(
        command, env=environment, cwd=folder, capture_output=True, text=True, timeout=280
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_example(name, command, machine):
    options, pattern = EXAMPLES[name]
    ours = output_of(*command, *options, machine=machine)
    assert ours.count("(passed)") == 1
    if not (TWINS / name).exists():
        pytest.skip("the C++ examples have not been built")
    figures = [
        [float(each[each.lastindex]) for each in re.finditer(pattern, text)]
        for text in (ours, output_of(TWINS / name, *options))
    ]
    assert figures[0] and figures[0] == pytest.approx(figures[1], rel=1e-4)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_gives_the_answers_of_its_twin(name, any_machine):
    check_example(name, [sys.executable, "-B", ROOT / f"examples/python/{name}.py"], any_machine)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_gives_them_on_two_ranks(name, has_gpu):
    command = [*MPIRUN, sys.executable, "-B", ROOT / f"examples/python/{name}.py", "--mpi"]
    check_example(name, command, "cuda" if has_gpu else "sim:devices=4")


def blocks_of(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_tutorial_ends_in_its_picture(tmp_path):
    (tmp_path / "pattern.py").write_text("\n".join(blocks_of("python-tutorial.md", "python")))
    assert "of the cells" in output_of(sys.executable, "pattern.py", machine="", folder=tmp_path)
    made, shown = (matplotlib.image.imread(x / "pattern.png") for x in (tmp_path, ROOT / "docs"))
    np.testing.assert_allclose(made, shown, atol=0.02)


def test_the_manuals_programs_run(tmp_path, has_gpu):
    blocks = [x for x in blocks_of("python.md", "python") if has_gpu or "cupy" not in x]
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    output_of(sys.executable, "manual.py", machine="", folder=tmp_path)
    assert len(blocks) >= 4


def test_a_module_of_the_users_shares_runtimes_and_arrays(tmp_path, has_gpu):
    shutil.copytree(ROOT / "tests/python/extension", tmp_path, dirs_exist_ok=True)
    (tmp_path / "CMakeLists.txt").write_text(*blocks_of("python-extensions.md", "cmake"))
    found = f"-Dplacid_ROOT={placid.__path__[0]}", f"-DPython_EXECUTABLE={sys.executable}"
    output_of("cmake", f"-DFOR_GPUS={has_gpu}", "-G", "Ninja", *found, ".", folder=tmp_path)
    output_of("cmake", "--build", ".", folder=tmp_path)
    machine = "cuda:devices=2" if has_gpu else "sim:devices=2"
    assert output_of(sys.executable, "use.py", machine=machine, folder=tmp_path) == "done\n"

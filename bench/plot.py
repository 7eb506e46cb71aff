"""Draws the README's plot from the benchmarks' results: see docs/performance.md."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt

ROWS = {
    "multigrid_64": "Multigrid, 64³",
    "multigrid_256": "Multigrid, 256³",
    "weather": "Weather, 200 × 100",
    "nas_mg_S": "NAS MG, class S",
    "nas_mg_B": "NAS MG, class B",
    "cholesky": "Cholesky, n = 32768",
    "stencil_3d": "7-point stencil, 512³",
    "time_loop": "Time loop of small kernels",
    "round_trip": "Kernel, host task, kernel",
    "empty_task": "Empty task",
}
BASELINES = {
    "cudastf": ("CUDASTF", "#1f77b4"),
    "handwritten": ("plain CUDA", "#ff7f0e"),
    "own_graph": ("a hand-built graph", "#2ca02c"),
}


def medians(results: list[Path]) -> dict[str, float]:
    """By case, such as "triad/placid"."""
    times: defaultdict[str, list[float]] = defaultdict(list)
    for file in results:
        for run in json.loads(file.read_text())["benchmarks"]:
            if run["run_type"] == "iteration" and not run.get("error_occurred"):
                times["/".join(run["name"].split("/")[:2])].append(run["real_time"])
    return {case: median(each) for case, each in times.items()}


def draw(times: dict[str, float], picture: Path) -> None:
    figure, axes = plt.subplots(figsize=(8, 4.6), layout="constrained")
    rows = {row: title for row, title in ROWS.items() if f"{row}/placid" in times}
    for position, row in enumerate(rows):
        present = [each for each in BASELINES if f"{row}/{each}" in times]
        for nth, baseline in enumerate(present):
            ratio = times[f"{row}/{baseline}"] / times[f"{row}/placid"]
            name, colour = BASELINES[baseline]
            height = position + 0.4 * (nth - (len(present) - 1) / 2)
            axes.barh(height, ratio - 1, 0.36, left=1, color=colour)
            axes.text(max(ratio, 1) * 1.02, height, f"{ratio:.2f}× {name}", va="center", size=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(0.4, 18)
    axes.set_xticks([0.5, 1, 2, 4, 8, 16], ["0.5×", "1×", "2×", "4×", "8×", "16×"])
    axes.minorticks_off()
    axes.set_xlabel("Placid's speed over the baseline's, in one run; under 1× is slower")
    axes.set_yticks(range(len(rows)), list(rows.values()))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files of --benchmark_out")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    draw(medians(arguments.results), arguments.picture)

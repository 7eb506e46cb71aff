"""Draws the streams' tracks in a part of a PLACID_TRACE file, for docs/observing.md."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt


def draw(trace: Path, start: float, end: float, picture: Path) -> None:
    events = json.loads(trace.read_text())["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    slices = [
        each
        for each in events
        if each["ph"] == "X" and start - each["dur"] / 1e3 < each["ts"] / 1e3 < end
    ]
    shown = sorted({each["tid"] for each in slices})
    colours: dict[str, str] = {}
    figure, axes = plt.subplots(figsize=(9, 3.6), layout="constrained")
    for each in slices:
        kind = f"copy: {each['args']['reason']}" if each["cat"] == "copy" else each["name"]
        label = None if kind in colours else kind
        axes.barh(
            shown.index(each["tid"]),
            each["dur"] / 1e3,
            left=each["ts"] / 1e3,
            color=colours.setdefault(kind, f"C{len(colours)}"),
            edgecolor="white",
            linewidth=0.3,
            label=label,
        )
    axes.set_xlim(start, end)
    axes.set_xlabel("milliseconds")
    axes.set_yticks(range(len(shown)), [tracks[each] for each in shown])
    axes.invert_yaxis()
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("start", type=float, help="in milliseconds")
    parser.add_argument("end", type=float)
    parser.add_argument("picture", type=Path)
    draw(**vars(parser.parse_args()))

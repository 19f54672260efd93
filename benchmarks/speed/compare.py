"""Runs each workload on Chordal and on LangGraph, against one scripted model server."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

import psutil
from rig import HERE, Meter, model_server
from workloads import WORKLOADS

COLOURS = {"Chordal": "#2563eb", "LangGraph": "#9ca3af", "LangGraph, best shot": "#d1d5db"}


def measure(command, names, runs):
    """For each workload: seconds, CPU seconds and megabytes of each run, after one to warm up."""
    found = {}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as side:

        def run(name):
            print(name, file=side.stdin, flush=True)
            return float(side.stdout.readline())

        run("8 subtasks")
        for name in names:
            for _ in range(runs):
                with Meter(psutil.Process(side.pid)) as meter:
                    seconds = run(name)
                found.setdefault(name, []).append((seconds, meter.cpu, meter.megabytes))
            print(f"{name}: {cell(found[name])}", file=sys.stderr)
    return found


def median(runs):
    return statistics.median(seconds for seconds, _, _ in runs)


def cell(runs):
    seconds, cpu, megabytes = zip(*runs, strict=True)
    spread = f"**{median(runs):.2f} s** ({min(seconds):.2f} to {max(seconds):.2f})"
    return f"{spread}, {statistics.median(cpu):.1f} s CPU, {max(megabytes):.0f} MB"


def chart(found, names):
    scale = 480 / max(median(runs) for side in found.values() for runs in side.values())
    parts, top = [], 12
    for name in names:
        parts.append(f'<text x="110" y="{top + 13}" text-anchor="end">{name}</text>')
        for side, colour in COLOURS.items():
            seconds = median(found[side][name])
            size = f'width="{seconds * scale:.0f}" height="16"'
            parts.append(f'<rect x="120" y="{top}" {size} fill="{colour}"/>')
            place = f'x="{126 + seconds * scale:.0f}" y="{top + 13}"'
            parts.append(f"<text {place}>{seconds:.1f} s, {side}</text>")
            top += 18
        top += 12
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {top}" width="780"'
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join(
        [f'<svg {frame} font-family="sans-serif" font-size="13">', paper, *parts, "</svg>\n"]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="*", help=f"default: all of {list(WORKLOADS)}")
    parser.add_argument("--langgraph", help="the Python of LangGraph's environment")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    names = options.workload or list(WORKLOADS)
    with model_server() as url:
        sides = {"Chordal": [sys.executable, HERE / "chordal_side.py", url]}
        if options.langgraph:
            theirs = [options.langgraph, HERE / "langgraph_side.py", url]
            sides |= {"LangGraph": [*theirs, "durable"], "LangGraph, best shot": [*theirs, "best"]}
        found = {side: measure(command, names, options.runs) for side, command in sides.items()}
    print(f"| workload | limit | {' | '.join(found)} |\n|---|---|{'---|' * len(found)}")
    for name in names:
        cells = " | ".join(cell(side[name]) for side in found.values())
        print(f"| {name} | {WORKLOADS[name][2]} s | {cells} |")
    if options.chart:
        options.chart.write_text(chart(found, names))


if __name__ == "__main__":
    main()

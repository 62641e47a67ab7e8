"""A picture of one run over time, or of a sweep."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from kofn.simulator import model
from kofn.simulator.faults import KINDS
from kofn.simulator.scenario import OPERATIONS

Run = Mapping[str, Any]

# The Okabe-Ito colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#D55E00", "#555555")
_FAULT_COLOURS = dict(zip(KINDS, reversed(_COLOURS), strict=True))
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}


def draw(title: str, runs: Sequence[Run]) -> bytes:
    figure = Figure(figsize=(11, 6.5 if len(runs) == 1 else 4.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    if len(runs) == 1:
        above, below = figure.subplots(2, sharex=True, height_ratios=[3, 2])
        _operations(above, runs[0])
        _faults(below, runs[0])
    else:
        left, right = figure.subplots(1, 2)
        _sweep(left, right, runs)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()


def _operations(axes: Axes, run: Run) -> None:
    def scatter(rows: Sequence[Run], label: str, **style: Any) -> None:
        if rows:
            axes.scatter([row["start"] for row in rows], [row["ms"] for row in rows], label=label, **style)

    rows = run["operations"]
    for kind, colour in zip(OPERATIONS, _COLOURS, strict=False):
        served = [row for row in rows if row["kind"] == kind and row["result"] == model.SERVED]
        scatter(served, kind, s=10, color=colour)
    for results, label, style in (
        ((model.UNAVAILABLE,), "failed, explained", {"marker": "x", "s": 18, "color": "#777777", "linewidths": 1}),
        ((model.ROLLED_BACK,), model.ROLLED_BACK, {"marker": "v", "s": 30, "color": "black"}),
        (model.VIOLATIONS, "violation", {"marker": "*", "s": 120, "color": "red"}),
    ):
        scatter([row for row in rows if row["result"] in results], label, **style)
    axes.set(yscale="log", ylabel="latency (ms)")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    if rows:
        axes.legend(**_BESIDE)


def _faults(axes: Axes, run: Run) -> None:
    nodes = ["dealer", "combiner", *(f"p{place + 1}" for place in range(run["participants"]))]
    end = max((row["start"] + row["ms"] / 1000 for row in run["operations"]), default=1)
    for fault in run["faults"]:
        width = max(min(fault["end"], end) - fault["start"], end / 300)
        places = [nodes.index(node) for node in fault["nodes"]]
        axes.barh(places, width, left=fault["start"], height=0.7, color=_FAULT_COLOURS[fault["kind"]])
    shown = range(0, len(nodes), 1 + len(nodes) // 17)
    axes.set_yticks(shown, [nodes[place] for place in shown], fontsize=8)
    axes.set(ylim=(len(nodes) - 0.5, -0.5), xlim=(-end / 100, end * 1.01), xlabel="seconds")
    if kinds := [kind for kind in KINDS if any(fault["kind"] == kind for fault in run["faults"])]:
        axes.legend(handles=[Patch(color=_FAULT_COLOURS[kind], label=kind) for kind in kinds], **_BESIDE)


def _sweep(left: Axes, right: Axes, runs: Sequence[Run]) -> None:
    """The first of rate, n and k that varies goes across, with a line for each value of the others."""
    varied = [key for key in ("rate", "n", "k") if len({run[key] for run in runs}) > 1]
    across, *others = varied or ["rate"]
    kind = "recover" if all("recover" in run["summary"] for run in runs) else "all"
    lines: dict[str, list[Run]] = {}
    for run in sorted((run for run in runs if run["summary"]), key=lambda run: (run["n"], run["k"], run["rate"])):
        lines.setdefault(", ".join(f"{key} = {run[key]}" for key in reversed(others)) or "measured", []).append(run)
    for place, (label, line) in enumerate(lines.items()):
        style: dict[str, Any] = {
            "color": _COLOURS[place % len(_COLOURS)],
            "marker": "os^Dv"[place // len(_COLOURS) % 5],
        }
        spots = [run[across] for run in line]
        left.plot(spots, [run["summary"][kind]["availability"] for run in line], **style)
        right.plot(spots, [run["summary"][kind]["p50_ms"] for run in line], label=label, **style)
        if kind == "recover":
            left.plot(spots, [run["binomial"] for run in line], "--", color=style["color"], linewidth=1)
    left.set(ylim=(0, 1.03), ylabel=f"availability of {kind}" + " (dashed: binomial)" * (kind == "recover"))
    left.yaxis.set_major_formatter(PercentFormatter(1))
    right.set(ylabel=f"median latency of {kind} (ms)", ylim=(0, None))
    for axes in (left, right):
        axes.set_xlabel("fault rate" if across == "rate" else across)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=across != "rate", steps=[1, 2, 5, 10]))
    if lines:
        right.legend(**_BESIDE)

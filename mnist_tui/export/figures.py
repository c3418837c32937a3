"""The figures of a report, as the contents of SVG or PNG files."""

from __future__ import annotations

import io
import math
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from mnist_tui.analysis.calibration import Calibration
from mnist_tui.analysis.confusion import Confusion
from mnist_tui.drawing.axes import percent_label
from mnist_tui.drawing.chart import FLOOR
from mnist_tui.drawing.lines import abridged
from mnist_tui.runs import curves as measures
from mnist_tui.runs.differences import legends
from mnist_tui.runs.history import BLOWN_UP, History
from mnist_tui.sweeps.picture import Picture
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import dashed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

LOOKS: dict[str, dict[str, Any]] = {
    "test": {"marker": "o", "markersize": 3, "linewidth": 1.5},
    "validation": {"marker": "D", "markersize": 2, "linestyle": "--", "linewidth": 1.2},
    "training": {"alpha": 0.45, "linewidth": 1},
}
COLOURS = ("#0b66b8", "#c2570c", "#17783a", "#7d3fc4", "#666666", "#c22b36", "#008c8c", "#8a8400")
MOST_NUMBERED = 20  # classes
STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, and so any script
    "text.parse_math": False,  # a $ in a name is a dollar
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def _colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def _matplotlib() -> Any:
    """Its import fails on a backend that is not installed, such as the one that Jupyter names."""
    backend = os.environ.pop("MPLBACKEND", None)
    is_loaded = "matplotlib" in sys.modules
    try:
        matplotlib = import_module("matplotlib")
    finally:
        if backend is not None:
            os.environ["MPLBACKEND"] = backend
    if backend and not is_loaded:
        with suppress(ValueError):  # we need none, but the user's own figures may
            matplotlib.rcParams["backend"] = backend
    return matplotlib


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    with _matplotlib().rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # of glyphs
        from matplotlib.figure import Figure

        yield Figure((width, height), layout="constrained")


def _saved(figure: Figure, kind: str) -> bytes:
    undated = {"Date": None} if kind == "svg" else {}
    figure.savefig(content := io.BytesIO(), format=kind, dpi=200, metadata=undated)
    return content.getvalue()


def _as_percent(share: float, _position: float) -> str:
    return percent_label(share)


def _make_log(axis: Axis) -> None:
    """Every label is a plain number. Matplotlib's own are TeX, which is switched off here."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _add_legend(figure: Figure, entries: dict[str, dict[str, Any]]) -> None:
    """Under the axes, in as many columns as its longest label leaves room for."""
    from matplotlib.lines import Line2D

    names = [f" {plain(abridged(name, 110))}" for name in entries]  # a leading _ would hide one
    columns = max(1, 120 // (max(map(len, names)) + 10))
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(names) / columns))
    handles = [Line2D([], [], **look) for look in entries.values()]
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)


def curves(runs: Sequence[History], kind: str = "svg") -> bytes:
    """Loss and accuracy. A run with another kind of loss than the first has only its accuracy."""
    with _figure(8, 3.1) as figure:
        losses, accuracies = figure.subplots(1, 2)
        with_loss = [run for run in runs if measures.can_share_loss_axis([run, runs[0]])]
        for position, run in enumerate(runs):
            _draw_run(accuracies, run, "accuracy", _colour(position))
            if run in with_loss:
                _draw_run(losses, run, "loss", _colour(position))

        is_unsmoothed = measures.leave_out_smoothing(with_loss)
        losses.set(title="Loss, without label smoothing" if is_unsmoothed else "Loss", yscale="log")
        low, high = losses.get_ylim()
        high = min(high, BLOWN_UP * max(FLOOR, *(run.curve.first for run in with_loss)))
        losses.set_ylim(min(low, high / 5), high)
        _make_log(losses.yaxis)

        # The first few batches would flatten all the rest.
        ends = [row.test_accuracy for run in runs for row in run.epochs]
        lowest = max(0.0, 1 - 2.5 * (1 - min(ends, default=0)) - 0.02)
        accuracies.set(title="Accuracy", ylim=(lowest, 1 + (1 - lowest) / 50))
        accuracies.yaxis.set_major_formatter(_as_percent)
        for axes in (losses, accuracies):
            axes.set(xlabel="epoch", xlim=(0, None))
            axes.grid(alpha=0.25)

        ink = _colour(0) if len(runs) == 1 else "#444444"
        entries = {split: look | {"color": ink} for split, look in LOOKS.items()}
        if not any(run.info.has_validation for run in runs):
            del entries["validation"]
        if len(runs) > 1:
            for position, label in enumerate(legends(runs)):
                entries[f"{position + 1}: {label}"] = {"color": _colour(position), "linewidth": 4}
        _add_legend(figure, entries)
        return _saved(figure, kind)


def _draw_run(axes: Axes, run: History, measure: measures.Measure, colour: str) -> None:
    epochs_per_point = run.step / run.info.steps_per_epoch / 200
    lines = {
        "training": measures.training(run, measure, epochs_per_point),
        "validation": measures.held_out(run, measure, "validation"),
        "test": measures.held_out(run, measure, "test"),
    }
    for split, (epochs, values) in lines.items():
        heights = np.maximum(values, FLOOR) if measure == "loss" else values
        every = max(1, len(epochs) // 20)
        axes.plot(epochs, heights, color=colour, markevery=every, **LOOKS[split])


def sweep(picture: Picture, kind: str = "svg") -> bytes:
    with _figure(8, 3.4) as figure:
        axes = figure.subplots()
        for position, line in enumerate(picture.lines):
            if line.means:
                axes.plot(*np.transpose(line.means), color=_colour(position))
                axes.plot(*np.transpose(line.seeds), "o", color=_colour(position), ms=4, alpha=0.6)
        axes.set(title=picture.title, xlabel=dashed(picture.setting))
        axes.yaxis.set_major_formatter(_as_percent)
        axes.grid(alpha=0.25)
        if picture.names:
            axes.set_xticks(range(len(picture.names)), list(map(plain, picture.names)))
        elif picture.is_log:
            axes.set_xscale("log")
        looks: dict[str, dict[str, Any]] = {
            line.label: {"color": _colour(at)} for at, line in enumerate(picture.lines)
        }
        looks.pop("", None)
        if picture.diverged:
            looks["diverged"] = {"color": COLOURS[5], "marker": "x", "linestyle": ""}
            bottom = [axes.get_ylim()[0]] * len(picture.diverged)
            axes.plot(picture.diverged, bottom, **looks["diverged"])
        if picture.is_log:
            _make_log(axes.xaxis)
        if looks:
            _add_legend(figure, looks)
        return _saved(figure, kind)


def calibration(found: Calibration) -> bytes:
    with _figure(3.2, 3.2) as figure:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], ":", color="#888888")
        axes.plot(found.confidences, found.accuracies, "o-", color=COLOURS[0], ms=4, clip_on=False)
        axes.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1), aspect=1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_as_percent)
        return _saved(figure, "svg")


def confusion(matrix: Confusion, classes: Sequence[str]) -> bytes:
    """Shaded by the errors, which the diagonal would drown."""
    count = len(classes)
    errors = matrix.errors
    side = min(8, 2.6 + count / 4)
    with _figure(side, side - 0.2) as figure:
        axes = figure.subplots()
        names = [plain(abridged(name, 18)) for name in classes]
        axes.pcolormesh(errors, cmap="Reds", vmin=0, vmax=max(1, int(errors.max())) * 1.15)
        size = min(9, 400 / count)
        places = np.arange(count) + 0.5
        has_long_names = max(map(len, names)) > 2
        axes.set_xticks(places, names, rotation=90 if has_long_names else 0, size=size)
        axes.set_yticks(places, names, size=size)
        axes.set(xlabel="predicted", ylabel="true", aspect=1, ylim=(count, 0))
        for row, column in np.argwhere(matrix.counts) if count <= MOST_NUMBERED else ():
            if row == column:
                ink = COLOURS[2]
            elif errors[row, column] > 0.6 * errors.max():
                ink = "white"
            else:
                ink = "black"
            text = str(matrix.counts[row, column])
            axes.text(column + 0.5, row + 0.5, text, color=ink, size=7.5, ha="center", va="center")
        return _saved(figure, "svg")

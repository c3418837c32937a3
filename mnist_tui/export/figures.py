"""A report's figures, as addresses that hold the whole image."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from mnist_tui.analysis.confusion import Confusion
from mnist_tui.data.arrays import Pixels
from mnist_tui.drawing.lines import abridged
from mnist_tui.runs.curves import can_share_loss_axis
from mnist_tui.runs.history import History

COLOURS = ("#0b66b8", "#c2570c", "#17783a", "#7d3fc4", "#666666")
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


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def picture(pixels: Pixels) -> str:
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return _address("png", content.getvalue())


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # of glyphs
        yield


def _svg(figure: Figure) -> str:
    figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None})
    return _address("svg+xml", content.getvalue())


def curves(runs: Sequence[History], labels: Sequence[str]) -> str:
    """Loss and accuracy. The loss of a run that has another loss than the first is left out."""
    with _styled():
        figure = Figure((8, 3.3), layout="constrained")
        losses, accuracies = figure.subplots(1, 2)
        for number, run in enumerate(runs):
            colour = COLOURS[number % len(COLOURS)]
            epochs = np.arange(len(run.epochs)) + 1
            has_loss = can_share_loss_axis([run, runs[0]])
            dots = "o" if len(epochs) <= 20 else ""
            if has_loss and run.step:
                steps, smooth = run.curve.outline(run.step / 400)
                losses.plot(
                    steps / run.info.steps_per_epoch, smooth, color=colour, alpha=0.45, linewidth=1
                )
            lines = (("test", "-", 1), ("validation", "--", 1), ("train", "-", 0.45))
            for split, dashes, alpha in lines:
                look = {"color": colour, "alpha": alpha, "markersize": 3, "linewidth": 0.5 + alpha}
                for axes, measure in ((accuracies, "accuracy"), (losses, "loss")):
                    if axes is accuracies or (has_loss and split != "train"):
                        values = [getattr(row, f"{split}_{measure}") for row in run.epochs]
                        axes.plot(epochs, np.array(values, float), dots + dashes, **look)
        losses.set(title="Loss", xlabel="epoch", yscale="log", xlim=(0, None))
        accuracies.set(title="Accuracy", xlabel="epoch", xlim=(0, None))
        accuracies.yaxis.set_major_formatter(PercentFormatter(1))
        losses.yaxis.set_major_formatter("{x:g}")
        if np.ptp(np.log10(losses.get_ylim())) < 1.3:
            losses.set_yscale("linear")
        for axes in (losses, accuracies):
            axes.grid(alpha=0.25)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if len(runs) > 1:
            handles = [Line2D([], [], color=COLOURS[at % len(COLOURS)]) for at in range(len(runs))]
            names = [f" {abridged(label, 40)}" for label in labels]  # a leading _ would hide one
            figure.legend(handles, names, loc="outside lower center", ncols=3, frameon=False)
        return _svg(figure)


def confusion(matrix: Confusion, classes: Sequence[str]) -> str:
    """Shaded by the errors, which the diagonal would drown."""
    with _styled():
        count = len(classes)
        errors = matrix.errors
        side = min(8, 2.6 + count / 4)
        figure = Figure((side, side - 0.2), layout="constrained")
        axes = figure.subplots()
        names = [abridged(name, 18) for name in classes]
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
        return _svg(figure)

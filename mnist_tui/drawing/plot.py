"""The one place that calls plotext.

Its compiled kernel aborts the process on a NaN or a point far out of range. So every point is
first mapped into the unit square here, and logarithms are taken here too.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from rich.style import Style
from rich.text import Text

from mnist_tui.data.arrays import Floats
from mnist_tui.drawing.lines import Lines

_ESCAPE = re.compile(r"\x1b\[([0-9;]*)m")


def round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20… (or tenths of them) that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(m * power for m in (1, 2, 5, 10) if m * power >= least * (1 - 1e-9))


def linear_ticks(high: float, most: int) -> list[float]:
    """At most `most` evenly spaced ticks from 0 up to `high`."""
    step = round_step(high / max(1, most - 1))
    return [count * step for count in range(math.floor(high / step + 1e-9) + 1)]


def log_ticks(low: float, high: float, most: int) -> list[float]:
    """At most `most` round ticks between two positive limits, as dense as fits."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for multiples in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [m * 10.0**p for p in powers for m in multiples if low <= m * 10.0**p <= high]
        if len(ticks) <= most:
            return ticks
    return ticks[:: math.ceil(len(ticks) / max(1, most))]


def tick_label(value: float) -> str:
    return f"{value:.6g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[float]
    is_log: bool = False

    def place(self, values: ArrayLike) -> Floats:
        """Positions from 0 to 1. NaN stays NaN."""
        inside = np.clip(np.asarray(values, float), self.low, self.high)
        if self.is_log:
            return np.asarray(np.log(inside / self.low) / np.log(self.high / self.low))
        return np.asarray((inside - self.low) / (self.high - self.low))


@dataclass(frozen=True)
class Series:
    x: ArrayLike
    y: ArrayLike
    style: Style
    marker: str = "braille"
    is_joined: bool = True


def plot(series: Sequence[Series], x: Axis, y: Axis, size: tuple[int, int], frame: Style) -> Lines:
    """Later series are drawn over earlier ones."""
    import plotext  # late: it is slow to load, and the first frame has nothing to plot

    figure = plotext.figure
    plotext.terminal.limit(False, False)
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(*size)
    figure.axes(False, axis="x", side="upper")
    figure.axes(False, axis="y", side="right")
    for name, axis in (("x", x), ("y", y)):
        figure.ruler(name).lim(0, 1)
        figure.ruler(name).ticks(axis.place(axis.ticks).tolist(), list(map(tick_label, axis.ticks)))
    # Each series is painted with its number, which is then swapped for its style.
    styles = {"0": frame}
    for colour, each in enumerate(series, start=16):
        points = np.stack([x.place(each.x), y.place(each.y)])
        across, up = points[:, np.isfinite(points).all(0)].tolist()
        if across:
            marker = plotext.marker(each.marker, pixel=plotext.pixel(foreground=colour))
            signal = figure.signal(across, up, marker=marker)
            figure.draw(signal.lines() if each.is_joined else signal)
            styles[f"38;5;{colour}"] = each.style
    return [_restyled(line, styles) for line in figure.build().string().splitlines()]


def _restyled(line: str, styles: dict[str, Style]) -> Text:
    parts = ["0", *_ESCAPE.split(line)]
    pairs = zip(parts[1::2], parts[::2], strict=True)
    return Text.assemble(*((text, styles.get(code, styles["0"])) for text, code in pairs if text))

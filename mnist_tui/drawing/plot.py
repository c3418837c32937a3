"""The one place that calls plotext.

Its compiled kernel aborts the process on a NaN or a point far out of range, and gives all the dots
of a cell one colour. So curves are turned into dots here, and each cell is given to one curve.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from rich.style import Style
from rich.text import Text

from mnist_tui.data.arrays import Floats, Ints
from mnist_tui.drawing.lines import Lines

_ESCAPE = re.compile(r"\x1b\[([0-9;]*)m")
CELL = np.array([2, 4])  # braille dots across and up
LINES = ("line", "dashes")
RULE = "┊"


def round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20… (or tenths of them) that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(m * power for m in (1, 2, 5, 10) if m * power >= least * (1 - 1e-9))


def linear_ticks(high: float, most: int, low: float = 0.0) -> list[float]:
    """At most `most` round, evenly spaced ticks between two limits."""
    step = round_step((high - low) / max(1, most - 1))
    first = math.ceil(low / step - 1e-9)
    last = math.floor(high / step + 1e-9)
    return [count * step for count in range(first, last + 1)]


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


def percent_label(share: float) -> str:
    return f"{100 * share:.6g}%"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[float]
    is_log: bool = False
    label: Callable[[float], str] = tick_label

    def place(self, values: ArrayLike, dots: int) -> Ints:
        """The dot that each value falls on: −1 below the axis, and `dots` above it."""
        at = np.asarray(values, float)
        low, high = self.low, self.high
        if self.is_log:
            at = np.log(np.maximum(at, 1e-300))
            low, high = math.log(low), math.log(high)
        share = np.clip((at - low) / (high - low), -1, 2)
        places: Ints = np.clip(np.floor(share * dots), 0, dots - 1).astype(int)
        places[share > 1 + 1e-9] = dots
        places[share < -1e-9] = -1
        return places


@dataclass(frozen=True)
class Series:
    x: ArrayLike
    y: ArrayLike
    style: Style
    pen: str = "line"  # or "dashes", "dots", RULE for upright lines, or a mark for each point


def _joined(points: Ints, top: int) -> Ints:
    """N×2 dots along a line. A long stretch to a point off the chart would be a guess."""
    moves = np.diff(points, axis=0)
    is_off = (points[:, 1] < 0) | (points[:, 1] >= top)
    is_guess = (is_off[1:] | is_off[:-1]) & (np.abs(moves[:, 0]) > 2 * CELL[0])
    lengths = np.where(is_guess, 0, np.abs(moves).max(1, initial=0))
    stretch = np.repeat(np.arange(len(moves)), lengths)
    starts = lengths.cumsum() - lengths
    along = (np.arange(len(stretch)) - starts[stretch]) / lengths[stretch]
    between = np.rint(points[stretch] + along[:, None] * moves[stretch]).astype(int)
    return np.concatenate([points, between])


def _strokes(each: Series, x: Axis, y: Axis, size: Ints) -> list[tuple[Series, Ints]]:
    """A series' dots, and arrows where it leaves the chart."""
    values: Floats = np.array([each.x, each.y], float)
    across, up = values[:, ~np.isnan(values).any(0)]
    points = np.stack([x.place(across, size[0]), y.place(up, size[1])], 1)
    points = points[(points[:, 0] >= 0) & (points[:, 0] < size[0])]
    if each.pen == RULE:
        dots = [(at, row) for at in points[:, 0] for row in range(0, size[1], CELL[1])]
        return [(each, np.array(dots, int).reshape(-1, 2))]
    above = points[points[:, 1] >= size[1]] - (0, 1)
    below = points[points[:, 1] < 0] + (0, 1)
    if each.pen in LINES:
        points = _joined(points, size[1])
    if each.pen == "dashes":
        points = points[points[:, 0] % 6 < 4]
    inside = points[(points[:, 1] >= 0) & (points[:, 1] < size[1])]
    strokes = [(each, inside), (Series((), (), each.style, "↑"), above)]
    if each.pen != "dots":
        strokes.append((Series((), (), each.style, "↓"), below))
    return strokes


def _owners(strokes: list[tuple[Series, Ints]], cells: Ints) -> Ints:
    """Which stroke is seen in each cell: marks over lines over dots. Lines take turns."""
    ranks = {"dots": 1, RULE: 2, "line": 3, "dashes": 3}
    claims = np.zeros((len(strokes), *cells), int)
    for claim, (each, dots) in zip(claims, strokes, strict=True):
        claim[tuple((dots // CELL).T)] = ranks.get(each.pen, 4)
    is_top = claims == claims.max(0)
    count = is_top.sum(0)
    turn = np.where(claims.max(0) == 3, np.arange(cells[0])[:, None] // 2 % count, count - 1)
    return np.asarray((is_top.cumsum(0) > turn).argmax(0))


def plot(series: Sequence[Series], x: Axis, y: Axis, size: tuple[int, int], frame: Style) -> Lines:
    import plotext  # late: it is slow to load, and the first frame has nothing to plot

    labels = [y.label(tick) for tick in y.ticks] or [""]
    margin = max(map(len, labels))
    cells = np.maximum(1, np.array(size) - (margin + 1, 2))
    dots = cells * CELL

    figure = plotext.figure
    plotext.terminal.limit(width=False, height=False)
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(*size)
    figure.axes(active=False, axis="x", side="upper")
    figure.axes(active=False, axis="y", side="right")
    texts = list(map(x.label, x.ticks)), [label.rjust(margin) for label in labels]
    for name, axis, count, text in zip("xy", (x, y), dots, texts, strict=True):
        figure.ruler(name).lim(-0.5, count - 0.5)
        figure.ruler(name).alignment(lim="edge")
        figure.ruler(name).ticks(axis.place(axis.ticks or [axis.low], count).tolist(), text)

    strokes = []
    for each in series:
        strokes += [(part, found) for part, found in _strokes(each, x, y, dots) if len(found)]
    owners = _owners(strokes, cells) if strokes else cells
    styles = {"0": frame}  # each stroke is painted with its number, which is swapped for its style
    for number, (each, found) in enumerate(strokes):
        seen = np.unique(found[owners[tuple((found // CELL).T)] == number], axis=0)
        if len(seen):
            pen = "braille" if len(each.pen) > 1 else each.pen
            colour = 16 + number
            marker = plotext.marker(pen, pixel=plotext.pixel(foreground=colour))
            figure.draw(figure.signal(*seen.T.tolist(), marker=marker))
            styles[f"38;5;{colour}"] = each.style
    return [_restyled(line, styles) for line in figure.build().string().splitlines()]


def _restyled(line: str, styles: dict[str, Style]) -> Text:
    parts = ["0", *_ESCAPE.split(line)]  # each colour's code, and then the text in that colour
    restyled = Text()
    for code, text in zip(parts[::2], parts[1::2], strict=True):
        restyled.append(text, styles.get(code, styles["0"]))
    return restyled

"""Axes whose ticks are round values, a whole and equal number of cells apart."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from mnist_tui.data.arrays import Floats

THIRD = 1 / 3  # of a decade, for ticks at 1, 2 and 5
WIDEST_THIRD = 4  # cells; any further apart, those would be seen to be uneven
SLACK = 1e-6  # in ticks, for rounding


def tick_label(value: float) -> str:
    return f"{value:.6g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def percent_label(share: float) -> str:
    return f"{100 * share:.6g}%"


@dataclass(frozen=True)
class Axis:
    """The values that must be in view. A log axis shows at least a decade."""

    low: float
    high: float
    is_log: bool = False
    label: Callable[[float], str] = tick_label
    is_flipped: bool = False  # with the high values at the bottom
    least_step: float = 0.0  # between ticks, such as 1 for whole numbers
    most_step: float = math.inf  # such as 1, where every place has a name

    def position(self, values: ArrayLike) -> Floats:
        """Along an even scale: in decades, if it is a log axis."""
        at = np.asarray(values, float)
        if self.is_log:
            at = np.log10(np.maximum(at, 1e-300))
        return -at if self.is_flipped else at

    def value(self, position: float) -> float:
        """That of a tick. On a log axis, 3.16 is rounded to 3, and 4.64 to 5."""
        at = -position if self.is_flipped else position
        return float(f"{10**at:.1g}") if self.is_log else at + 0.0


@dataclass(frozen=True)
class Ruler:
    """An axis laid over some cells."""

    axis: Axis
    start: float  # the position of the first cell's middle
    density: float  # cells for each unit of position
    ticks: tuple[float, ...] = ()

    def cells(self, values: ArrayLike) -> Floats:
        """How far along each value lies. The first cell runs from 0 to 1."""
        return np.asarray((self.axis.position(values) - self.start) * self.density + 0.5)

    @property
    def labels(self) -> list[str]:
        return list(map(self.axis.label, self.ticks))


def _steps(axis: Axis, span: float) -> Iterator[float]:
    """The distances that ticks may have, from the finest up."""
    if axis.is_log:
        yield from (THIRD, 0.5)
        yield from count(1)
    for power in count(math.floor(math.log10(span)) - 2):
        yield from (step for m in (1, 2, 5) if (step := m * 10.0**power) >= axis.least_step)


def ruled(axis: Axis, cells: int, least_gap: int) -> Ruler:
    """The ruler that spreads `axis` over the most of these cells, with ticks `least_gap` apart."""
    least = min(axis.low, axis.high / 10) if axis.is_log else axis.low
    low, high = sorted(axis.position([least, axis.high]).tolist())
    span = high - low or 1.0

    rulers: list[Ruler] = []
    for step in _steps(axis, span):
        gap = math.floor(max(1, cells - 1) * step / span + SLACK)
        if step == THIRD:
            gap = min(gap, WIDEST_THIRD)
        if gap < (least_gap if step < axis.most_step else 1):
            continue
        density = gap / step
        start = round(low * density) / density  # so that ticks fall on the middles of cells
        if axis.is_log and not axis.is_flipped:  # spare room is left for a loss to fall into
            start = (round(high * density) - (cells - 1)) / density
        first = math.ceil(start / step - SLACK)
        last = math.floor((start + (cells - 1) / density) / step + SLACK)
        if rulers and (last - first < 2 or len(rulers) == 3 or step > axis.most_step):
            break
        ticks = tuple(axis.value(number * step) for number in range(first, last + 1))
        rulers.append(Ruler(axis, start, density, ticks))
    # A finer step is kept unless a coarser one uses the room much better.
    best = max(ruler.density for ruler in rulers)
    chosen = next(
        ruler for ruler in rulers if ruler.density >= (0.7 if axis.is_log else 0.87) * best
    )
    if axis.is_log:
        return chosen
    return replace(chosen, ticks=tuple(t for t in chosen.ticks if t <= axis.high + span * SLACK))

"""Round numbers for a chart's axes."""

import math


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

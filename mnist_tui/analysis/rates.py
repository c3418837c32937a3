"""Reading a range test: a short run in which the rate rises with every batch."""

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from mnist_tui.data.arrays import Floats

REACH = 2  # batches on each side of a running median
FLOOR = 0.1  # of the whole fall: losses this near the lowest make up the valley's floor
LEAST_FALL = 0.03


class RateTest(Struct, frozen=True, eq=False):
    rates: Floats
    losses: Floats  # each batch's, from before its update
    suggested: float | None  # None if the loss never fell

    def verdict(self) -> str:
        if self.suggested is None:
            low, high = self.rates[0], self.rates[-1]
            return f"No rate from {low:.1g} to {high:.1g} lowers the loss in so few batches."
        floor = valley(self.rates, self.losses)
        lowest = self.rates[trend(self.losses).argmin()]
        return (
            f"Suggested rate: {self.suggested:g}. The loss is lowest at {lowest:.2g}, "
            f"and near that from {floor[0]:.2g} to {floor[-1]:.2g}."
        )


def trend(losses: Floats) -> Floats:
    windows = sliding_window_view(np.pad(losses, REACH, "edge"), 2 * REACH + 1)
    return np.asarray(np.median(windows, 1))


def valley(rates: Floats, losses: Floats) -> Floats:
    """The rates of the lowest stretch, before the loss climbs past where it began."""
    level = trend(losses)
    start = losses[:10]
    first = float(np.median(start))
    noise = max(LEAST_FALL * first, float(np.abs(np.diff(start)).mean()))
    has_fallen = np.minimum.accumulate(level) < first - 2 * noise
    is_over = np.logical_or.accumulate(has_fallen & (level > first + noise))
    level = level[~is_over]
    fall = first - level.min()
    if fall <= noise:
        return rates[:0]
    return np.asarray(rates[~is_over][level <= level.min() + FLOOR * fall])


def suggest(rates: Floats, losses: Floats, schedule: str, steps_per_epoch: int) -> float | None:
    """A rate that never falls leaves its noise in the weights: the longer the epoch, the lower."""
    if not len(floor := valley(rates, losses)):
        return None
    middle = np.exp(np.log(floor).mean())  # the geometric mean, as the rates grow by a factor
    margin = max(1.0, steps_per_epoch / 100) ** 0.6 if schedule == "constant" else 1.0
    return float(f"{middle / (1.5 * margin):.2g}")

"""A loss curve of any length, summarised in fixed space so that drawing it takes fixed time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mnist_tui.arrays import Floats

BUCKETS = 4096
SMOOTHING = np.array([1.0, 3.0, 4.0, 3.0, 1.0])


@dataclass(frozen=True)
class Outline:
    """A curve reduced to a few points. `low` and `high` keep the spikes."""

    steps: Floats
    low: Floats
    high: Floats
    smooth: Floats


class Curve:
    """The lowest, highest and total loss in each bucket of `width` consecutive steps."""

    def __init__(self) -> None:
        self.length = 0
        self._width = 1
        self._low = np.full(BUCKETS, np.inf)
        self._high = np.full(BUCKETS, -np.inf)
        self._total = np.zeros(BUCKETS)

    def extend(self, losses: Sequence[float]) -> None:
        start, self.length = self.length, self.length + len(losses)
        while self.length > self._width * BUCKETS:
            self._merge_pairs()
        buckets = np.arange(start, self.length) // self._width
        values = np.array(losses)
        np.minimum.at(self._low, buckets, values)
        np.maximum.at(self._high, buckets, values)
        np.add.at(self._total, buckets, values)

    def _merge_pairs(self) -> None:
        self._width *= 2
        for values, merge, empty in (
            (self._low, np.minimum, np.inf),
            (self._high, np.maximum, -np.inf),
            (self._total, np.add, 0.0),
        ):
            values[: BUCKETS // 2] = merge(values[::2], values[1::2])
            values[BUCKETS // 2 :] = empty

    def outline(self, steps_per_point: float) -> Outline:
        """One point for about every `steps_per_point` steps. The curve must not be empty."""
        used = -(-self.length // self._width)
        starts = np.unique(np.arange(0, used, max(1, steps_per_point / self._width)).astype(int))
        edges = np.append(starts * self._width, self.length)
        counts = np.diff(edges)
        # A weighted mean of the steps nearby: unlike a running average, it has no starting value
        # to be biased toward.
        totals = np.add.reduceat(self._total[:used], starts)
        smooth = np.convolve(totals, SMOOTHING)[2:-2] / np.convolve(counts, SMOOTHING)[2:-2]
        return Outline(
            steps=edges[:-1] + (counts + 1) / 2,
            low=np.minimum.reduceat(self._low[:used], starts),
            high=np.maximum.reduceat(self._high[:used], starts),
            smooth=smooth,
        )

"""How each test image has fared over a run's epochs."""

import numpy as np

from mnist_tui.analysis.evaluation import scores
from mnist_tui.data.arrays import Mask
from mnist_tui.runs.history import History

NEVER = np.iinfo(np.int32).max


class Past:
    """Each epoch's logits are read only once, and only when they are needed."""

    def __init__(self, run: History) -> None:
        self._run = run
        self._first_right = np.full(len(run.labels), NEVER)  # the epoch, for each sample
        self._scanned = 0  # how many epochs that covers

    def right_by(self, epoch: int) -> Mask:
        """Which samples were right in this epoch or an earlier one."""
        labels = self._run.labels
        while self._scanned < epoch:
            waiting = np.flatnonzero(self._first_right == NEVER)  # soon only a few
            logits = self._run.logits(self._scanned + 1)[waiting]
            self._scanned += 1
            self._first_right[waiting[logits.argmax(1) == labels[waiting]]] = self._scanned
        return self._first_right <= epoch

    def true_scores(self, sample: int, most: int) -> list[float]:
        """A sample's true-class score in up to `most` epochs, evenly spread over the run."""
        run = self._run
        count = len(run.epochs)
        epochs = np.linspace(count, 1, min(most, count)).round().astype(int)[::-1]
        logits = [run.logits(int(epoch))[sample].copy() for epoch in epochs]
        return [float(scores(each, run.settings)[run.labels[sample]]) for each in logits]

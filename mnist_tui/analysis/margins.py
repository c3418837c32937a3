"""How far each sample's label has led the other classes, on average over a run.

A model learns the rule before it memorises the exceptions, so a wrong label trails for most of
training, even if it leads at the end (Pleiss and others, 2020, "area under the margin").
"""

import numpy as np

from mnist_tui.data.arrays import Floats, Ints, Tensors

FURTHEST = 20  # so that a few steps of a blow-up don't outweigh the rest


def margins(logits: Floats, labels: Ints) -> Floats:
    """The label's logit less the largest other."""
    rows = np.arange(len(labels))
    others = np.array(logits.T, order="C")  # classes×N, since a max down columns is the faster
    own = others[labels, rows]
    others[labels, rows] = -np.inf
    with np.errstate(all="ignore"):  # a run may have diverged
        return np.asarray(np.nan_to_num(own - others.max(0)).clip(-FURTHEST, FURTHEST))


class Margins:
    """For each split, a running total and a count for each sample."""

    def __init__(self, sizes: dict[str, int], saved: Tensors) -> None:
        self.totals = {
            split: np.array(saved[split]) if split in saved else np.zeros((2, size), np.float32)
            for split, size in sizes.items()
        }

    def add(self, split: str, samples: Ints, logits: Floats, labels: Ints) -> None:
        total, count = self.totals[split]
        np.add.at(total, samples, margins(logits, labels))  # in order, however it is batched
        np.add.at(count, samples, np.float32(1))

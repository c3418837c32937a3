"""Which test images to look at, and in what order: array operations on one evaluation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mnist_tui.analysis.scores import sample_losses, scores
from mnist_tui.data.arrays import Floats, Ints, Mask
from mnist_tui.settings.definition import Settings


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's outputs for the whole test set."""

    logits: Floats  # N×classes
    labels: Ints
    settings: Settings

    @cached_property
    def predicted(self) -> Ints:
        return np.asarray(self.logits.argmax(1))

    @cached_property
    def right(self) -> Mask:
        return np.asarray(self.predicted == self.labels)

    @cached_property
    def confidence(self) -> Floats:
        return np.asarray(scores(self.logits, self.settings).max(1))

    @cached_property
    def losses(self) -> Floats:
        return sample_losses(self.logits, self.labels, self.settings)

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def mistakes(self) -> int:
        return int((~self.right).sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the recalls of the classes that are present."""
        counts = np.bincount(self.labels)
        return float((np.bincount(self.labels, self.right)[counts > 0] / counts[counts > 0]).mean())

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())


@dataclass(frozen=True)
class Outcomes:
    """What a filter may draw on. The past is only worked out if a filter asks for it."""

    now: Evaluation
    right_before: Callable[[], Mask]  # in any epoch so far
    other: Evaluation | None  # of run A, when this one is compared with it


@dataclass(frozen=True)
class Filter:
    about: str
    keep: Callable[[Outcomes], Mask]
    needs_other: bool = False


FILTERS = {
    "all": Filter("Every test image.", lambda e: np.ones_like(e.now.right)),
    "mistakes": Filter("The images it gets wrong.", lambda e: ~e.now.right),
    "right": Filter("The images it gets right.", lambda e: e.now.right),
    "forgotten": Filter("Right once, wrong now.", lambda e: ~e.now.right & e.right_before()),
    "never right": Filter("Wrong in every epoch.", lambda e: ~e.now.right & ~e.right_before()),
    "fixed": Filter(
        "Wrong in A, right in B.", lambda e: e.now.right & ~(e.other or e.now).right, True
    ),
    "broken": Filter(
        "Right in A, wrong in B.", lambda e: ~e.now.right & (e.other or e.now).right, True
    ),
}


@dataclass(frozen=True)
class Order:
    about: str
    keys: Callable[[Evaluation], tuple[Floats | Mask, ...]]  # the last key sorts first


ORDERS = {
    "index": Order("As in the test set.", lambda now: ()),
    "confident mistakes": Order(
        "Mistakes first, the surest at the front.", lambda now: (-now.confidence, now.right)
    ),
    "least sure": Order("The lowest top score first.", lambda now: (now.confidence,)),
    "highest loss": Order("The largest loss first.", lambda now: (-now.losses,)),
}


@dataclass(frozen=True)
class Selection:
    show: str = "all"
    true: int | None = None
    predicted: int | None = None
    order: str = "index"

    def indices(self, outcomes: Outcomes) -> Ints:
        now = outcomes.now
        keep = FILTERS[self.show].keep(outcomes)
        if self.true is not None:
            keep = keep & (now.labels == self.true)
        if self.predicted is not None:
            keep = keep & (now.predicted == self.predicted)
        chosen = np.flatnonzero(keep)
        keys = [key[chosen] for key in ORDERS[self.order].keys(now)]
        return chosen[np.lexsort(keys)] if keys else chosen

    def describe(self, classes: tuple[str, ...]) -> str:
        parts = [self.show]
        if self.true is not None:
            parts.append(f"true {classes[self.true]}")
        if self.predicted is not None:
            parts.append(f"predicted {classes[self.predicted]}")
        return ", ".join(parts[1:] if self.show == "all" and parts[1:] else parts)

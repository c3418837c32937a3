"""Which images to look at, and in what order: array operations on one evaluation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.data.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Rival:
    """Run A's results, lined up with the test images and classes of run B."""

    is_shared: Mask  # whether A was tested on the image too
    labels: Ints  # the newer run's; −1 for a class that B lacks
    right: Mask
    scores: Floats
    answers: NDArray[np.str_]

    def fixed(self, now: Evaluation) -> Mask:
        return np.asarray(self.is_shared & ~self.right & (now.predicted == self.labels))

    def broken(self, now: Evaluation) -> Mask:
        return np.asarray(self.is_shared & self.right & (now.predicted != self.labels))


@dataclass(frozen=True)
class Outcomes:
    """What a filter may draw on. The past is only worked out if a filter asks for it."""

    now: Evaluation
    right_before: Callable[[], Mask]  # in any epoch so far
    other: Rival | None
    flagged: Sequence[int] = ()  # by the audit, for the filter in use


@dataclass(frozen=True)
class Filter:
    about: str
    keep: Callable[[Outcomes], Mask | Ints]  # or the samples themselves, in an order of its own
    needs: Literal["", "past", "other", "audit"] = ""
    kinds: tuple[str, ...] = ()  # of the audit's findings


def _of_audit(about: str, *kinds: str) -> Filter:
    return Filter(about, lambda outcomes: np.array(outcomes.flagged, int), "audit", kinds)


def _fixed(outcomes: Outcomes) -> Mask:
    if outcomes.other is None:
        return np.zeros_like(outcomes.now.right)
    return outcomes.other.fixed(outcomes.now)


def _broken(outcomes: Outcomes) -> Mask:
    if outcomes.other is None:
        return np.zeros_like(outcomes.now.right)
    return outcomes.other.broken(outcomes.now)


FILTERS = {
    "all": Filter("Every image.", lambda e: np.ones_like(e.now.right)),
    "mistakes": Filter("The images it gets wrong.", lambda e: ~e.now.right),
    "right": Filter("The images it gets right.", lambda e: e.now.right),
    "forgotten": Filter(
        "Right once, wrong now.", lambda e: ~e.now.right & e.right_before(), "past"
    ),
    "never right": Filter(
        "Wrong in every epoch.", lambda e: ~e.now.right & ~e.right_before(), "past"
    ),
    "suspect": _of_audit("Labels that are likely wrong, worst first.", "label"),
    "copies": _of_audit("Duplicates, and leaks from training.", "leak", "duplicate"),
    "odd": _of_audit("Blank frames, and photos of other things.", "blank", "stray"),
    "fixed": Filter("Wrong in A, right in B.", _fixed, "other"),
    "broken": Filter("Right in A, wrong in B.", _broken, "other"),
}


@dataclass(frozen=True)
class Order:
    about: str
    keys: Callable[[Evaluation], tuple[Floats | Mask, ...]]  # the last key sorts first


ORDERS = {
    "index": Order("As in the dataset, or as the audit ranks them.", lambda now: ()),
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
        chosen = np.flatnonzero(keep) if keep.dtype == bool else np.asarray(keep, int)
        if self.true is not None:
            chosen = chosen[now.labels[chosen] == self.true]
        if self.predicted is not None:
            chosen = chosen[now.predicted[chosen] == self.predicted]
        keys = [key[chosen] for key in ORDERS[self.order].keys(now)]
        return chosen[np.lexsort(keys)] if keys else chosen

    def describe(self, classes: tuple[str, ...]) -> str:
        parts = [] if self.show == "all" else [self.show]
        if self.true is not None:
            parts.append(f"true {classes[self.true]}")
        if self.predicted is not None:
            parts.append(f"predicted {classes[self.predicted]}")
        return ", ".join(parts) or "all"


MISTAKES = Selection("mistakes", order="confident mistakes")

"""How a run does on a labelled set."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mnist_tui.analysis.confusion import Confusion
from mnist_tui.analysis.evaluation import Evaluation
from mnist_tui.analysis.significance import wilson_interval
from mnist_tui.data.sources import Source

MOST_CONFUSIONS = 5


@dataclass(frozen=True)
class ClassScore:
    count: int
    precision: float | None  # None if it is never predicted
    recall: float | None  # None if it has no images


@dataclass(frozen=True)
class Outcome:
    source: Source | None
    truth: str
    prediction: str
    confidence: float


@dataclass(frozen=True)
class Scorecard:
    epoch: int | None  # of the weights; None between two epochs
    images: int
    seen: int  # other images, which were left out because the run trained on them
    accuracy: float
    interval: tuple[float, float]  # 95%
    balanced_accuracy: float
    loss: float
    classes: dict[str, ClassScore]
    confusions: list[tuple[str, str, int]]  # the worst: truth, prediction and count
    notes: list[str]
    samples: list[Outcome] = field(repr=False)


def scorecard(
    found: Evaluation,
    names: tuple[str, ...],
    sources: Sequence[Source | None],
    epoch: int | None,
    notes: list[str],
    seen: int = 0,
) -> Scorecard:
    matrix = Confusion.of(found)
    count = len(found.labels)
    columns = (each.tolist() for each in (found.labels, found.predicted, found.confidence))
    return Scorecard(
        epoch=epoch,
        images=count,
        seen=seen,
        accuracy=found.accuracy,
        interval=wilson_interval(count - found.mistakes, count),
        balanced_accuracy=found.balanced_accuracy,
        loss=found.loss,
        classes={
            name: ClassScore(int(matrix.counts[at].sum()), matrix.precision(at), matrix.recall(at))
            for at, name in enumerate(names)
        },
        confusions=[(names[a], names[b], n) for a, b, n in matrix.worst_pairs(MOST_CONFUSIONS)],
        notes=notes,
        samples=[
            Outcome(source, names[truth], names[predicted], confidence)
            for source, truth, predicted, confidence in zip(sources, *columns, strict=True)
        ],
    )

"""What the training loop reports. The `Record` events are also a run's log, one to a line."""

from collections.abc import Callable, Container, Generator, Iterable
from typing import Any, Literal, cast

from msgspec import Struct

from mnist_tui.analysis.step_report import StepReport
from mnist_tui.data.arrays import Floats, Tensors
from mnist_tui.text.figures import as_text, dashed

State = Literal["training", "paused", "stopped", "finished", "diverged", "failed"]
UNDER_WAY = ("training", "paused")
DONE = ("finished", "diverged")


class Position(Struct):
    """How far a run has come, with the sums of the epoch under way."""

    step: int = 0
    loss_sum: float = 0.0
    correct: int = 0
    seconds: float = 0.0


class Event(Struct, frozen=True, tag_field="event", tag=str.lower, omit_defaults=True):
    pass


class Steps(Event, frozen=True):
    """The losses of consecutive batches, the last of which is number `step`."""

    step: int
    losses: tuple[float, ...]
    images: int
    seconds: float
    accuracies: tuple[float, ...] = ()  # of the same batches; formats 1 to 4 lack them
    plain_losses: tuple[float, ...] = ()  # without label smoothing, where the run has any


class Epoch(Event, frozen=True):
    epoch: int
    train_loss: float
    train_accuracy: float
    test_loss: float
    test_accuracy: float
    mistakes: int
    seconds: float
    eval_seconds: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    balanced_accuracy: float | None = None  # on the test set, where the classes are unbalanced
    plain_test_loss: float | None = None  # without label smoothing, where the run has any
    plain_validation_loss: float | None = None


class Changed(Event, frozen=True):
    """Settings edited after `step` batches."""

    step: int
    values: dict[str, Any]

    def __str__(self) -> str:
        return ", ".join(f"{dashed(k)} {as_text(v)}" for k, v in self.values.items())


class Status(Event, frozen=True):
    state: State
    message: str = ""


class Preview(Event, frozen=True):
    """The evaluation made on pause. It adds no row, and is not stored."""

    step: int
    test_loss: float  # without label smoothing
    test_accuracy: float
    logits: Floats


class Stepped(Event, frozen=True):
    """A single batch that the user asked to see. It is not stored."""

    report: StepReport


class Logits(Event, frozen=True):
    """An epoch's test logits. They are passed on only if the disk would not take them."""

    epoch: int
    logits: Floats


class Snapshot(Event, frozen=True):
    """All that it takes to go on from here. It is stored, and never passed on."""

    position: Position
    tensors: Tensors  # named "model/…", "optimizer/…" and "margins/…"
    is_kept: bool = False  # worth coming back to: evaluated, or about to be trained differently


class Tick(Event, frozen=True):
    """No news: a gap between two pieces of work, in which the consumer may do its own."""


class Notice(Event, frozen=True):
    """Something the user should know that doesn't stop the run."""

    text: str


class Progress(Event, frozen=True):
    """Slow work other than training, such as a download."""

    task: str
    done: float


class Saving(Event, frozen=True):
    """The disk refuses a run, for some `problem`; or with none, it has taken all that was owed."""

    run: str
    problem: str = ""


Record = Steps | Epoch | Changed | Status


def completed[T](work: Generator[Progress, None, T], report: Callable[[str, float], None]) -> T:
    """The result of work that yields its progress."""
    while True:
        try:
            progress = next(work)
        except StopIteration as end:
            return cast(T, end.value)
        report(progress.task, progress.done)


def as_task[T](task: str, work: Generator[float, None, T]) -> Generator[Progress, None, T]:
    """Work that yields the share done, as work that yields its progress."""
    while True:
        try:
            done = next(work)
        except StopIteration as end:
            return cast(T, end.value)
        yield Progress(task, done)


def better(best: Epoch | None, row: Epoch) -> Epoch | None:
    """The better on validation: by accuracy, then by loss. The test set has no say."""

    def merit(row: Epoch) -> tuple[float, float]:
        return row.validation_accuracy or 0.0, -(row.validation_loss or 0.0)

    if row.validation_accuracy is None:
        return best
    return row if best is None or merit(row) > merit(best) else best


def without(changes: Iterable[Changed], names: Container[str]) -> list[Changed]:
    left = (
        Changed(each.step, {k: v for k, v in each.values.items() if k not in names})
        for each in changes
    )
    return [change for change in left if change.values]


def still_planned(planned: list[Changed], made: Changed) -> list[Changed]:
    """A change is the next one planned, or else the user's own, which overrules the plan."""
    return planned[1:] if planned[:1] == [made] else without(planned, made.values)

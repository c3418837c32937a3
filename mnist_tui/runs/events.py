"""What the training loop reports. The `Record` events are also a run's log, one to a line."""

from typing import Any, Literal

from msgspec import Struct

from mnist_tui.data.arrays import Floats, Tensors

State = Literal["training", "paused", "stopped", "finished", "diverged", "failed"]
UNDER_WAY = ("training", "paused")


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


class Changed(Event, frozen=True):
    """Settings edited after `step` batches."""

    step: int
    values: dict[str, Any]


class Status(Event, frozen=True):
    state: State
    message: str = ""


class Preview(Event, frozen=True):
    """The evaluation made on pause. It adds no row, and is not stored."""

    step: int
    test_loss: float
    test_accuracy: float
    logits: Floats


class Logits(Event, frozen=True):
    """An epoch's test logits. They are passed on only if the disk would not take them."""

    epoch: int
    logits: Floats


class Snapshot(Event, frozen=True):
    """All that it takes to go on from here. It is stored, and never passed on."""

    position: Position
    tensors: Tensors  # named "model/…" and "optimizer/…"


class Tick(Event, frozen=True):
    """No news: a gap between two pieces of work, in which the consumer may do its own."""


class Notice(Event, frozen=True):
    """Something the user should know that doesn't stop the run."""

    text: str


Record = Steps | Epoch | Changed | Status

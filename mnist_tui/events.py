"""What the training loop reports. The `Record` events are also a run's log, one to a line."""

from typing import Any, Literal

from msgspec import Struct

from mnist_tui.arrays import Floats

State = Literal["ready", "training", "paused", "stopped", "finished", "diverged", "failed"]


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


class Unsaved(Event, frozen=True):
    """An epoch's logits that the disk would not take."""

    epoch: int
    logits: Floats


class Notice(Event, frozen=True):
    """Something the user should know that doesn't stop the run."""

    text: str


Record = Steps | Epoch | Changed | Status

"""What the app and its background worker say to each other, besides a run's events."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mnist_tui.arrays import Floats, Ints, Pixels
from mnist_tui.events import Event
from mnist_tui.settings import Settings


@dataclass(frozen=True)
class Start:
    settings: Settings


@dataclass(frozen=True)
class Resume:
    folder: Path
    model: str  # as the user agreed to run it
    epochs: int | None = None


@dataclass(frozen=True)
class Pause:
    pass


@dataclass(frozen=True)
class Continue:
    changes: dict[str, Any]
    one_batch: bool = False


@dataclass(frozen=True)
class Quit:
    pass


@dataclass(frozen=True)
class Classify:
    """Answered with N×classes logits."""

    images: Pixels


@dataclass(frozen=True)
class Explain:
    """Answered with 28×28 values: above 0 where a pixel speaks for `label`, below 0 against."""

    image: Pixels
    label: int


@dataclass(frozen=True)
class Examine:
    """Answered with a LayerReport, measured on these images."""

    images: Pixels
    labels: Ints


@dataclass(frozen=True)
class Ask:
    """A question for a run's model. Of those waiting on one topic, only the newest is answered."""

    topic: str
    ticket: int
    folder: Path
    model: str
    question: Classify | Explain | Examine


@dataclass(frozen=True)
class Layer:
    kind: str
    shape: tuple[int, ...]  # of one image's output
    parameters: int
    gradient_norm: float | None
    idle_share: float | None = None
    idle_word: str = ""  # "dead" or "saturated"


@dataclass(frozen=True)
class LayerReport:
    layers: list[Layer]
    activation: str
    curve: Floats  # 3×N: inputs, the activation's outputs, and its slopes
    first_weights: Floats  # units×side×side; empty if the first layer doesn't look at pixels


@dataclass(frozen=True, eq=False)
class Answer:
    topic: str
    ticket: int
    value: Any = None
    step: int = 0  # how far the weights that answered had been trained
    problem: str = ""


@dataclass(frozen=True)
class Opened:
    """The events that follow belong to this run, and follow this much of its log."""

    folder: Path
    log_length: int


@dataclass(frozen=True)
class Refused:
    """A run could not be started, resumed or changed."""

    problem: str


@dataclass(frozen=True)
class Died:
    """The worker has gone. This comes from the app's own end of the pipe."""

    reason: str


Command = Start | Resume | Pause | Continue | Quit | Ask
Reply = Event | Answer | Opened | Refused | Died

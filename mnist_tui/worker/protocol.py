"""What the app and its worker say to each other, besides a run's events.

The app sends numbered requests, and every reply carries the number of the one that it answers.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from mnist_tui.inference.questions import Question
from mnist_tui.runs.events import Event, State
from mnist_tui.settings.definition import Settings


@dataclass(frozen=True)
class Start:
    settings: Settings


@dataclass(frozen=True)
class Resume:
    folder: Path
    model: str  # as the user agreed to run it
    changes: dict[str, Any]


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
class Ask:
    """A question for a run's model. Of those waiting on one topic, only the newest is answered."""

    topic: str
    folder: Path
    model: str
    question: Question


@dataclass(frozen=True, eq=False)
class Answer:
    request: int
    topic: str
    value: Any = None
    step: int = 0  # how far the weights that answered had been trained
    problem: str = ""


@dataclass(frozen=True)
class Opened:
    """The events that follow belong to this run, and follow this much of its log."""

    request: int
    folder: Path
    log_length: int


@dataclass(frozen=True)
class Done:
    """The last reply to a command, whether it was obeyed or, for some `problem`, refused."""

    request: int
    state: State | None  # of the worker's run, if it has one
    problem: str = ""


@dataclass(frozen=True)
class Died:
    """The worker has gone. This comes from the app's own end of the pipe."""

    reason: str

    def __str__(self) -> str:
        return f"The training process {self.reason}."


Command = Start | Resume | Pause | Continue
Request = tuple[int, Command | Ask | Quit]
Reply = Event | Answer | Opened | Done | Died


class Worker(Protocol):
    """The worker as the app sees it. Tests put their own in its place."""

    def warm_up(self) -> object: ...

    def send(self, request: Request) -> None: ...

    def receive(self) -> list[Reply]: ...

    def close(self, needs_saving: bool) -> list[Reply]: ...

"""The life of the app's run: one value, and one pure function that moves it on.

Keys come faster than the worker's replies. So the phase says what was last asked for, until the
reply to the last command says what came of it.
"""

from dataclasses import dataclass, replace
from typing import Literal

from mnist_tui.runs.events import UNDER_WAY, Status
from mnist_tui.settings.definition import Settings
from mnist_tui.worker.protocol import (
    Command,
    Continue,
    Died,
    Done,
    Fork,
    Pause,
    Request,
    Resume,
    Start,
)


@dataclass(frozen=True)
class Queued:
    """A new run that waits for its data to be read. Any earlier run goes on meanwhile."""

    settings: Settings
    is_paused: bool = False
    batches: int = 0  # to train one at a time, once it has begun


@dataclass(frozen=True)
class DataRead:
    is_usable: bool


@dataclass(frozen=True)
class Phase:
    stage: Literal["idle", "opening", "open"] = "idle"  # of the worker's run
    is_paused: bool = False
    queued: Queued | None = None
    sent: int = 0  # the number of the last command
    is_answered: bool = True

    @property
    def is_starting(self) -> bool:
        return self.queued is not None or self.stage == "opening"

    @property
    def is_busy(self) -> bool:
        return self.queued is not None or self.stage != "idle"

    @property
    def is_training(self) -> bool:
        return self.is_busy and not (self.queued or self).is_paused

    @property
    def can_step(self) -> bool:
        return self.is_paused and self.queued is None


PhaseEvent = Queued | DataRead | Resume | Fork | Pause | Continue | Done | Status | Died


def transition(phase: Phase, event: PhaseEvent) -> tuple[Phase, list[Request]]:
    """The next phase, and what to send to the worker."""
    queued = phase.queued
    match event:
        case Queued():
            return replace(phase, queued=event), []
        case DataRead(is_usable=True) if queued:
            opening = Phase("opening", queued.is_paused, sent=phase.sent)
            steps = [Continue({}, one_batch=True)] * queued.batches * queued.is_paused
            return _sending(opening, Start(queued.settings), *[Pause()] * queued.is_paused, *steps)
        case DataRead():
            return replace(phase, queued=None), []
        case Resume():
            return _sending(Phase("opening", sent=phase.sent), event)
        case Fork(plan=plan):  # one that changes nothing waits, so that something can be changed
            opening = Phase("opening", not plan.changes, sent=phase.sent)
            return _sending(opening, event, *[Pause()] * opening.is_paused)
        case Pause() | Continue(one_batch=False) if queued:
            is_paused = isinstance(event, Pause)
            return replace(phase, queued=replace(queued, is_paused=is_paused)), []
        case Continue() if queued:
            return replace(phase, queued=Queued(queued.settings, True, queued.batches + 1)), []
        case Continue(one_batch=True) if phase.is_training:
            return _sending(replace(phase, is_paused=True), Pause(), event)
        case Pause() if phase.is_training:
            return _sending(replace(phase, is_paused=True), event)
        case Continue(one_batch=one_batch) if phase.can_step:
            return _sending(replace(phase, is_paused=one_batch), event)
        case Done(request, state) if request == phase.sent and state in UNDER_WAY:
            return Phase("open", state == "paused", queued, phase.sent), []
        case Done(request) if request == phase.sent:
            return Phase(queued=queued, sent=phase.sent), []
        case Status(state=state) if phase.is_answered and state not in UNDER_WAY:
            return Phase(queued=queued, sent=phase.sent), []
        case Died():
            return Phase(queued=queued, sent=phase.sent), []
    return phase, []


def _sending(phase: Phase, *commands: Command) -> tuple[Phase, list[Request]]:
    requests: list[Request] = list(enumerate(commands, start=phase.sent + 1))
    return replace(phase, sent=requests[-1][0], is_answered=False), requests

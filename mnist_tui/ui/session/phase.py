"""The life of the app's run: one value, and one pure function that moves it on.

Keys come faster than the worker's replies. So the phase says what was last asked for, until the
reply to the last command says what came of it.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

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
    chosen: dict[str, Any] | None = None  # the user's values, if the data is to decide the rest


@dataclass(frozen=True)
class DataRead:
    is_usable: bool
    recipe: dict[str, Any] = field(default_factory=dict)  # the values that follow from the data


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
        if self.queued:
            return not self.queued.is_paused
        return self.is_busy and not self.is_paused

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
        case DataRead(is_usable=True, recipe=recipe) if queued:
            opening = Phase("opening", is_paused=queued.is_paused, sent=phase.sent)
            commands: list[Command] = [Start(queued.settings.changed(recipe))]
            if queued.is_paused:
                commands.append(Pause())
                commands += [Continue({}, one_batch=True) for _ in range(queued.batches)]
            return _sending(opening, *commands)
        case DataRead():
            return replace(phase, queued=None), []
        case Resume():
            return _sending(Phase("opening", sent=phase.sent), event)
        case Fork(plan=plan) if plan.changes:
            return _sending(Phase("opening", sent=phase.sent), event)
        case Fork():  # a fork that changes nothing waits, so that something can be changed
            return _sending(Phase("opening", is_paused=True, sent=phase.sent), event, Pause())
        case Pause() | Continue(one_batch=False) if queued:
            is_paused = isinstance(event, Pause)
            return replace(phase, queued=replace(queued, is_paused=is_paused)), []
        case Continue() if queued:
            stepping = replace(queued, is_paused=True, batches=queued.batches + 1)
            return replace(phase, queued=stepping), []
        case Continue(one_batch=True) if phase.is_training:
            return _sending(replace(phase, is_paused=True), Pause(), event)
        case Pause() if phase.is_training:
            return _sending(replace(phase, is_paused=True), event)
        case Continue(one_batch=one_batch) if phase.can_step:
            return _sending(replace(phase, is_paused=one_batch), event)
        case Done(request, state) if request == phase.sent and state in UNDER_WAY:
            return Phase("open", is_paused=state == "paused", queued=queued, sent=phase.sent), []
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

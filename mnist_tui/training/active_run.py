"""A loop joined to its folder. The app, `train`, `resume` and `sweep` all train through this."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mnist_tui.errors import DivergedError, RunError
from mnist_tui.runs.events import UNDER_WAY, Event, Status
from mnist_tui.runs.recorder import Recorder
from mnist_tui.training.loop import Loop
from mnist_tui.training.own_model import explain


class ActiveRun:
    def __init__(self, loop: Loop, recorder: Recorder) -> None:
        self.loop, self.history, self._recorder = loop, recorder.history, recorder

    def recorded(self, events: Iterable[Event]) -> Iterator[Event]:
        """Store the loop's `events` and pass them on. An error ends the run, with its cause."""
        try:
            for event in events:
                yield from self._recorder.record(event)
        except DivergedError as error:
            yield from self.recorded([Status("diverged", str(error))])
        except Exception as error:  # the user's model may raise anything
            is_ours = isinstance(error, RunError)
            reason = str(error) if is_ours else explain(error, self.loop.settings.own_model)
            yield from self._recorder.record(Status("failed", reason))

    def while_under_way(self, *stages: Iterable[Event]) -> Iterator[Event]:
        for events in stages:
            if self.history.state in UNDER_WAY:
                yield from self.recorded(events)

    def begin(self, changes: dict[str, Any]) -> Iterator[Event]:
        yield from self.recorded([Status("training")])
        yield from self.while_under_way(self.loop.change(changes))

    def close(self) -> Iterator[Event]:
        """Save the run if it is still under way, and let go of its folder."""
        yield from self.while_under_way(self.loop.save(), [Status("stopped")])
        self._recorder.writer.close()

    def to_end(self, should_stop: Callable[[], bool], changes: dict[str, Any]) -> Iterator[Event]:
        yield from self.begin(changes)
        yield from self.while_under_way(self.loop.train(should_stop))
        yield from self.close()

"""Where a run's events go: into its folder and its history."""

from collections.abc import Iterator

from mnist_tui.errors import RunError, cause
from mnist_tui.runs.events import Event, Logits, Notice, Record, Snapshot, Status
from mnist_tui.runs.history import History
from mnist_tui.runs.writer import Writer


class Recorder:
    def __init__(self, history: History, writer: Writer, outlasts_disk: bool) -> None:
        """With `outlasts_disk`, a failed write is no error: it is tried again with the next."""
        self.history, self.writer = history, writer
        self._outlasts_disk = outlasts_disk
        self._is_behind = False

    def record(self, event: Event) -> Iterator[Event]:
        """Store `event`, and yield what whoever follows the run must be told."""
        is_stored = False
        try:
            if isinstance(event, Record | Logits | Snapshot):
                self.writer.write(event)
                is_stored = True
        except OSError as error:
            yield from self._fall_behind(event, error)
        if isinstance(event, Snapshot):
            if is_stored and self._is_behind:
                self._is_behind = False
                yield Notice("Saving works again, and nothing was lost.")
        elif not (isinstance(event, Logits) and is_stored):
            self.history.apply(event)
            yield event

    def _fall_behind(self, event: Event, error: OSError) -> Iterator[Event]:
        path = self.history.folder.path
        problem = f"Can't save to {path}: {cause(error)}. Any earlier checkpoint is kept."
        if not self._outlasts_disk and not (isinstance(event, Status) and event.state == "failed"):
            raise RunError(problem) from None
        if not self._is_behind:
            self._is_behind = True
            yield Notice(f"{problem} Saving is tried again at each epoch.")

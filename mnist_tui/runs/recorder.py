"""Where a run's events go: into its history, its folder, and to whoever is listening."""

from collections.abc import Callable

from mnist_tui.arrays import Floats
from mnist_tui.errors import RunError, cause
from mnist_tui.events import Epoch, Event, Notice, Record, Unsaved
from mnist_tui.runs.checkpoint import Position, Tensors
from mnist_tui.runs.history import History
from mnist_tui.runs.writer import Writer


class Recorder:
    def __init__(self, history: History, writer: Writer) -> None:
        self.history = history
        self.listen: Callable[[Event], None] = lambda event: None
        self.outlasts_disk = False  # whether to keep training when nothing can be saved
        self._writer = writer
        self._is_behind = False

    def announce(self, event: Event) -> None:
        self.history.apply(event)
        self.listen(event)

    def record(self, record: Record) -> None:
        self._try(lambda: self._writer.add(record))
        self.announce(record)

    def record_epoch(self, row: Epoch, logits: Floats) -> None:
        if not self._try(lambda: self._writer.add_logits(row.epoch, logits)):
            self.announce(Unsaved(row.epoch, logits))
        self.record(row)

    def save(self, tensors: Tensors, position: Position) -> None:
        if self._try(lambda: self._writer.save(tensors, position)) and self._is_behind:
            self._is_behind = False
            self.announce(Notice("Saving works again, and nothing was lost."))

    def _try(self, write: Callable[[], None]) -> bool:
        try:
            write()
        except OSError as error:
            problem = (
                f"Can't save to {self.history.folder.path}: {cause(error)}. "
                "Any earlier checkpoint is kept."
            )
            if not self.outlasts_disk:
                raise RunError(problem) from None
            if not self._is_behind:
                self.announce(Notice(f"{problem} Saving is tried again at each epoch."))
            self._is_behind = True
            return False
        return True

    def close(self) -> None:
        self._writer.close()

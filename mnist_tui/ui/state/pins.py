"""The runs that stay on the chart beside the one in view."""

from mnist_tui.errors import InputError
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History

MOST_PINS = 4


class Pins:
    def __init__(self) -> None:
        self.runs: list[History] = []
        self._previous: History | None = None  # pinned only because the next run began

    def holds(self, folder: RunFolder) -> bool:
        return any(run.folder == folder for run in self.runs)

    def add(self, run: History) -> None:
        if len(self.runs) == MOST_PINS:
            raise InputError(f"{MOST_PINS} runs are pinned already: unpin one first")
        self.runs = [*self.runs, run]

    def keep_previous(self, run: History) -> None:
        """Pin the run that a new one follows, in place of the one before it."""
        if not self.holds(run.folder):
            chosen = [each for each in self.runs if each is not self._previous]
            self.runs, self._previous = [*chosen, run][-MOST_PINS:], run

    def remove(self, folder: RunFolder) -> None:
        self.runs = [run for run in self.runs if run.folder != folder]

    def clear(self) -> None:
        self.runs = []

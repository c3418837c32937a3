"""The epoch table. Choosing a row shows every view as of that epoch."""

from collections.abc import Sequence

from rich.style import Style

from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.events import Epoch
from mnist_tui.runs.table import Column, epoch_columns
from mnist_tui.ui.table import Table


class Epochs(Table[Epoch]):
    def rows(self) -> Sequence[Epoch]:
        return self.bench.run.epochs if self.bench.run else []

    def columns(self) -> list[Column[Epoch]]:
        return epoch_columns(bool((self.bench.run or self.bench.draft).settings.validation))

    def state(self) -> object:
        self.cursor = max(0, self.bench.browser.shown_epoch - 1)
        return self.bench.run, len(self.rows()), self.bench.browser.epoch, len(self.columns())

    def titles(self) -> tuple[str, str]:
        return "Epochs", "" if self.bench.browser.epoch is None else "b back to live"

    def choose(self, position: int) -> None:
        is_past_the_end = position == self.cursor == len(self.rows()) - 1
        self.bench.browser.show_epoch(None if is_past_the_end else position + 1)

    def row_style(self, position: int) -> Style:
        if position != self.cursor:
            return PLAIN
        return BOLD if self.bench.browser.epoch is None else self.palette.cursor

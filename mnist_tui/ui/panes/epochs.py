"""The epoch table. Choosing a row shows every view as of that epoch."""

from collections.abc import Sequence

from rich.style import Style

from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tables import Column, epoch_columns
from mnist_tui.runs.events import Epoch
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.form import SettingsForm
from mnist_tui.ui.widgets.table import Table


class Epochs(Table[Epoch]):
    def __init__(self, browser: Browser, form: SettingsForm) -> None:
        super().__init__("pane")
        self._browser = browser
        self._form = form

    @property
    def cursor(self) -> int:
        return max(0, self._browser.shown_epoch - 1)

    def rows(self) -> Sequence[Epoch]:
        return self._browser.run.epochs if self._browser.run else []

    def columns(self) -> list[Column[Epoch]]:
        if run := self._browser.run:
            return epoch_columns(
                has_validation=run.info.has_validation, is_unbalanced=run.info.data.is_unbalanced
            )
        return epoch_columns(has_validation=bool(self._form.settings.validation))

    def state(self) -> object:
        return self._browser.run, len(self.rows()), self._browser.epoch, len(self.columns())

    def titles(self) -> tuple[str, str]:
        return "Epochs", "" if self._browser.epoch is None else "esc back to live"

    def choose(self, position: int) -> None:
        last = len(self.rows()) - 1
        is_past_the_end = position == last and self.cursor == last
        self._browser.show_epoch(None if is_past_the_end else position + 1)

    def row_style(self, position: int) -> Style:
        if position != self.cursor:
            return PLAIN
        return BOLD if self._browser.epoch is None else self.palette.cursor

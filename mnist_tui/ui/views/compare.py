"""Two runs side by side, and the way into the images that they disagree on."""

from rich.cells import cell_len
from rich.text import Text
from textual.binding import Binding

from mnist_tui.analysis.selection import Selection
from mnist_tui.drawing.lines import Lines, centred, fit, wrapped
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.runs.comparison import compare, latest_evaluation
from mnist_tui.runs.history import History
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.shown_runs import ShownRuns
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.messages import GoTo, send

LABEL_WIDTH = 16


class CompareView(Canvas):
    BINDINGS = [
        Binding("f,enter", "browse('fixed')", "Fixed", tooltip="Browse what B fixed"),
        Binding("b", "browse('broken')", "Broken", tooltip="Browse what B broke"),
    ]

    def __init__(self, a: History, b: History, shown: ShownRuns, browser: Browser) -> None:
        super().__init__()
        self._a, self._b, self._shown, self._browser = a, b, shown, browser
        compare(a, b)  # refuses runs that can't be compared, before the view opens

    def state(self) -> object:
        return len(self._a.epochs), len(self._b.epochs)

    def titles(self) -> tuple[str, str]:
        return "Compare", ""

    def action_browse(self, show: str) -> None:
        self._shown.view(self._b)
        browser = self._browser
        browser.other = latest_evaluation(self._a)
        if self._b.preview:
            browser.show_epoch(len(self._b.epochs))  # the counts are of whole epochs
        browser.select(Selection(show))
        send(self, GoTo("inspector"))

    def draw(self, width: int, height: int) -> Lines:
        result = compare(self._a, self._b)
        heading, *rows = result.rows()
        verdict = wrapped(result.verdict(), min(width - 2, 76))
        room = height - len(verdict) - 2
        if len(rows) > room:
            rows[room - 4 : -3] = [("…", f"{len(rows) - room + 1} more settings differ", "")]
        longest = max(cell_len(cell) for row in (heading, *rows) for cell in row[1:])
        column = min((width - LABEL_WIDTH) // 2 - 2, max(24, longest))
        lines = []
        for row in (heading, *rows):
            style = (
                self.palette.accent + BOLD if row is heading else BOLD if row is rows[-2] else PLAIN
            )
            cells = (fit(cell, column, style).append("  ") for cell in row[1:])
            lines.append(Text.assemble(fit(row[0], LABEL_WIDTH, self.palette.muted), *cells))
        return centred([*lines, Text(), *verdict], width, height)

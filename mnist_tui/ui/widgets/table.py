"""A table that draws only the rows in view, and drops columns when it is narrow.

Textual's DataTable can't drop columns, and measures every row that it is given: 1,000 took 0.2 s.
"""

from collections.abc import Sequence
from typing import Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding

from mnist_tui.drawing.lines import Lines, fit, window
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.drawing.tables import Column, fitting
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.messages import Attempt

Row = TypeVar("Row")
FAR = 10**9


class Table(Canvas, Generic[Row], can_focus=True):
    BINDINGS = [
        Binding("up", "move(-1)", "Row above", show=False),
        Binding("down", "move(1)", "Row below", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", f"move(-{FAR})", show=False),
        Binding("end", f"move({FAR})", show=False),
    ]
    _cursor = 0
    _shown = range(0)

    @property
    def cursor(self) -> int:
        return max(0, min(self._cursor, len(self.rows()) - 1))

    def rows(self) -> Sequence[Row]:
        raise NotImplementedError

    def columns(self) -> list[Column[Row]]:
        raise NotImplementedError

    def choose(self, position: int) -> None:
        self._cursor = position

    def row_style(self, position: int) -> Style:
        return self.palette.cursor if position == self.cursor else PLAIN

    def action_move(self, by: int) -> None:
        if self.rows():
            self.choose(max(0, min(len(self.rows()) - 1, self.cursor + by)))

    def action_page(self, by: int) -> None:
        self.action_move(by * max(1, self.size.height - 2))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and 1 <= offset.y <= len(self._shown) and offset.x < self._width:
            self.post_message(Attempt(lambda: self.choose(self._shown[offset.y - 1])))

    def draw(self, width: int, height: int) -> Lines:
        rows, columns = self.rows(), fitting(self.columns(), width, gap=1)
        widths = [column.width for column in columns]
        gap = min(3, (width - sum(widths)) // max(1, len(columns) - 1))
        if columns[0].is_text:
            gap = min(gap, 2)
            spare = width - sum(widths) - gap * (len(columns) - 1)
            longest = max((i for i, c in enumerate(columns) if c.is_text), key=widths.__getitem__)
            widths[longest] += min(60, spare) * 2 // 3 * (widths[longest] > 20)
            widths[0] += min(40, width - sum(widths) - gap * (len(columns) - 1))
        self._width = width
        self._shown = window(len(rows), self.cursor, height - 1, self._shown.start)

        def line(cells: list[str], style: Style) -> Text:
            fitted = (
                fit(cell, room, align="left" if column.is_text else "right")
                for cell, room, column in zip(cells, widths, columns, strict=True)
            )
            return Text.assemble(Text(" " * gap).join(fitted), style=style)

        return [
            line([column.title for column in columns], self.palette.muted + BOLD),
            *(line([c.cell(rows[i]) for c in columns], self.row_style(i)) for i in self._shown),
        ]

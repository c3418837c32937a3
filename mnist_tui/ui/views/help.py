"""Help, built from the key bindings."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich.text import Text
from textual.app import App
from textual.binding import Binding, BindingType

from mnist_tui.drawing.lines import Lines, beside, centred, fit
from mnist_tui.drawing.palette import BOLD
from mnist_tui.ui.widgets.canvas import Canvas

KEY_WIDTH = 8
COLUMN_WIDTH = 37


def documented(app: App[Any], bindings: Iterable[BindingType]) -> Iterator[tuple[str, Binding]]:
    """The bindings that have a tooltip, each with its keys as they are shown."""
    for binding in bindings:
        if isinstance(binding, Binding) and binding.tooltip:
            yield " ".join(map(app.get_key_display, Binding.make_bindings([binding]))), binding


class HelpView(Canvas):
    BINDINGS = [
        Binding("down", "move(1)", "Scroll", key_display="↑↓"),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self, groups: dict[str, Iterable[BindingType]]) -> None:
        super().__init__()
        self._groups = groups
        self._top = 0
        self._hidden = 0

    def state(self) -> object:
        return self._top

    def titles(self) -> tuple[str, str]:
        return "Help", "the mouse works too"

    def action_move(self, by: int) -> None:
        self._top = max(0, min(self._hidden, self._top + by))

    def _group(self, title: str, bindings: Iterable[BindingType], width: int) -> Lines:
        lines = [Text(title, BOLD)]
        for keys, binding in documented(self.app, bindings):
            if binding.action == "help":
                continue
            line = fit(keys, KEY_WIDTH, self.palette.accent + BOLD, "right").append(" ")
            lines.append(line.append_text(fit(binding.tooltip, width - KEY_WIDTH - 1)))
        return lines if len(lines) > 1 else []

    def draw(self, width: int, height: int) -> Lines:
        count = max(1, min(3, width // (COLUMN_WIDTH + 1)))
        columns: list[Lines] = [[] for _ in range(count)]
        for title, bindings in self._groups.items():
            if group := self._group(title, bindings, min(48, width // count - 1)):
                shortest = min(columns, key=len)
                if shortest and height > 24:
                    shortest.append(Text())
                shortest += group
        lines = beside(columns)
        self._hidden = max(0, len(lines) - height)
        shown = lines[min(self._top, self._hidden) :]
        return centred(shown, width, 0 if self._hidden else height)

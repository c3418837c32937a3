"""Help, built from the key bindings. It fits the smallest screen."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich.text import Text
from textual.app import App
from textual.binding import Binding, BindingType

from mnist_tui.drawing.lines import Lines, beside, centred, fit
from mnist_tui.drawing.palette import BOLD
from mnist_tui.ui.widgets.canvas import Canvas

KEY_WIDTH = 8
ON_THE_RIGHT = ("Training", "Fixing labels")  # which leaves the most room for a view's own keys


def documented(app: App[Any], bindings: Iterable[BindingType]) -> Iterator[tuple[str, Binding]]:
    """The bindings that have a tooltip, each with its keys as they are shown."""
    for binding in bindings:
        if isinstance(binding, Binding) and binding.tooltip:
            yield " ".join(map(app.get_key_display, Binding.make_bindings([binding]))), binding


class HelpView(Canvas):
    def __init__(self, groups: dict[str, Iterable[BindingType]]) -> None:
        super().__init__()
        self._groups = groups

    def state(self) -> object:
        return ()

    def titles(self) -> tuple[str, str]:
        return "Help", "the mouse works too"

    def _group(self, title: str, bindings: Iterable[BindingType], width: int) -> Lines:
        lines = [Text(title, BOLD)]
        for keys, binding in documented(self.app, bindings):
            if binding.action != "help":
                line = fit(keys, KEY_WIDTH, self.palette.accent + BOLD, "right").append(" ")
                lines.append(line.append_text(fit(binding.tooltip, width - KEY_WIDTH - 1)))
        return lines

    def draw(self, width: int, height: int) -> Lines:
        columns: list[Lines] = [[], []]
        for title, bindings in self._groups.items():
            column = columns[1 if title in ON_THE_RIGHT else 0]
            if column and height > 24:
                column.append(Text())
            column += self._group(title, bindings, min(48, width // 2 - 1))
        return centred(beside(columns), width, height)

"""The row of tabs. Only the group that is open shows its views.

Textual's Tabs take two rows and the focus, and have no groups.
"""

from collections.abc import Callable

from rich.style import Style
from rich.text import Text

from mnist_tui.drawing.lines import Lines
from mnist_tui.drawing.palette import BOLD
from mnist_tui.ui.views.registry import MAIN, TABS, VIEWS
from mnist_tui.ui.widgets.canvas import Canvas


class TabRow(Canvas):
    def __init__(self, view: str = "", is_hidden: Callable[[], bool] = lambda: False) -> None:
        super().__init__()
        self._view = view
        self._is_hidden = is_hidden

    def state(self) -> object:
        return ()

    def sync(self) -> None:
        self.display = not self._is_hidden()
        super().sync()

    def draw(self, width: int, height: int) -> Lines:
        pad = " " if width >= 100 else ""
        line = Text()
        for number, title in enumerate(TABS, start=1):
            line.append_text(self._tab(number, title, pad))
        return [line]

    def _is_open(self, title: str) -> bool:
        """Help belongs to no tab, so none is open under it."""
        return self._view in TABS[title] if self._view else title == MAIN

    def _tab(self, number: int, title: str, pad: str) -> Text:
        palette = self.palette
        key = f"{pad} {number}"
        key_style = palette.accent + BOLD
        click = {"@click": f"app.tab({title!r})"}
        if not self._is_open(title):
            return Text.assemble((key, key_style), (f" {title} ", palette.muted), meta=click)
        if not TABS[title]:
            return Text.assemble((key, palette.cursor), (f" {title} ", palette.cursor), meta=click)
        tab = Text.assemble((key, key_style), (f" {title}:", BOLD), meta=click)
        for name in TABS[title]:
            style = palette.cursor if name == self._view else Style()
            label = f"{pad}{VIEWS[name].label}{pad}"
            click = {"@click": f"app.view({name!r})"}
            tab.append_text(Text.assemble(" ", (label, style), meta=click))
        return tab.append(" ")

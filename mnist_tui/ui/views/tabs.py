"""The row of tabs. Only the group that is open shows its views.

Textual's Tabs take two rows and the focus, and have no groups.
"""

from collections.abc import Callable

from rich.style import Style
from rich.text import Text

from mnist_tui.drawing.lines import Lines
from mnist_tui.drawing.palette import BOLD
from mnist_tui.ui.views.catalogue import MAIN, TABS, VIEWS
from mnist_tui.ui.widgets.canvas import Canvas


class TabRow(Canvas):
    def __init__(self, view: str = "", gives_way: Callable[[], bool] = lambda: False) -> None:
        super().__init__()
        self._view = view
        self._gives_way = gives_way

    def state(self) -> object:
        return ()

    def sync(self) -> None:
        self.display = not self._gives_way()
        super().sync()

    def draw(self, width: int, height: int) -> Lines:
        palette = self.palette
        line = Text()
        group = VIEWS[self._view].group if self._view in VIEWS else MAIN * (not self._view)
        pad = " " * (width >= 100)
        for number, (title, names) in enumerate(TABS.items(), start=1):
            is_open = title == group
            style = palette.cursor if is_open and not names else BOLD if is_open else palette.muted
            line.append_text(
                Text.assemble(
                    (f"{pad} {number}", style if is_open and not names else palette.accent + BOLD),
                    (f" {title}{':' if is_open and names else ' '}", style),
                    meta={"@click": f"app.tab({title!r})"},
                )
            )
            for name in names if is_open else ():
                style = palette.cursor if name == self._view else Style()
                label = f"{pad}{VIEWS[name].label}{pad}"
                meta = {"@click": f"app.view({name!r})"}
                line.append_text(Text.assemble(" ", (label, style), meta=meta))
            line.append(" " * bool(is_open and names))
        return [line]

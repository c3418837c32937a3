"""The header's tabs, and under them the views of the tab that is open.

Textual's Tabs take two rows and the focus, and have no groups.
"""

from rich.text import Text
from textual.containers import Horizontal

from mnist_tui.drawing.lines import Lines, fit
from mnist_tui.drawing.palette import BOLD, PLAIN
from mnist_tui.ui.session.session import Session
from mnist_tui.ui.views.registry import MAIN, TABS, VIEWS
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.status import StatusLine


def header(session: Session, tab: str = MAIN) -> Horizontal:
    return Horizontal(TabRow(tab), StatusLine(session), id="header")


class TabRow(Canvas):
    def __init__(self, tab: str) -> None:
        super().__init__()
        self._tab = tab
        self.styles.width = sum(len(title) + 3 for title in TABS)

    def state(self) -> object:
        return ()

    def draw(self, width: int, height: int) -> Lines:
        palette = self.palette
        line = Text()
        for number, title in enumerate(TABS, start=1):
            is_open = title == self._tab
            key = f"{number} ", palette.cursor if is_open else palette.accent + BOLD
            name = title, palette.cursor if is_open else palette.muted
            line.append_text(Text.assemble(" ", key, name, meta={"@click": f"app.tab({number})"}))
        return [line]


class ViewRow(Canvas):
    def __init__(self, view: str) -> None:
        super().__init__()
        self._view = view

    def state(self) -> object:
        return ()

    def draw(self, width: int, height: int) -> Lines:
        entry = VIEWS[self._view]
        line = Text()
        for name in TABS[entry.tab]:
            style = self.palette.cursor if name == self._view else PLAIN
            label = f" {VIEWS[name].label} ", style
            line.append_text(Text.assemble(label, meta={"@click": f"app.view({name!r})"}))
        about = f"{entry.about} "
        if line.cell_len + len(about) < width:
            line.append_text(fit(about, width - line.cell_len, self.palette.muted, "right"))
        return [line]

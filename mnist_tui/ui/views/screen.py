"""The screen that holds a view."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from mnist_tui.ui.bars import KeyBar, StatusLine
from mnist_tui.ui.canvas import Canvas
from mnist_tui.ui.too_small import HEIGHT, WIDTH


class ViewScreen(Screen[None]):
    AUTO_FOCUS = ".view"
    BINDINGS = [Binding("escape", "app.close_view", "Close", tooltip="Close the view")]

    def __init__(self, name: str, body: Canvas) -> None:
        super().__init__(name)
        self.body = body
        body.can_focus, body.least = True, (WIDTH - 2, HEIGHT - 4)  # less the bars and border
        body.add_class("pane", "view")

    def compose(self) -> ComposeResult:
        yield StatusLine()
        yield self.body
        yield KeyBar()

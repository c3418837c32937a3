"""The screen that holds a view."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from mnist_tui.ui.session.session import Session
from mnist_tui.ui.views.tabs import TabRow
from mnist_tui.ui.widgets.bars import KeyBar, StatusLine
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.dialogs import HEIGHT, WIDTH
from mnist_tui.ui.widgets.messages import Attempt


class ViewScreen(Screen[None]):
    AUTO_FOCUS = ".view"
    BINDINGS = [Binding("escape", "app.close_view", "Close", tooltip="Close the view")]

    def __init__(self, name: str, body: Canvas, session: Session) -> None:
        super().__init__(name)
        self.body = body
        self._session = session
        body.can_focus = True
        body.least = (WIDTH - 2, HEIGHT - 5)  # the smallest screen, less the bars and the border
        body.add_class("pane", "view")

    def compose(self) -> ComposeResult:
        session = self._session
        yield StatusLine(session.browser, session.live, session.form)
        yield TabRow(str(self.name))
        yield self.body
        yield KeyBar(lambda: session.space)

    def on_mount(self) -> None:
        self.post_message(Attempt())  # the view may have a question for the model

"""The base of the widgets that show what is being browsed."""

from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.queries import ModelQueries
from mnist_tui.ui.widgets.canvas import Canvas


class BrowsingCanvas(Canvas):
    def __init__(self, browser: Browser, queries: ModelQueries) -> None:
        super().__init__("pane")
        self._browser, self._queries = browser, queries

    def state(self) -> object:
        return self._browser.state

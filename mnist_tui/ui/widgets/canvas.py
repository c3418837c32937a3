"""The base of every widget that draws itself as lines of text."""

from rich.text import Text
from textual import on
from textual.events import MouseScrollDown, MouseScrollUp
from textual.strip import Strip
from textual.widget import Widget

from mnist_tui.drawing.lines import Lines, notice
from mnist_tui.drawing.palette import Palette
from mnist_tui.errors import InputError
from mnist_tui.text.escaping import plain
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.session.queries import ModelQueries, Query, Topic
from mnist_tui.ui.widgets.messages import Attempt
from mnist_tui.ui.widgets.themes import palette_of

LABEL_KEYS = ("suspects", "decide", "relabel", "give_label", "undo", "train_corrected")


class Canvas(Widget):
    """Says what it depends on in `state`, and is drawn again only when that changes.

    `state`, `titles` and `queries_for_model` change nothing.
    """

    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = False
    least = (1, 1)  # width and height; with less, as in the middle of a resize, it stays blank
    shared_keys: tuple[str, ...] = ()  # as a view: the actions of the main screen that work here

    def __init__(self, classes: str = "", name: str | None = None) -> None:
        super().__init__(classes=classes, name=name)
        self._drawn_state: object = None
        self._titles: tuple[str, str | Text] = ("", "")
        self._lines: Lines | None = None
        self._strips: dict[int, Strip] = {}

    @property
    def palette(self) -> Palette:
        return palette_of(self.app)

    def state(self) -> object:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> Lines:
        raise NotImplementedError

    def titles(self) -> tuple[str, str | Text]:
        """For the top and the bottom border."""
        return "", ""

    def queries_for_model(self) -> list[Query]:
        return []

    def say(self, text: str) -> Lines:
        return notice(text, *self.size, self.palette.muted)

    def on_mount(self) -> None:
        self.sync()

    def on_resize(self) -> None:
        self.sync()

    def action_move(self, by: int) -> None:
        """Go down or up some rows, as the mouse wheel does."""

    @on(MouseScrollDown)
    @on(MouseScrollUp)
    def wheel(self, event: MouseScrollDown | MouseScrollUp) -> None:
        by = 1 if isinstance(event, MouseScrollDown) else -1
        self.post_message(Attempt(lambda: self.action_move(by)))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def sync(self) -> None:
        try:
            state = (self.state(), self.size, self.palette, self.has_focus)
            titles = self.titles()
        except InputError:  # a damaged file, which `lines` will report
            state = None
            titles = self._titles
        if titles != self._titles:
            self._titles = titles
            top, bottom = titles
            self.border_title = Text(plain(top))
            self.border_subtitle = Text(plain(bottom)) if isinstance(bottom, str) else bottom
        if state is None or state != self._drawn_state:
            self._drawn_state = state
            self._lines = None
            self._strips = {}
            self.refresh()

    @property
    def lines(self) -> Lines:
        if self._lines is None:
            try:
                least_width, least_height = self.least
                has_room = self.size.width >= least_width and self.size.height >= least_height
                self._lines = self.draw(*self.size) if has_room else []
            except InputError as error:
                self._lines = notice(str(error), *self.size, self.palette.bad)
        return self._lines

    def render_line(self, y: int) -> Strip:
        if y not in self._strips:
            line = self.lines[y] if y < len(self.lines) else Text()
            segments = Text.assemble(line).render(self.app.console)
            strip = Strip(segments).adjust_cell_length(self.size.width)
            self._strips[y] = strip.apply_style(self.rich_style)
        return self._strips[y]


class BrowsingCanvas(Canvas):
    """A canvas that shows what is being browsed."""

    shared_keys: tuple[str, ...] = ("browse", "mistakes", "filter", "evidence", "epoch")

    def __init__(self, browser: Browser, queries: ModelQueries) -> None:
        super().__init__("pane")
        self._browser = browser
        self._queries = queries

    def state(self) -> object:
        return self._browser.state

    def _whose[T](self, topic: Topic[T]) -> str:
        """The weights that gave the newest answer on a topic, to end a title with."""
        answer = self._queries.latest(topic)
        if answer is None or answer.problem:
            return ""
        return f" · {self._browser.weights(answer.step)}"

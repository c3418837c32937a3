"""The base of every widget that draws the bench."""

from typing import TYPE_CHECKING, cast

from rich.text import Text
from textual.dom import DOMNode
from textual.strip import Strip
from textual.widget import Widget

from mnist_tui.drawing.lines import Lines, notice
from mnist_tui.drawing.palette import Palette
from mnist_tui.errors import InputError
from mnist_tui.ui.state.bench import Bench
from mnist_tui.wording import plain

if TYPE_CHECKING:
    from mnist_tui.ui.app import MnistApp


def app_of(node: DOMNode) -> "MnistApp":
    return cast("MnistApp", node.app)


class Canvas(Widget):
    """Says what it depends on in `state`, and is drawn again only when that changes."""

    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = False
    least = (1, 1)  # width and height; with less, as in the middle of a resize, it stays blank

    def __init__(self, classes: str = "", name: str | None = None) -> None:
        super().__init__(classes=classes, name=name)
        self._drawn_state: object = None
        self._titles = ("", "")
        self._lines: Lines | None = None
        self._strips: dict[int, Strip] = {}

    @property
    def bench(self) -> Bench:
        return app_of(self).bench

    @property
    def palette(self) -> Palette:
        return app_of(self).palette

    def state(self) -> object:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> Lines:
        raise NotImplementedError

    def titles(self) -> tuple[str, str]:
        """For the top and the bottom border."""
        return "", ""

    def say(self, text: str) -> Lines:
        return notice(text, *self.size, self.palette.muted)

    def on_mount(self) -> None:
        app_of(self).canvases.add(self)
        self.sync()

    def on_unmount(self) -> None:
        app_of(self).canvases.discard(self)

    def on_resize(self) -> None:
        self.sync()

    def on_focus(self) -> None:
        self.call_later(app_of(self).sync)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def sync(self) -> None:
        try:
            state, titles = (
                (self.state(), self.size, self.palette, self.has_focus),
                self.titles(),
            )
        except InputError:  # a damaged file, which `lines` will report
            state, titles = None, self._titles
        if titles != self._titles:
            self._titles = titles
            self.border_title, self.border_subtitle = (Text(plain(text)) for text in titles)
        if state is None or state != self._drawn_state:
            self._drawn_state, self._lines, self._strips = state, None, {}
            self.refresh()

    @property
    def lines(self) -> Lines:
        if self._lines is None:
            try:
                has_room = self.size.width >= self.least[0] and self.size.height >= self.least[1]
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

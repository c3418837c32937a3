"""What is shown while the terminal is too small for the app."""

from textual.binding import Binding
from textual.geometry import Size
from textual.screen import ModalScreen

WIDTH, HEIGHT = 80, 24


def fits(size: Size) -> bool:
    return size.width >= WIDTH and size.height >= HEIGHT


class TooSmall(ModalScreen[None]):
    BINDINGS = [Binding("q", "app.quit"), Binding("space", "app.train")]

    def render(self) -> str:
        width, height = self.app.size
        return f"The terminal is {width}×{height}.\nmnist-tui needs {WIDTH}×{HEIGHT}.\nq quits."

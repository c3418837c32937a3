"""The styles that drawings use, by role."""

from dataclasses import dataclass
from functools import lru_cache

from rich.color import Color
from rich.console import Console
from rich.style import Style

Rgb = tuple[int, int, int]
SERIES = ("cyan", "yellow", "magenta", "green", "red", "blue", "default")


@dataclass(frozen=True)
class Palette:
    """The defaults suit any terminal, light or dark, down to 16 colours or none."""

    muted: Style = Style(dim=True)
    faint: Style = Style(dim=True)
    accent: Style = Style(color="cyan")
    good: Style = Style(color="green")
    bad: Style = Style(color="red")
    warning: Style = Style(color="yellow")
    cursor: Style = Style(reverse=True)
    series: tuple[Style, ...] = tuple(Style(color=name) for name in SERIES)  # runs, or classes
    background: Rgb | None = None  # known only where there are enough colours to paint on it
    colours: int = 16  # that the terminal has

    @property
    def has_greys(self) -> bool:
        """Without them, images are drawn in shade characters."""
        return self.colours >= 256

    @property
    def can_blend(self) -> bool:
        """With only 256 colours, a blend lands on some other hue."""
        return self.colours > 256


BOLD = Style(bold=True)
PLAIN = Style()


def colours_of(console: Console) -> int:
    many = {"256": 256, "truecolor": 256**3}
    return 2 if console.no_color else many.get(console.color_system or "", 16)


@lru_cache(maxsize=8192)
def painted(foreground: Rgb, background: Rgb) -> Style:
    return Style.from_color(Color.from_rgb(*foreground), Color.from_rgb(*background))

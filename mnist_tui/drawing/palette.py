"""The styles that drawings use, by role."""

from dataclasses import dataclass
from functools import lru_cache

from rich.color import Color
from rich.console import Console
from rich.style import Style

Rgb = tuple[int, int, int]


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
    pins: tuple[Style, ...] = tuple(Style(color=c) for c in ("magenta", "green", "red", "blue"))
    background: Rgb | None = None  # known only where there are enough colours to blend
    has_greys: bool = False  # without them, images are drawn in shade characters


BOLD = Style(bold=True)
PLAIN = Style()


def has_many_colours(console: Console) -> bool:
    return console.color_system in ("256", "truecolor") and not console.no_color


def terminal_palette(console: Console) -> Palette:
    return Palette(has_greys=has_many_colours(console))


@lru_cache(maxsize=8192)
def painted(foreground: Rgb, background: Rgb) -> Style:
    return Style.from_color(Color.from_rgb(*foreground), Color.from_rgb(*background))

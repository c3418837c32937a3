"""The app's own themes, the user's choice of one, and a theme's colours as a palette."""

from contextlib import suppress
from functools import cache
from typing import Any

from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

from mnist_tui.drawing.palette import Palette, colours_of
from mnist_tui.system.storage import home, write_whole

# The greys are neutral, because 256-colour terminals have many of those and few tinted ones.
DARK = Theme(
    name="mnist-dark",
    primary="#5fb4f0",
    secondary="#c39bf5",
    accent="#5fb4f0",
    success="#6fd08c",
    warning="#f2bd5a",
    error="#f57f7f",
    foreground="#e4e4e4",
    background="#1c1c1c",
    surface="#262626",
    panel="#3a3a3a",
)
LIGHT = Theme(
    name="mnist-light",
    primary="#0b66b8",
    secondary="#7d3fc4",
    accent="#0b66b8",
    success="#17783a",
    warning="#a35c00",
    error="#c22b36",
    foreground="#262626",
    background="#fafafa",
    surface="#eeeeee",
    panel="#dadada",
    dark=False,
)
# For several runs or classes, whatever the theme. Neighbours differ most.
ON_DARK = "#5fb4f0 #ffaf3f #6fd08c #ff6f91 #b59cff #f5f06a #3fe0d8 #c9936b #e4e4e4 #ff8cf0"
ON_LIGHT = "#0b66b8 #d06a00 #17783a #c22b36 #7d3fc4 #8a8400 #008c8c #7a4a21 #262626 #d030b0"
FEW_COLOURS = "ansi-dark"  # the terminal's own colours, which are legible whatever they are


def colour_count(app: App[Any]) -> int:
    return 2 if app.no_color else colours_of(app.console)


def restore(app: App[Any]) -> None:
    """Give the app our themes, and the one that was chosen last."""
    app.register_theme(DARK)
    app.register_theme(LIGHT)
    chosen = ""
    with suppress(OSError):
        chosen = (home() / "theme").read_text(errors="replace").strip()
    app.theme = chosen if chosen in app.available_themes else DARK.name
    if colour_count(app) < 256 and not app.current_theme.ansi:
        app.theme = FEW_COLOURS


def remember(name: str) -> None:
    with suppress(OSError):  # not worth an interruption
        home().mkdir(parents=True, exist_ok=True)
        write_whole(home() / "theme", name.encode())


def palette_of(app: App[Any]) -> Palette:
    return _palette(app.theme, colour_count(app))


@cache
def _palette(name: str, colours: int) -> Palette:
    theme = {**BUILTIN_THEMES, DARK.name: DARK, LIGHT.name: LIGHT}[name]
    variables = theme.to_color_system().generate()
    if theme.ansi or colours < 256:
        return Palette(colours=colours)
    background = Color.parse(variables["background"])
    foreground = Color.parse(variables["foreground"])
    is_ours = theme in (DARK, LIGHT)  # other themes' colours may need lifting to be read as text

    def colour(name: str) -> Color:
        return background + Color.parse(variables[name if is_ours else f"text-{name}"])

    def style(chosen: Color) -> Style:
        return Style(color=chosen.rich_color)

    primary = colour("primary")
    grey = background.blend(foreground, 0.66, 1)
    return Palette(
        muted=style(grey),
        faint=style(background.blend(primary, 0.42, 1)),
        accent=style(primary),
        good=style(colour("success")),
        bad=style(colour("error")),
        warning=style(colour("warning")),
        cursor=Style(color=background.rich_color, bgcolor=primary.rich_color, bold=True),
        series=tuple(Style(color=each) for each in (ON_DARK if theme.dark else ON_LIGHT).split()),
        background=background.rgb,
        colours=colours,
    )

"""The app's own themes, the user's choice of one, and a theme's colours as a palette."""

from contextlib import suppress

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from mnist_tui.drawing.palette import Palette
from mnist_tui.storage import home, write_whole

DARK = Theme(
    name="mnist-dark",
    primary="#5fb4f0",
    secondary="#c39bf5",
    accent="#5fb4f0",
    success="#6fd08c",
    warning="#f2bd5a",
    error="#f57f7f",
    foreground="#dde2ea",
    background="#15181e",
    surface="#1d222b",
    panel="#272e3a",
)
LIGHT = Theme(
    name="mnist-light",
    primary="#0b66b8",
    secondary="#7d3fc4",
    accent="#0b66b8",
    success="#17783a",
    warning="#a35c00",
    error="#c22b36",
    foreground="#20252d",
    background="#fafafa",
    surface="#eef0f3",
    panel="#dfe3e9",
    dark=False,
)
FEW_COLOURS = "ansi-dark"  # the terminal's own colours, which are legible whatever they are


def remembered() -> str:
    try:
        return (home() / "theme").read_text(errors="replace").strip()
    except OSError:
        return ""


def remember(name: str) -> None:
    with suppress(OSError):  # not worth an interruption
        home().mkdir(parents=True, exist_ok=True)
        write_whole(home() / "theme", name.encode())


def palette_of(theme: Theme, variables: dict[str, str], has_many_colours: bool) -> Palette:
    if theme.ansi or not has_many_colours:
        return Palette(has_greys=has_many_colours)
    background, foreground = (Color.parse(variables[name]) for name in ("background", "foreground"))
    is_ours = theme in (DARK, LIGHT)  # other themes' colours may need lifting to be read as text

    def colour(name: str) -> Color:
        return background + Color.parse(variables[name if is_ours else f"text-{name}"])

    def style(chosen: Color) -> Style:
        return Style(color=chosen.rich_color)

    primary, grey = colour("primary"), background.blend(foreground, 0.66, 1)
    return Palette(
        muted=style(grey),
        faint=style(background.blend(primary, 0.42, 1)),
        accent=style(primary),
        good=style(colour("success")),
        bad=style(colour("error")),
        warning=style(colour("warning")),
        cursor=Style(color=background.rich_color, bgcolor=primary.rich_color, bold=True),
        pins=(*(style(colour(name)) for name in ("secondary", "success", "error")), style(grey)),
        background=background.rgb,
        has_greys=True,
    )

"""How numbers and users' text are written, the same on every screen."""

JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in many scripts


def plain(text: str) -> str:
    """Users' text with control characters defused, so it can't steer the terminal."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in JOINERS else " " if c.isspace() else "\ufffd" for c in text
    )


def spreadsheet_cell(text: str) -> str:
    """Users' text as a CSV cell that no spreadsheet runs as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not text[1:].isdecimal() else text


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.2%}"


def number(value: float | None, places: int = 3) -> str:
    """Fixed decimals while they fit and say something, and an exponent beyond that."""
    if value is None:
        return "–"
    fits = value == 0 or 10**-places <= abs(value) < 10_000
    return f"{value:.{places}f}" if fits else f"{value:.1e}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def speed(images_per_second: float) -> str:
    if images_per_second < 10_000:
        return f"{images_per_second:,.0f} img/s"
    return f"{images_per_second / 1000:,.0f}k img/s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""Fitting lines of text together."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.text import Text

from mnist_tui.text.escaping import plain

Lines = list[Text]
_WRAPPER = Console(color_system=None)


def fit(
    text: Text | str,
    width: int,
    style: Style | str = "",
    align: Literal["left", "center", "right"] = "left",
) -> Text:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    line = Text(plain(text), style) if isinstance(text, str) else text.copy()
    if width < 1:
        return Text()
    line.truncate(width, overflow="ellipsis")
    line.align(align, width)
    return Text.assemble(line)  # so that what is appended later doesn't inherit the style


def first_that_fits(width: int, *wordings: str) -> str:
    return next((text for text in wordings if cell_len(text) <= width), wordings[-1])


def abridged(text: str, width: int) -> str:
    """Cut in the middle, since names that begin alike tend to differ at the end."""
    cuts = (
        f"{text[: (kept + 1) // 2]}…{text[len(text) - kept // 2 :]}"
        for kept in range(min(width, len(text)) - 1, 0, -1)
    )
    return first_that_fits(width, text, *cuts, "…")


def wrapped(text: str, width: int, style: Style | str = "") -> Lines:
    return list(Text(plain(text), style).wrap(_WRAPPER, max(1, width)))


def beside(blocks: Sequence[Lines], gap: int = 1) -> Lines:
    widths = [max((line.cell_len for line in block), default=0) for block in blocks]
    rows = []
    for parts in zip_longest(*blocks, fillvalue=Text()):
        row = Text()
        for part, width in zip(parts, widths, strict=True):
            row.append_text(part).append(" " * (width - part.cell_len + gap))
        row.set_length(len(row) - gap)
        rows.append(row)
    return rows


def centred(block: Lines, width: int, height: int = 0) -> Lines:
    """The block as a whole, moved to the middle."""
    margin = " " * max(0, (width - max((line.cell_len for line in block), default=0)) // 2)
    above = [Text()] * max(0, (height - len(block)) // 2)
    return above + [Text.assemble(margin, line) for line in block]


def notice(text: str, width: int, height: int, style: Style) -> Lines:
    """A sentence in the middle of an otherwise empty space."""
    lines = [line.plain.strip() for line in wrapped(text, min(width - 2, 70))]
    return centred([fit(line, width, style, "center") for line in lines], width, height)


def window(count: int, cursor: int, room: int, top: int = 0) -> range:
    """The `room` positions out of `count` to show: as near `top` as keeps the cursor in view."""
    top = max(0, min(top, cursor, count - room), cursor - room + 1)
    return range(top, min(count, top + room))

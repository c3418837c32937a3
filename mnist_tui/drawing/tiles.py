"""Small pictures with captions, in rows."""

from collections.abc import Sequence

from rich.style import Style

from mnist_tui.data.arrays import Pixels
from mnist_tui.drawing.image import TILE, picture
from mnist_tui.drawing.lines import Lines, abridged, beside, fit
from mnist_tui.drawing.palette import Palette

Caption = Sequence[tuple[str, Style]]  # a line each


def grid(width: int, height: int, scale: float, caption_lines: int) -> tuple[int, int]:
    """The columns and rows of tiles that fit."""
    side = int(TILE * scale)
    columns = (width + 1) // (side + 1)  # with a space between them
    rows = height // (side // 2 + caption_lines)
    return max(1, columns), max(1, rows)


def best_grid(width: int, height: int, caption_lines: int, enough: int) -> tuple[float, int, int]:
    """Full size if `enough` fit so, and else half size; with the columns and rows."""
    columns, rows = grid(width, height, 1, caption_lines)
    if columns * rows >= enough and height >= TILE // 2 + caption_lines:
        return 1, columns, rows
    return 0.5, *grid(width, height, 0.5, caption_lines)


def captioned(image: Lines, caption: Caption) -> Lines:
    width = image[0].cell_len
    return image + [fit(abridged(text, width), width, style, "center") for text, style in caption]


def tile(pixels: Pixels, caption: Caption, scale: float, palette: Palette) -> Lines:
    return captioned(picture(pixels, palette, scale), caption)


def in_rows(tiles: Sequence[Lines], columns: int) -> Lines:
    lines: Lines = []
    for start in range(0, len(tiles), columns):
        lines += beside(tiles[start : start + columns])
    return lines

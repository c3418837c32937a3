"""Pictures with captions, in rows."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.style import Style

from mnist_tui.data.arrays import Pixels
from mnist_tui.drawing.image import SMALL, TILE, picture, side_for
from mnist_tui.drawing.lines import Lines, abridged, beside, fit
from mnist_tui.drawing.palette import Palette

Caption = Sequence[tuple[str, Style]]  # a line each
LEAST_PHOTO = 24  # cells across, below which a photo can't be recognised


class Grid(NamedTuple):
    side: int  # of each picture, in cells across
    columns: int
    rows: int

    @property
    def room(self) -> int:
        return self.columns * self.rows


def grid(size: tuple[int, int], side: int, caption_lines: int) -> Grid:
    width, height = size
    columns = (width + 1) // (side + 1)  # with a space between them
    rows = height // (side // 2 + caption_lines)
    return Grid(side, max(1, columns), max(1, rows))


def best_grid(
    size: tuple[int, int], shape: tuple[int, ...], caption_lines: int, enough: int
) -> Grid:
    """The largest pictures of which `enough` fit. Fewer photos are shown, rather than tiny ones."""
    width, height = size
    largest = side_for(shape, width, height - caption_lines)
    is_small = max(shape[:2]) <= SMALL
    smallest = min(largest, TILE // 2 if is_small else LEAST_PHOTO)
    sides = range(largest, smallest - 1, -TILE // 2 if is_small else -2)
    grids = [grid(size, side, caption_lines) for side in sides]
    wanted = min(enough, grids[-1].room)
    return next(each for each in grids if each.room >= wanted)


def captioned(image: Lines, caption: Caption) -> Lines:
    width = image[0].cell_len
    return image + [fit(abridged(text, width), width, style, "center") for text, style in caption]


def tile(pixels: Pixels, caption: Caption, side: int, palette: Palette) -> Lines:
    return captioned(picture(pixels, palette, side), caption)


def in_rows(tiles: Sequence[Lines], columns: int) -> Lines:
    lines: Lines = []
    for start in range(0, len(tiles), columns):
        lines += beside(tiles[start : start + columns])
    return lines

"""Images as text: two pixels to a cell, or four where the image has the detail for them."""

from itertools import groupby

import numpy as np
from PIL import Image
from rich.style import Style
from rich.text import Span, Text

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.data.pictures.conversion import LUMA
from mnist_tui.drawing.lines import Lines
from mnist_tui.drawing.palette import PLAIN, Palette, Rgb, painted

TILE = 28  # cells across, at which a digit has a cell for each of its columns
SMALL = 32  # pixels a side: up to this, an image is enlarged only in steps that keep it crisp
CURSOR_GREY = 566  # beyond any real grey, so it marks the pixels of a cursor
CURSOR_COLOUR = (0, 215, 135)  # what those pixels are drawn in
SHADES = " ░▒▓█"
# The ways to part a cell in two, and which quarters each inks: the upper two, then the lower two.
QUADRANTS = "▀▌▚▘▝▖▗"
IS_INKED = np.array([(1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 1), *np.eye(4)], float)
FOR: Rgb = (255, 150, 40)  # orange and blue stay distinct under colour blindness
AGAINST: Rgb = (50, 140, 255)
# From against to for, in colours that a 256-colour terminal has.
RAMP = np.array([AGAINST, (0, 95, 215), (0, 95, 135), (0, 0, 0), (135, 95, 0), (215, 95, 0), FOR])


def side_for(shape: tuple[int, ...], width: int, height: int) -> int:
    """How many cells across to draw an image of this shape, to fill some room."""
    side = max(2, min(width, 2 * height))
    step = TILE // 2 if max(shape[:2]) <= SMALL and side >= TILE // 2 else 2
    return side // step * step


def scaled(pixels: Pixels | Floats, side: int, stretch: int = 1) -> Floats:
    """In the middle of a black square, as large as fits, with `stretch` times as many columns."""
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    longest = max(pixels.shape[:2])
    height, width = (max(1, round(each * side / longest)) for each in pixels.shape[:2])
    top = (side - height) // 2
    left = (side - width) // 2 * stretch
    width *= stretch
    square = np.zeros((side, side * stretch, len(planes)))
    # At one and a half times, every pixel is first made three, or they would come out uneven.
    times = 2 * side // longest if side > longest and side % longest else 1
    for colour, plane in enumerate(planes):
        source = plane.repeat(times, 0).repeat(times, 1).astype(np.float32)
        resized = Image.fromarray(source).resize((width, height), Image.Resampling.BOX)
        square[top : top + height, left : left + width, colour] = np.asarray(resized)
    return square if pixels.ndim == 3 else square[..., 0]


def _grey(pixels: Floats) -> Floats:
    return pixels @ LUMA if pixels.ndim == 3 else pixels


def _even(pixels: Floats) -> Floats:
    return np.concatenate([pixels, pixels[-1:]]) if len(pixels) % 2 else pixels


def _rgb(packed: int) -> Rgb:
    return packed >> 16, packed >> 8 & 255, packed & 255


def _cells(blocks: Ints, inks: Floats, grounds: Floats) -> Lines:
    """Each cell is one of QUADRANTS, in its ink on its ground."""
    packing = np.array([1 << 16, 1 << 8, 1])
    packed = [np.rint(each).astype(int) @ packing for each in (inks, grounds)]
    lines = []
    for row in np.stack([blocks, *packed], 2).tolist():
        text = ""
        spans = []
        for (block, ink, ground), run in groupby(row):
            start = len(text)
            text += (" " if ink == ground else QUADRANTS[block]) * len(list(run))
            spans.append(Span(start, len(text), painted(_rgb(ink), _rgb(ground))))
        lines.append(Text(text, spans=spans))
    return lines


def _half_blocks(colours: Floats) -> Lines:
    even = _even(colours)
    return _cells(np.zeros(even[::2].shape[:2], int), even[::2], even[1::2])


def _quarter_blocks(colours: Floats) -> Lines:
    """A cell has two colours, so its four pixels are parted in the way that loses the least."""
    even = _even(colours)
    corners = [even[down::2, across::2] for down in (0, 1) for across in (0, 1)]
    quarters = np.stack(corners, 2)  # rows×columns×4×3
    inked = IS_INKED.sum(1)[:, None]
    inks = IS_INKED @ quarters / inked  # rows×columns×ways×3
    grounds = (1 - IS_INKED) @ quarters / (4 - inked)
    explained = (inked * (4 - inked) * (inks - grounds) ** 2).sum(3)
    best = explained.argmax(2)
    rows, columns = np.indices(best.shape)
    return _cells(best, inks[rows, columns, best], grounds[rows, columns, best])


def _shade(above: float, below: float) -> str:
    if abs(above - below) > 150:
        return "▀" if above > below else "▄"
    return SHADES[round((above + below) / 510 * (len(SHADES) - 1))]


def picture(pixels: Pixels, palette: Palette, side: int = TILE) -> Lines:
    """`side` cells across, and half as many down."""
    if not palette.has_greys:
        rows = _even(_grey(scaled(pixels, side))).tolist()
        return [
            Text("".join(map(_shade, *pair, strict=True)))
            for pair in zip(rows[::2], rows[1::2], strict=True)
        ]
    if max(pixels.shape[:2]) > max(side, SMALL):
        return _quarter_blocks(np.atleast_3d(scaled(pixels, side, stretch=2)) * np.ones(3))
    return _half_blocks(np.atleast_3d(scaled(pixels, side)) * np.ones(3))


def tinted(pixels: Pixels, evidence: Floats) -> Pixels:
    """The image in grey, as if seen through orange glass where `evidence` is positive, or blue."""
    signed = normalised(evidence)[..., None]
    grey = _grey(pixels.astype(float))[..., None]
    strength = np.abs(signed) ** 0.8
    through_glass = np.where(signed > 0, FOR, AGAINST) * (0.3 + 0.7 * grey / 255)
    return np.asarray(0.75 * grey * (1 - strength) + through_glass * strength, np.uint8)


def evidence_picture(pixels: Pixels, evidence: Floats, palette: Palette, side: int) -> Lines:
    if palette.has_greys:
        return picture(tinted(pixels, evidence), palette, side)
    return signed_lines(scaled(normalised(evidence), side), _grey(scaled(pixels, side)), palette)


def signed_image(values: Floats, palette: Palette, side: int = TILE) -> Lines:
    """Positive values in orange, and negative ones in blue."""
    signed = scaled(normalised(values), side)
    return signed_lines(signed, np.zeros_like(signed), palette)


def normalised(values: Floats) -> Floats:
    """From −1 to 1, with 0 kept as 0."""
    finite = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    return np.asarray(finite / (np.abs(finite).max() or 1))


def signed_lines(signed: Floats, greys: Floats, palette: Palette) -> Lines:
    """A pixel for each value, over `greys` dimmed. Greys of CURSOR_GREY are a cursor."""
    is_cursor = greys[..., None] >= CURSOR_GREY
    if palette.can_blend:
        strength = np.abs(signed)[..., None] ** 0.8
        tint = np.where(signed[..., None] > 0, FOR, AGAINST)
        colours = 0.45 * greys[..., None] * (1 - strength) + tint * strength
        coarser = colours // 4 * 4  # fewer distinct styles, and no visible change
        return _half_blocks(np.where(is_cursor, CURSOR_COLOUR, coarser))
    if palette.has_greys:
        steps = np.rint(signed * 3).astype(int)[..., None]
        colours = np.where(steps == 0, 0.45 * greys[..., None], RAMP[steps[..., 0] + 3])
        return _half_blocks(np.where(is_cursor, CURSOR_COLOUR, colours))

    def cell(value: float, grey: float) -> tuple[str, Style]:
        if grey >= CURSOR_GREY / 2:
            return "@", palette.cursor
        if abs(value) < 0.15:
            return "·" if grey > 64 else " ", PLAIN
        is_strong = abs(value) > 0.5
        if value > 0:
            return "#" if is_strong else "+", palette.warning
        return "=" if is_strong else "-", palette.accent

    def two_rows_as_one(pixels: Floats) -> Floats:
        even = _even(pixels)
        return np.asarray((even[::2] + even[1::2]) / 2)

    rows = zip(two_rows_as_one(signed), two_rows_as_one(greys), strict=True)
    return [Text.assemble(*map(cell, values, under, strict=True)) for values, under in rows]


def signed_legend(positive: str, negative: str, palette: Palette) -> Text:
    if not palette.has_greys:
        return Text.assemble(
            ("#", palette.warning), f" {positive} ", ("=", palette.accent), f" {negative}"
        )
    orange = ("█", painted(FOR, FOR))
    blue = ("█", painted(AGAINST, AGAINST))
    return Text.assemble(orange, f" {positive} ", blue, f" {negative}")

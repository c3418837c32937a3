"""Images as text: two pixels to a cell, one above the other."""

from itertools import groupby

import numpy as np
from rich.style import Style
from rich.text import Span, Text

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.drawing.lines import Lines
from mnist_tui.drawing.palette import PLAIN, Palette, Rgb, painted

SHADES = " ░▒▓█"
FOR: Rgb = (255, 150, 40)  # orange and blue stay distinct under colour blindness
AGAINST: Rgb = (50, 140, 255)
# From against to for, in colours that a 256-colour terminal has.
RAMP = np.array([AGAINST, (0, 95, 215), (0, 95, 135), (0, 0, 0), (135, 95, 0), (215, 95, 0), FOR])


def scaled(pixels: Pixels | Floats, scale: float) -> Floats:
    """Enlarged by a whole number, or halved."""
    if scale < 1:
        rows, columns = pixels.shape
        return np.asarray(pixels.reshape(rows // 2, 2, columns // 2, 2).mean((1, 3)))
    return pixels.repeat(int(scale), 0).repeat(int(scale), 1).astype(float)


def _even(pixels: Floats) -> Floats:
    return np.concatenate([pixels, pixels[-1:]]) if len(pixels) % 2 else pixels


def _rgb(packed: int) -> Rgb:
    return packed >> 16, packed >> 8 & 255, packed & 255


def _half_blocks(colours: Floats) -> Lines:
    packed: Ints = np.rint(_even(colours)).astype(int) @ np.array([1 << 16, 1 << 8, 1])
    lines = []
    for upper, lower in zip(packed[::2].tolist(), packed[1::2].tolist(), strict=True):
        text, spans = "", []
        for (above, below), run in groupby(zip(upper, lower, strict=True)):
            start, text = len(text), text + (" " if above == below else "▀") * len(list(run))
            spans.append(Span(start, len(text), painted(_rgb(above), _rgb(below))))
        lines.append(Text(text, spans=spans))
    return lines


def _shade(above: float, below: float) -> str:
    if abs(above - below) > 150:
        return "▀" if above > below else "▄"
    return SHADES[round((above + below) / 510 * (len(SHADES) - 1))]


def grey_image(pixels: Pixels, palette: Palette, scale: float = 1) -> Lines:
    greys = scaled(pixels, scale)
    if palette.has_greys:
        return _half_blocks(greys[..., None].repeat(3, 2))
    rows = _even(greys).tolist()
    return [Text("".join(map(_shade, *pair))) for pair in zip(rows[::2], rows[1::2], strict=True)]


def signed_image(
    values: Floats, palette: Palette, scale: float = 1, under: Pixels | None = None
) -> Lines:
    """Positive values in orange and negative in blue, over a dimmed image if one is given."""
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    signed = scaled(values / (np.abs(values).max() or 1), scale)
    greys = np.zeros_like(signed) if under is None else scaled(under, scale)
    if palette.can_blend:
        strength = np.abs(signed)[..., None] ** 0.8
        tint = np.where(signed[..., None] > 0, FOR, AGAINST)
        colours = 0.45 * greys[..., None] * (1 - strength) + tint * strength
        return _half_blocks(colours // 4 * 4)  # fewer distinct styles, and no visible change
    if palette.has_greys:
        steps = np.rint(signed * 3).astype(int)[..., None]
        return _half_blocks(np.where(steps == 0, 0.45 * greys[..., None], RAMP[steps[..., 0] + 3]))

    def cell(value: float, grey: float) -> tuple[str, Style]:
        if abs(value) < 0.15:
            return "·" if grey > 64 else " ", PLAIN
        is_strong = bool(abs(value) > 0.5)
        return (
            ("+#"[is_strong], palette.warning) if value > 0 else ("-="[is_strong], palette.accent)
        )

    cells = [(each[::2] + each[1::2]) / 2 for each in (_even(signed), _even(greys))]
    return [Text.assemble(*map(cell, *rows)) for rows in zip(*cells, strict=True)]


def signed_legend(positive: str, negative: str, palette: Palette) -> Text:
    if not palette.has_greys:
        return Text.assemble(
            ("#", palette.warning), f" {positive} ", ("=", palette.accent), f" {negative}"
        )
    first, second = (("█", painted(colour, colour)) for colour in (FOR, AGAINST))
    return Text.assemble(first, f" {positive} ", second, f" {negative}")

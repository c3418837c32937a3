"""Finding the ink in a photo or a scan: what is left without the desk, paper, shadow and grain."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.data.pictures.conversion import LUMA

SEARCH_SIDE = 512  # pictures are shrunk to about this before the ink is looked for
FAINTEST_INK = 14.0  # grey levels between paper and ink, below which a picture is blank
ABOVE_GRAIN = 8  # ink stands out by at least this many deviations of the paper's grain


def shrunk(picture: Pixels) -> Floats:
    """H×W×channels, small enough to filter quickly."""
    image = Image.fromarray(picture).reduce(math.ceil(max(picture.shape[:2]) / SEARCH_SIDE))
    return np.atleast_3d(np.asarray(image, np.float32))


def resized(values: Floats, width: int, height: int, how: Image.Resampling) -> Floats:
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize((width, height), how))


def find_ink(picture: Pixels) -> tuple[Floats, tuple[int, int], tuple[int, int]] | None:
    """The ink's strength; its top left corner; and the picture's height and width on that scale."""
    colours = shrunk(picture)
    page, (top, left) = _page(colours)
    wide = _with_margins(page)
    if (ink := _ink(wide)) is None:
        return None
    margin = (wide.shape[1] - page.shape[1]) // 2
    height, width = colours.shape[:2]
    return ink, (top, left - margin), (height, width)


def _page(colours: Floats) -> tuple[Floats, tuple[int, int]]:
    """The inside of a bright sheet that lies on something darker, or else all; and its corner."""
    step = max(1, min(colours.shape[:2]) // 48)
    grey = colours[::step, ::step].mean(2)
    parts, count = ndimage.label(grey > np.percentile(grey, (5, 95)).mean())
    if not count:
        return colours, (0, 0)
    largest = np.bincount(parts.ravel())[1:].argmax()
    box = ndimage.find_objects(parts)[largest]
    rows, columns = box
    sheet = parts[box] == largest + 1
    height, width = grey.shape
    touches = [rows.start == 0, rows.stop == height, columns.start == 0, columns.stop == width]
    sides_touched = sum(touches)
    is_sheet = sheet.mean() > 0.75 and ndimage.binary_fill_holes(sheet).mean() > 0.85
    if not is_sheet or sides_touched > 1 or min(sheet.shape) < max(20, min(grey.shape) / 3):
        return colours, (0, 0)
    margin = max(sheet.shape) // 14 + 1  # a tilted sheet leaves some desk in its corners
    top, left = (rows.start + margin) * step, (columns.start + margin) * step
    inside = colours[top : (rows.stop - margin) * step, left : (columns.stop - margin) * step]
    return (inside, (top, left)) if inside.size else (colours, (0, 0))


def _with_margins(colours: Floats) -> Floats:
    """A tightly cropped 1 is more ink than paper, so give it back some of its corners' paper."""
    height, width, channels = colours.shape
    if height < 2 * width:
        return colours
    paper = np.median(colours[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    margin = np.broadcast_to(paper, (height, height // 3, channels))
    return np.concatenate([margin, colours, margin], axis=1)


def _smoothed(signal: Floats) -> tuple[Floats, float, float]:
    """Blurred just enough for the ink to stand out; then its peak, and the paper's grain.

    Both are measured against the near surroundings, which a shadow doesn't depart from.
    """
    size = max(signal.shape)
    around = ndimage.uniform_filter(signal, max(3, size // 12 if size > 150 else size // 3))
    blurs = (0, 0.8, 1.6, 3) if size > 100 else (0,)
    for blur in blurs:
        smooth = ndimage.gaussian_filter(signal, blur) if blur else signal
        detail = smooth - around
        peak = float(detail.max())
        grain = 0.0
        if signal.shape[1] > 7:
            jumps = np.abs(np.diff(smooth[::3, :: 1 + int(2 * blur)], axis=1))
            # In a tight crop the ink touches most of the picture, so the quietest quarter counts.
            grain = 2.2 * float(np.percentile(jumps, 25))
        if grain <= 1 or (blur and peak > 15 * grain):
            break
    return smooth, peak, grain


def _ink(colours: Floats) -> Floats | None:
    """How far each pixel departs from the paper around it, or None if the page is blank."""
    size = max(colours.shape[:2])
    # Ink is whatever departs from its surroundings, so the departures are skewed toward it.
    grey = colours @ LUMA if colours.shape[2] == 3 else colours[..., 0]
    coarse = resized(grey, 24, 24, Image.Resampling.BOX)
    around = ndimage.median_filter(np.pad(coarse, 6, "edge"), 13)[6:-6, 6:-6]
    departure = grey - resized(around, grey.shape[1], grey.shape[0], Image.Resampling.BILINEAR)
    is_light = (departure * departure * departure).sum() > 0

    # Coloured ink is darkest in one channel, and coloured chalk brightest in one.
    channels = list(np.moveaxis(colours, 2, 0))
    signal = np.maximum.reduce(channels) if is_light else -np.minimum.reduce(channels)
    signal, sharpness, grain = _smoothed(signal)
    # An opening wider than any stroke leaves the paper, with its shading and shadows.
    half = max(3, size // 3) // 2
    reach = 2 * half + 1
    paper = ndimage.grey_opening(np.pad(signal, half, "edge"), (reach, reach))
    ink = signal - paper[half:-half, half:-half]
    ink -= np.median(ink[::3, ::3])
    is_faint = min(ink.max(), sharpness) < FAINTEST_INK
    is_grain = min(ink.max(), 2 * sharpness) < ABOVE_GRAIN * grain
    if is_faint or is_grain:
        return None
    if not is_light:
        ink /= np.maximum(ink - signal, 32)  # in shadow, ink takes the same share of less light
    return np.asarray(ink)

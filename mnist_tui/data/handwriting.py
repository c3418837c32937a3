"""Preparing a user's picture as the run's own images were prepared.

MNIST's digits are light on black, fitted into a 20×20 box, and centred by mass in 28×28. A
model that scores 99% on them is lost on anything else.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from mnist_tui.data.arrays import Floats, Mask, Pixels
from mnist_tui.data.dataset import Framing
from mnist_tui.data.known import DIGIT_BOX, framed_like_mnist
from mnist_tui.data.pixels import LUMA, to_bytes, to_frames
from mnist_tui.settings.architectures import SIDE

SEARCH_SIDE = 512  # pictures are shrunk to about this before the ink is looked for
FAINTEST_INK = 14.0  # grey levels between paper and ink, below which a picture is blank
STROKE = 0.115  # the width of MNIST's strokes, as a share of the digit's size
NEIGHBOURS = np.ones((3, 3), bool)


def prepare(picture: Pixels, framing: Framing) -> Pixels | None:
    """A grey or colour picture as 28×28 model input, or None if it is blank."""
    frame: Pixels = to_frames(picture[None])[0]
    if framing == "whole":
        return frame if np.ptp(picture, axis=(0, 1)).max() else None
    if framing == "item":
        return _prepare_item(picture, frame)
    if picture.shape[0] == picture.shape[1] and picture.shape[0] % SIDE == 0:
        # An MNIST image as it is, inverted, or with its pixels enlarged.
        scale = picture.shape[0] // SIDE
        small = to_frames(picture[None, ::scale, ::scale])[0]
        if np.array_equal(picture, picture[::scale, ::scale].repeat(scale, 0).repeat(scale, 1)):
            for candidate in (small, 255 - small):
                if candidate.max() > 200 and framed_like_mnist(candidate[None])[0]:
                    return np.asarray(candidate, np.uint8)
    ink = _find_ink(_with_margins(_page(_shrunk(picture))))
    if ink is None:
        return None
    return _centred(_fitted(_thickened(ink), DIGIT_BOX))


def _shrunk(picture: Pixels) -> Floats:
    """H×W×channels, small enough to filter quickly."""
    image = Image.fromarray(picture).reduce(-(-max(picture.shape[:2]) // SEARCH_SIDE))
    return np.atleast_3d(np.asarray(image, np.float32))


def _resized(values: Floats, width: int, height: int, how: Image.Resampling) -> Floats:
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize((width, height), how))


def _page(colours: Floats) -> Floats:
    """The inside of a bright sheet that lies on something darker, or else the whole picture."""
    step = max(1, min(colours.shape[:2]) // 48)
    grey = colours[::step, ::step].mean(2)
    parts, count = ndimage.label(grey > np.percentile(grey, (5, 95)).mean())
    if not count:
        return colours
    largest = np.bincount(parts.ravel())[1:].argmax()
    rows, columns = box = ndimage.find_objects(parts)[largest]
    sheet = parts[box] == largest + 1
    sides_touched = sum(
        (each.start == 0) + (each.stop == end) for each, end in zip(box, grey.shape, strict=True)
    )
    is_sheet = sheet.mean() > 0.75 and ndimage.binary_fill_holes(sheet).mean() > 0.85
    if not is_sheet or sides_touched > 1 or min(sheet.shape) < max(20, min(grey.shape) / 3):
        return colours
    margin = max(sheet.shape) // 14 + 1  # a tilted sheet leaves some desk in its corners
    inside = colours[
        (rows.start + margin) * step : (rows.stop - margin) * step,
        (columns.start + margin) * step : (columns.stop - margin) * step,
    ]
    return inside if inside.size else colours


def _with_margins(colours: Floats) -> Floats:
    """A tightly cropped 1 is more ink than paper, so give it back some of its corners' paper."""
    height, width, channels = colours.shape
    if height < 2 * width:
        return colours
    paper = np.median(colours[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    margin = np.broadcast_to(paper, (height, height // 3, channels))
    return np.concatenate([margin, colours, margin], axis=1)


def _find_ink(colours: Floats) -> Floats | None:
    """The digit's strokes from 0 to 1, cropped, with paper, shadow and specks taken away."""
    size = max(colours.shape[:2])
    # Ink is whatever departs from its surroundings, so the departures are skewed toward it.
    grey = colours @ LUMA if colours.shape[2] == 3 else colours[..., 0]
    coarse = _resized(grey, 24, 24, Image.Resampling.BOX)
    around = ndimage.median_filter(np.pad(coarse, 6, "edge"), 13)[6:-6, 6:-6]
    departure = grey - _resized(around, grey.shape[1], grey.shape[0], Image.Resampling.BILINEAR)
    is_light = (departure * departure * departure).sum() > 0

    # Coloured ink is darkest in one channel, and coloured chalk brightest in one.
    channels = list(np.moveaxis(colours, 2, 0))
    signal = np.maximum.reduce(channels) if is_light else -np.minimum.reduce(channels)
    noise = 1.5 * np.median(np.abs(np.diff(signal[::3], axis=1))) if signal.shape[1] > 1 else 0
    if noise > 1 and size > 100:
        signal, noise = ndimage.gaussian_filter(signal, 0.8), noise / 2
    # An opening wider than any stroke leaves the paper, with its shading and shadows.
    reach = max(3, size // 3) | 1
    paper = ndimage.grey_opening(np.pad(signal, reach // 2, "edge"), (reach, reach))
    ink = signal - paper[reach // 2 : -(reach // 2), reach // 2 : -(reach // 2)]
    ink -= np.median(ink[::3, ::3])
    sharpness = signal - ndimage.uniform_filter(signal, max(3, size // 12))  # shadows have none
    if min(ink.max(), sharpness.max()) < max(FAINTEST_INK, 7 * noise):
        return None
    if not is_light:
        ink /= np.maximum(
            ink - signal, 32
        )  # in shadow, ink takes away the same share of less light

    strokes = _strokes(ink > 0.3 * ink.max())
    if strokes is None:
        return None
    ink = np.clip(ink / np.percentile(ink[strokes], 75), 0, 1)
    return _cropped(ink * ndimage.binary_dilation(strokes, NEIGHBOURS), strokes)


def _strokes(marks: Mask) -> Mask | None:
    """The main mark, and those near enough and large enough to be parts of the same digit."""
    parts, count = ndimage.label(marks, NEIGHBOURS)
    areas = np.bincount(parts[marks], minlength=count + 1)[1:].astype(float)
    boxes = np.array([[y.start, x.start, y.stop, x.stop] for y, x in ndimage.find_objects(parts)])
    starts, stops = boxes[:, :2], boxes[:, 2:]
    sides_touched = (starts == 0).sum(1) + (stops == marks.shape).sum(1)
    if (areas[sides_touched == 0] > 0.1 * areas.max()).any():
        areas[sides_touched >= 2] = 0  # the edge of the page
    heights, widths = (stops - starts).T
    areas[(widths == marks.shape[1]) & (heights < widths / 20)] = 0  # a ruled line
    main = areas.argmax()
    extent = (stops[main] - starts[main]).max()
    if not areas[main] or extent < max(4, 0.02 * max(marks.shape)):
        return None  # only dust
    gaps = np.maximum(starts - stops[main], starts[main] - stops).max(1)
    is_part = (areas >= 0.05 * areas[main]) & (gaps <= 0.5 * extent)
    return np.asarray(np.append(False, is_part)[parts])


def _cropped(values: Floats, keep: Mask) -> Floats:
    rows, columns = np.flatnonzero(keep.any(1)), np.flatnonzero(keep.any(0))
    return values[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _thickened(ink: Floats) -> Floats:
    """A thin pen's line widened to MNIST's stroke, or it would fade away in 20×20."""
    ink = _fitted(ink, 120) if max(ink.shape) < 120 else ink
    inked = np.pad(ink > 0.4, 1)
    edge = (np.diff(inked, axis=0).sum() + np.diff(inked, axis=1).sum()) * np.pi / 4
    width, wanted = 2 * inked.sum() / max(edge, 1), STROKE * max(ink.shape)
    if width > 0.7 * wanted:
        return ink
    radius = (wanted - width) / (2 - 2 * STROKE)
    distance = ndimage.distance_transform_edt(~np.pad(inked, int(radius) + 1))
    widened = np.clip(radius + 1 - distance, 0, 1)
    return _cropped(widened, widened > 0.3)


def _fitted(ink: Floats, box: int) -> Floats:
    height, width = (max(1, round(side * box / max(ink.shape))) for side in ink.shape)
    return _resized(ink, width, height, Image.Resampling.LANCZOS).clip(0, 1)


def _placed(ink: Floats, centre: tuple[float, ...]) -> Pixels:
    """`ink` in a black frame, with the point `centre` as near the middle as fits."""
    top, left = (
        int(np.clip(round(SIDE / 2 - at), 0, SIDE - side))
        for at, side in zip(centre, ink.shape, strict=True)
    )
    frame = np.zeros((SIDE, SIDE), np.float32)
    frame[top : top + ink.shape[0], left : left + ink.shape[1]] = ink
    return to_bytes(frame, white=float(frame.max()))


def _centred(ink: Floats) -> Pixels:
    return _placed(ink, tuple(ndimage.center_of_mass(ink)))


def _prepare_item(picture: Pixels, frame: Pixels) -> Pixels | None:
    """Fashion-MNIST's items are negatives on black, with their longer side filling the frame."""
    colours = _shrunk(picture)
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    if picture.shape[:2] == (SIDE, SIDE) and np.percentile(border, 20) < 8 < frame.max():
        return frame
    item = np.abs(colours - np.median(border, axis=0)).mean(2)
    if item.max() < FAINTEST_INK:
        return None
    is_item = item > max(
        0.04 * item.max(), 2 * np.median(np.abs(border - np.median(border, axis=0)))
    )
    if not is_item.any():
        return None
    fitted = _fitted(_cropped(item * is_item / item.max(), is_item), SIDE)
    return _placed(fitted, (fitted.shape[0] / 2, fitted.shape[1] / 2))

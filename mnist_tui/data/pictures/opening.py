"""Opening picture files, whatever their mode, depth, transparency or orientation."""

import io
import math
import os
from functools import cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from mnist_tui.data.arrays import Pixels
from mnist_tui.data.dataset import Levels
from mnist_tui.data.pictures.conversion import LUMA, to_bytes
from mnist_tui.errors import InputError, cause

SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".heic",
    ".heif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
)
DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
MAX_PIXELS = 120_000_000
WORKING_SIDE = 1024  # larger pictures are shrunk toward this as they are read
LFS_POINTER = b"version https://git-lfs"
LFS_ADVICE = "a Git LFS pointer, not the file itself; fetch that with: git lfs pull"


class Embedded(NamedTuple):
    """A picture file's bytes inside another file."""

    file: str
    row: int
    content: bytes


class Picture(NamedTuple):
    pixels: Pixels  # upright and opaque: H×W, or H×W×3 in colour
    size: tuple[int, int]  # its width and height before any shrinking
    extremes: Levels | None  # if its values were not bytes


def is_picture(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(SUFFIXES)


@cache
def _heif_decoder() -> tuple[str]:
    import pillow_heif  # late: few pictures need it

    pillow_heif.register_heif_opener()
    return ("HEIF",)


def _opened(source: str | os.PathLike[str] | Embedded) -> BinaryIO:
    if isinstance(source, Embedded):
        return io.BytesIO(source.content)
    return open(source, "rb")  # noqa: PTH123 - given a path, Pillow misreads some turned TIFFs


def read_picture(
    source: str | os.PathLike[str] | Embedded, levels: Levels | None = None
) -> Picture:
    """`levels` are for a picture with over 8 bits. If they don't fit, its own values decide."""
    name = f"{source.file}, row {source.row}" if isinstance(source, Embedded) else source
    try:
        with _opened(source) as file:
            opening = file.read(32)
            if not opening:
                raise ValueError("the file is empty")
            if opening.startswith(LFS_POINTER):
                raise ValueError(LFS_ADVICE)
            decoders = _heif_decoder() if b"ftyp" in opening[:8] else DECODERS
            image: Image.Image = Image.open(file, formats=decoders)
            if image.width * image.height > MAX_PIXELS:
                size = f"{image.width:,}×{image.height:,}"
                raise ValueError(f"{size} pixels; the limit is {MAX_PIXELS // 10**6} megapixels")
            longest = max(image.size)
            image.draft(None, (WORKING_SIDE // 2, WORKING_SIDE // 2))
            ImageOps.exif_transpose(image, in_place=True)
            width, height = (round(side * longest / max(image.size)) for side in image.size)
            extremes = None
            if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these
                values: NDArray[Any] = np.nan_to_num(np.asarray(image, np.float32))
                extremes = float(values.min()), float(values.max())
                image = Image.fromarray(to_bytes(values, _fitting(levels, extremes[1])))
            return Picture(_as_array(image), (width, height), extremes)
    except UnidentifiedImageError:
        raise InputError(f"{name}: not a picture in any of {', '.join(DECODERS)}, HEIC") from None
    except Image.DecompressionBombError:  # Pillow's own limit, which by default is above ours
        most = min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS)) / 10**6
        raise InputError(f"{name}: too many pixels; the limit is {most:g} megapixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"{name}: {cause(error)}") from None


def _fitting(levels: Levels | None, brightest: float) -> Levels:
    if levels:
        _, white = levels
        is_too_bright = brightest > 1.01 * white
        is_unit_among_bytes = brightest <= 1 and white == 255
        if not (is_too_bright or is_unit_among_bytes):
            return levels
    return 0, next((white for white in (1, 255) if brightest <= white), 65_535)


def _as_array(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if max(image.size) > WORKING_SIDE:
        image = image.reduce(math.ceil(max(image.size) / WORKING_SIDE))
    pixels = np.asarray(image)
    return _flattened(pixels) if image.mode == "RGBA" else pixels


def _flattened(pixels: Pixels) -> Pixels:
    """H×W×4 laid on a backdrop: more of the same paper, or one that the ink stands out on."""
    colour = pixels[..., :3]
    opacity = pixels[..., 3:] / np.float32(255)
    visible = colour[opacity[..., 0] > opacity.max() / 2]
    if 2 * len(visible) > opacity.size:
        backdrop = np.median(visible, axis=0)
    else:
        is_ink_dark = len(visible) > 0 and (visible @ LUMA).mean() < 128
        backdrop = np.full(3, 255 if is_ink_dark else 0)
    return to_bytes(colour * opacity + backdrop * (1 - opacity))

"""Opening picture files, whatever their mode, depth, transparency or orientation."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from mnist_tui.data.arrays import Pixels
from mnist_tui.data.pixels import LUMA, to_bytes
from mnist_tui.errors import InputError, cause

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
DECODERS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
MAX_PIXELS = 120_000_000
WORKING_SIDE = 1024  # larger pictures are shrunk toward this as they are read

Image.MAX_IMAGE_PIXELS = None  # read_picture has its own limit, with a clearer message


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_picture(path: Path) -> Pixels:
    """An upright, opaque picture: H×W, or H×W×3 in colour."""
    try:
        with Image.open(path, formats=DECODERS) as image:
            if image.width * image.height > MAX_PIXELS:
                size = f"{image.width:,}×{image.height:,}"
                raise ValueError(f"{size} pixels; the limit is {MAX_PIXELS // 10**6} megapixels")
            image.draft(None, (WORKING_SIDE // 2, WORKING_SIDE // 2))
            ImageOps.exif_transpose(image, in_place=True)
            return _as_array(image)
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a picture in any of {', '.join(DECODERS)}") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path}: {cause(error)}") from None


def _as_array(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white
        values = np.asarray(image, np.float32)
        white = next((level for level in (1, 255) if values.max() <= level), 65_535)
        image = Image.fromarray(to_bytes(values, white))
    elif image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode != "L":
        image = image.convert("RGB")
    if max(image.size) > WORKING_SIDE:
        image = image.reduce(-(-max(image.size) // WORKING_SIDE))
    pixels = np.asarray(image)
    return _flattened(pixels) if image.mode == "RGBA" else pixels


def _flattened(pixels: Pixels) -> Pixels:
    """H×W×4 laid on a backdrop: more of the same paper, or one that the ink stands out on."""
    colour, opacity = pixels[..., :3], pixels[..., 3:] / np.float32(255)
    visible = colour[opacity[..., 0] > opacity.max() / 2]
    if 2 * len(visible) > opacity.size:
        backdrop = np.median(visible, axis=0)
    else:
        backdrop = np.full(3, 255 if len(visible) and (visible @ LUMA).mean() < 128 else 0)
    return to_bytes(colour * opacity + backdrop * (1 - opacity))

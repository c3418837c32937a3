"""Opening picture files, whatever their mode, depth, transparency or orientation."""

import io
import math
import mimetypes
import os
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageFilter, UnidentifiedImageError

from mnist_tui.data.arrays import Mask, Pixels
from mnist_tui.data.dataset import READING, WITH_ACCOUNT, WITH_SILHOUETTES, Levels
from mnist_tui.data.pictures.conversion import LUMA, to_bytes
from mnist_tui.errors import InputError, cause

COMMON_SUFFIXES = (".png", ".jpg", ".jpeg", ".heic", ".heif")
COMMON_FORMATS = ("PNG", "JPEG")  # which Pillow reads without loading all its plugins
# Pillow lists these, but they are not pictures, or it would run another program on them.
NOT_DECODED = ("BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF", "IPTC", "PCD")
# Pictures that can't be read. They count as pictures all the same, so that their loss is noticed.
UNREAD_SUFFIXES = (".jxl", ".svg", ".dcm", ".exr", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf")
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B"}  # the raw mode that takes the low byte
MAX_PIXELS = 120_000_000
FAINT = 16  # of 255: a smaller difference between two colours is no mark at all
STRONG = 96  # A larger difference is ink, however little of it there is.
STRAYS = 0.01  # This share of a shape's pixels may differ faintly, and it is still one colour.
RIM = 1 / 14  # of a picture's side: shrinking or enlarging may tint a shape this far in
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


@cache
def _formats() -> dict[str, str]:
    """By their endings, all that the installed Pillow decodes."""
    found = Image.registered_extensions().items()
    return {end: name for end, name in found if name in Image.OPEN and name not in NOT_DECODED}


@cache
def suffixes() -> tuple[str, ...]:
    return *COMMON_SUFFIXES, *_formats(), *UNREAD_SUFFIXES


def is_picture(path: str | os.PathLike[str]) -> bool:
    name = os.fspath(path).lower()
    return name.endswith(COMMON_SUFFIXES) or name.endswith(suffixes())


def pictures_among(files: list[str]) -> list[str]:
    """A download often has no ending, or an odd one, and is known by its first bytes."""

    def looks_like_one(file: str) -> bool:
        if mimetypes.guess_type(file)[0]:
            return False
        with suppress(OSError), _opened(file) as stream:
            return stream.read(8).startswith((b"\xff\xd8\xff", b"\x89PNG\r\n"))
        return False

    return [file for file in files if is_picture(file) or looks_like_one(file)]


@cache
def _heif_decoder() -> str:
    import pillow_heif  # late: few pictures need it

    pillow_heif.register_heif_opener()
    return "HEIF"


def _opened(source: str | os.PathLike[str] | Embedded) -> BinaryIO:
    if isinstance(source, Embedded):
        return io.BytesIO(source.content)
    return open(source, "rb")  # noqa: PTH123 - given a path, Pillow misreads some turned TIFFs


def _identified(file: BinaryIO) -> ImageFile.ImageFile:
    file.seek(0)
    opening = file.read(32)
    if not opening:
        raise ValueError("the file is empty")
    if opening.startswith(LFS_POINTER):
        raise ValueError(LFS_ADVICE)
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=COMMON_FORMATS)
    formats = list(dict.fromkeys(_formats().values()))
    if b"ftyp" in opening[:8] and b"avi" not in opening[8:12]:
        formats.insert(0, _heif_decoder())
    return Image.open(file, formats=formats)


def read_picture(
    source: str | os.PathLike[str] | Embedded,
    levels: Levels | None = None,
    reading: int = READING,
) -> Picture:
    """`levels` are for a picture with over 8 bits. If they don't fit, its own values decide."""
    try:
        with _opened(source) as file:
            return _decoded(file, levels, reading)
    except UnidentifiedImageError:
        problem = "not a picture in any format that Pillow reads"
    except Image.DecompressionBombError:  # Pillow's own limit, which by default is above ours
        most = min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS)) / 10**6
        problem = f"too many pixels; the limit is {most:g} megapixels"
    except MemoryError:
        raise
    except Exception as error:  # on a damaged file, Pillow's decoders raise errors of every kind
        problem = cause(error)
    name = f"{source.file}, row {source.row}" if isinstance(source, Embedded) else source
    raise InputError(f"{name}: {problem}")


def _decoded(file: BinaryIO, levels: Levels | None, reading: int) -> Picture:
    image = _identified(file)
    if image.width * image.height > MAX_PIXELS:
        size = f"{image.width:,}×{image.height:,}"
        raise ValueError(f"{size} pixels; the limit is {MAX_PIXELS // 10**6} megapixels")
    longest = max(image.size)
    image.draft(None, (WORKING_SIDE // 2, WORKING_SIDE // 2))
    low_bytes = _low_bytes(image, file) if reading >= WITH_ACCOUNT else None
    image.load()
    return _picture_of(image, longest, levels, reading, low_bytes)


def picture_of(image: Image.Image, levels: Levels | None = None) -> Picture:
    """An image that is already open, as `read_picture` would give its file."""
    image.load()
    return _picture_of(image, max(image.size), levels, READING, None)


def _picture_of(
    image: Image.Image, longest: int, levels: Levels | None, reading: int, low_bytes: Pixels | None
) -> Picture:
    turn = _turn_of(image)
    extremes = None
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these
        values: NDArray[Any] = np.nan_to_num(np.asarray(image, np.float32))
        extremes = float(values.min()), float(values.max())
        image = Image.fromarray(to_bytes(values, _fitting(levels, extremes[1], reading)))
    elif low_bytes is not None:
        pixels = np.array(image)
        values = pixels[..., :3] * np.float32(256) + low_bytes[..., :3]
        extremes = float(values.min()), float(values.max())
        fitting = _fitting(levels, extremes[1], reading)
        if fitting[1] < 65_535:  # at which the high bytes are right as they are
            pixels[..., :3] = to_bytes(values, fitting)
            if image.mode == "RGBA":
                opacity = pixels[..., 3] * np.float32(256) + low_bytes[..., 3]
                pixels[..., 3] = to_bytes(opacity, (0, max(fitting[1], float(opacity.max()))))
            image = Image.fromarray(pixels)
    if turn is not None:
        image = image.transpose(turn)
    width, height = (round(side * longest / max(image.size)) for side in image.size)
    return Picture(_as_array(image, reading), (width, height), extremes)


def _turn_of(image: Image.Image) -> Image.Transpose | None:
    """Only the orientation is read, since Pillow can't write some of the tags that cameras do."""
    with suppress(Exception):  # a picture with broken tags is still a picture
        return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _low_bytes(image: ImageFile.ImageFile, file: BinaryIO) -> Pixels | None:
    """Of 16-bit colour, Pillow keeps each value's high byte. This decodes the other one."""
    tiles = []
    for tile in image.tile:
        arguments = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        colours, _, depth = str(arguments[0] if arguments else "").partition(";")
        if colours not in ("RGB", "RGBA") or depth not in OTHER_BYTE:
            return None
        mode = f"{colours};{OTHER_BYTE[depth]}"
        tiles.append(tile._replace(args=(mode, *arguments[1:]) if arguments[1:] else mode))
    if not tiles:
        return None
    twin = _identified(file)
    twin.tile = tiles
    return np.asarray(twin)


def _fitting(levels: Levels | None, brightest: float, reading: int) -> Levels:
    if levels:
        _, white = levels
        is_too_bright = brightest > 1.01 * white
        is_unit_among_bytes = brightest <= 1 and white == 255
        if not (is_too_bright or is_unit_among_bytes):
            return levels
    whites = (1, 255, 1023, 4095) if reading >= WITH_ACCOUNT else (1, 255)
    return 0, next((white for white in whites if brightest <= white), 65_535)


def _as_array(image: Image.Image, reading: int) -> Pixels:
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if max(image.size) > WORKING_SIDE:
        image = image.reduce(math.ceil(max(image.size) / WORKING_SIDE))
    pixels = np.asarray(image)
    return _flattened(pixels, reading) if image.mode == "RGBA" else pixels


def _is_one_colour(pixels: Pixels, is_visible: Mask) -> bool:
    """Whether a shape has no marks on it. Faint ones don't count on its rim."""
    colours = pixels[is_visible, :3]
    opacities = pixels[is_visible, 3]
    # Some programs blend the colour of the clear ground into the pixels that are partly clear.
    blended = opacities.max() - opacities
    distances = np.abs(colours - np.median(colours, axis=0)).max(1) - blended
    if distances.max() >= STRONG:
        return False
    rim = math.ceil(RIM * min(is_visible.shape))
    blurred = Image.fromarray(is_visible).convert("L").filter(ImageFilter.BoxBlur(rim))
    is_inside = np.asarray(blurred)[is_visible] == 255
    return bool((is_inside & (distances > FAINT)).mean() < STRAYS)


def _flattened(pixels: Pixels, reading: int) -> Pixels:
    """H×W×4 laid on a backdrop: more of the same paper, or one that the ink stands out on."""
    colour = pixels[..., :3]
    if pixels[..., 3].min() == 255:  # Many PNGs have an alpha channel, and never use it.
        return colour.copy()
    opacity = pixels[..., 3:] / np.float32(255)
    is_visible = opacity[..., 0] > opacity.max() / 2
    visible = colour[is_visible]
    is_paper = 2 * len(visible) > opacity.size
    if is_paper and reading >= WITH_SILHOUETTES:
        is_paper = not _is_one_colour(pixels, is_visible)  # which would vanish on more of itself
    if is_paper:
        backdrop = np.median(visible, axis=0)
    else:
        is_ink_dark = len(visible) > 0 and (visible @ LUMA).mean() < 128
        backdrop = np.full(3, 255 if is_ink_dark else 0)
    return to_bytes(colour * opacity + backdrop * (1 - opacity))

"""From the images that a reader found to one shape and one scale for all of a dataset."""

import dataclasses
import math
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from mnist_tui.data.account import BAD_ROW, MOST_LOST, UNREADABLE, LeftOut, allowed_losses
from mnist_tui.data.arrays import Ints, Pixels
from mnist_tui.data.dataset import (
    READING,
    WITH_SHARED_SCALE,
    WITHOUT_STRAYS,
    Input,
    Levels,
    Split,
)
from mnist_tui.data.formats.contents import Arrays, Context, Kind, Pictures, RawSplit
from mnist_tui.data.pictures.conversion import BYTES, blank_frames, levels_of, to_bytes, to_frames
from mnist_tui.data.pictures.opening import read_picture
from mnist_tui.data.pictures.parallel_decoding import Decoded, decode_all
from mnist_tui.data.pictures.shape import SAMPLED, Glimpse
from mnist_tui.data.sources import keys_of, sources_of
from mnist_tui.errors import InputError
from mnist_tui.text.figures import counted

OVERSHOOT = 1.25  # resampling leaves values up to this many times white, which are clipped
FAR_BEYOND_UNIT = 16


@dataclass(frozen=True)
class Frames:
    input: Input
    splits: dict[Kind, Split]  # without the images that can't be used, which the account has
    notes: list[str]


def glimpse_of(splits: dict[Kind, RawSplit]) -> Glimpse:
    count = sum(len(split.labels) for split in splits.values())
    if arrays := [split.images for split in splits.values() if isinstance(split.images, Arrays)]:
        return Glimpse.of_arrays([block for each in arrays for block in each.blocks], count)
    return Glimpse.of_pictures(_pictures_in(splits), count)


def _pictures_in(splits: dict[Kind, RawSplit]) -> Pictures:
    lists = [split.images for split in splits.values() if isinstance(split.images, list)]
    return [picture for pictures in lists for picture in pictures]


def framed(splits: dict[Kind, RawSplit], to: Input, path: Path, context: Context) -> Frames:
    """In the size of `to`. Pictures may prove to have other colours than a glimpse showed."""
    arrays = [split.images for split in splits.values() if isinstance(split.images, Arrays)]
    if not arrays:
        return _of_pictures(splits, to, path, context)
    sizing = context.sizing
    if sizing.reading >= WITHOUT_STRAYS:
        for each in arrays:
            _reject_strays_beyond_unit(each)
    wide = [each for each in arrays if not _is_unit(each)]
    are_mixed = any(each.extremes[1].max() > FAR_BEYOND_UNIT for each in wide)
    levels = shared_levels(wide if are_mixed else arrays)
    to = replace(to, levels=sizing.levels or levels)
    notes = [
        f"{each.place} stays within 1, unlike the rest, and is scaled to match."
        for each in arrays
        if _own_levels(each, to) != to.levels
    ]
    shaped = {kind: in_shape(kind, split, to, path, context) for kind, split in splits.items()}
    return Frames(to, shaped, notes)


def in_shape(kind: Kind, split: RawSplit, to: Input, path: Path, context: Context) -> Split:
    """A split as the input `to`. What can't be used is entered in the account."""
    if not isinstance(arrays := split.images, Arrays):
        decoded = _decoded(arrays, to, path, context)
        found = _parted({kind: split}, arrays, decoded, path, context)[kind]
        return dataclasses.replace(found, images=to_frames(found.images, to))

    keys = _keys_of_arrays(arrays, to)
    files = list(arrays.files)
    if len(files) > 1:
        files = [file for file, count in arrays.files.items() for _ in range(count)]
    sources = sources_of(files, arrays.rows(), keys, root_of(path))
    is_sound = np.ones(len(keys), bool)
    for at, problem in sorted(arrays.problems.items()):
        file, where = arrays.locate(at)
        label = str(split.labels[at]) or None
        context.account.add(LeftOut(BAD_ROW, file, where + problem, label, kind))
        is_sound[at] = False
    images = of_arrays(arrays, to, context.sizing.reading)
    return Split(images, split.labels, sources).only(is_sound)


def _keys_of_arrays(arrays: Arrays, to: Input) -> Ints:
    levels = _own_levels(arrays, to)
    starts = ((block, start) for block in arrays.blocks for start in range(0, len(block), 1024))
    chunks = (to_bytes(block[start : start + 1024], levels) for block, start in starts)
    return np.concatenate(list(map(keys_of, chunks)))


def some_keys(split: RawSplit, to: Input) -> Ints:
    """Those of all of a split's arrays, or of a spread of its pictures, which are slow to read."""
    if isinstance(split.images, Arrays):
        return _keys_of_arrays(split.images, to)
    pixels = []
    for picture in split.images[:: math.ceil(len(split.images) / SAMPLED)]:
        with suppress(InputError):
            pixels.append(read_picture(picture, to.levels).pixels)
    return keys_of(pixels)


def root_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def shared_levels(arrays: list[Arrays]) -> Levels:
    """One scale for all. A few images with stray values, which would darken the rest, are out."""
    lows = np.concatenate([each.extremes[0] for each in arrays])
    highs = np.concatenate([each.extremes[1] for each in arrays])
    whole = levels_of(float(lows.min()), float(highs.max()))
    few = max(1, len(lows) // 100) if len(lows) > 10 else 0
    usual = levels_of(float(np.sort(lows)[few]), float(np.sort(highs)[-1 - few]))
    black, white = usual
    has_fractions = any(each.has_fractions for each in arrays)
    if usual != BYTES and (usual != (0, 1) or not has_fractions):
        return whole  # they may only be the darkest or brightest images
    slack = white * (OVERSHOOT - 1) if has_fractions else 0
    rest = f"but the other images run from {black:g} to {white:g}"
    for each in arrays:
        low, high = each.extremes
        strays = np.where(low < black - slack, low, high)
        places = np.flatnonzero((low < black - slack) | (high > white + slack)).tolist()
        if places:
            each.reject({at: f" holds {strays[at]:g}, {rest}" for at in places})
    return usual


def _reject_strays_beyond_unit(arrays: Arrays) -> None:
    """If most images stay within 1, those far beyond it are out, since they would flatten them."""
    lows, highs = arrays.extremes
    peaks = np.where(-lows > highs, lows, highs)  # each image's value that is furthest from 0
    if not 0 < np.median(np.abs(peaks)) <= OVERSHOOT:
        return
    is_stray = np.abs(peaks) > FAR_BEYOND_UNIT
    # A few that are only a little beyond are out too, unless the data may be centred, or counts.
    is_beyond = np.abs(peaks) > OVERSHOOT
    are_few = is_beyond.sum() <= allowed_losses(len(arrays))
    if are_few and np.median(lows) >= 0 and arrays.has_fractions:
        is_stray = is_beyond
    if strays := np.flatnonzero(is_stray).tolist():
        arrays.reject({at: f" holds {peaks[at]:g}, but most images stay within 1" for at in strays})


def _levels_alone(arrays: Arrays) -> Levels:
    return levels_of(float(arrays.extremes[0].min()), float(arrays.extremes[1].max()))


def _is_unit(arrays: Arrays) -> bool:
    return _levels_alone(arrays) in ((0, 1), (-1, 1))


def _own_levels(arrays: Arrays, to: Input) -> Levels:
    """The input's levels, unless these images are plainly on another scale."""
    if to.levels is None and arrays.blocks[0].dtype == np.uint8:
        return BYTES  # as the run's pictures were, though these few may be dark
    own = _levels_alone(arrays)
    if to.levels is None or (_is_unit(arrays) and to.levels[1] >= 255):
        return own
    _, white = to.levels
    is_brighter = white > 0 and arrays.extremes[1].max() > OVERSHOOT * white
    return own if is_brighter else to.levels


def check_scale(arrays: Arrays, to: Input) -> None:
    """One stray image would darken the rest, and standardised ones would be clipped."""
    black, white = _own_levels(arrays, to)
    low, high = arrays.extremes[0].min(), arrays.extremes[1].max()
    known_white = to.levels[1] if to.levels else np.inf
    is_stray = arrays.extremes[1] > OVERSHOOT * known_white
    few = max(1, len(arrays) // 100)
    if 0 < is_stray.sum() <= few and len(arrays) > 10:  # such as a row of totals
        place = "".join(arrays.locate(int(is_stray.argmax())))
        raise InputError(f"{place} holds values up to {high:g}, far beyond those of the rest")
    if low < black - (OVERSHOOT - 1) * min(white, high) or (to.levels is None and low < -1):
        raise InputError(
            f"{arrays.place} runs from {low:g} to {high:g}, unlike the run's data: "
            "give plain pixels, from 0 to 255 or from 0 to 1"
        )


def of_arrays(arrays: Arrays, to: Input, reading: int = READING) -> Pixels:
    """This uses up `arrays`, to keep memory down."""
    levels = _own_levels(arrays, to)
    end = len(arrays)
    if len(arrays.blocks) == 1:
        return to_frames(arrays.blocks.pop(), to, levels, reading)
    frames = blank_frames(end, to)
    while arrays.blocks:
        block = arrays.blocks.pop()
        frames[end - len(block) : end] = to_frames(block, to, levels, reading)
        end -= len(block)
    return frames


def _of_pictures(splits: dict[Kind, RawSplit], to: Input, path: Path, context: Context) -> Frames:
    sizing = context.sizing
    sources = _pictures_in(splits)
    to = replace(to, channels=1 if sizing.is_grey else 3)  # until all have proved to be grey
    decoded = _decoded(sources, to, path, context)
    notes = []
    if decoded.extremes and sizing.reading >= WITH_SHARED_SCALE:
        # Only now is the scale of pictures with over 8 bits known, so they are decoded again.
        found = levels_of(float(np.min(decoded.extremes)), float(np.max(decoded.extremes)))
        black, white = sizing.levels or found
        to = replace(to, levels=(black, white))
        deep = counted(len(decoded.extremes), "picture")
        notes.append(f"In {deep} of over 8 bits, {white:,g} is taken for white.")
        decoded = _decoded(sources, to, path, context)
    to = replace(to, channels=3 if decoded.frames.ndim == 4 else 1)
    return Frames(to, _parted(splits, sources, decoded, path, context), notes)


def _parted(
    splits: dict[Kind, RawSplit], pictures: Pictures, decoded: Decoded, path: Path, context: Context
) -> dict[Kind, Split]:
    """Pictures that were decoded together, as their splits again, less those that can't be read."""
    files = [each if isinstance(each, str) else each.file for each in pictures]
    rows = [0 if isinstance(each, str) else each.row for each in pictures]
    sources = sources_of(files, rows, np.array(decoded.keys, np.uint64), root_of(path))
    is_read = np.ones(len(pictures), bool)
    is_read[list(decoded.problems)] = False
    found = {}
    start = 0
    for kind, split in splits.items():
        own = slice(start, start + len(split.labels))
        found[kind] = Split(decoded.frames[own], split.labels, sources[own]).only(is_read[own])
        for at in np.flatnonzero(~is_read[own]).tolist():
            file = files[start + at]
            detail = decoded.problems[start + at].removeprefix(file)
            context.account.add(LeftOut(UNREADABLE, file, detail, str(split.labels[at]), kind))
        start = own.stop
    return found


def _decoded(sources: Pictures, to: Input, path: Path, context: Context) -> Decoded:
    frames = blank_frames(len(sources), replace(to, channels=1))
    done = 0
    problems: dict[int, str] = {}
    extremes: list[Levels] = []
    keys: list[int] = []
    with closing(decode_all(sources, to, context.sizing.reading)) as parts:
        for part in parts:
            if part.frames.ndim > frames.ndim:
                grey = frames[:done]
                frames = blank_frames(len(sources), to)
                frames[:done] = grey[..., None]
            is_grey = part.frames.ndim < frames.ndim
            frames[done : done + len(part.frames)] = (
                part.frames[..., None] if is_grey else part.frames
            )
            problems |= {done + position: problem for position, problem in part.problems.items()}
            extremes += part.extremes
            keys += part.keys
            done += len(part.frames)
            if len(problems) > allowed_losses(len(sources)):  # so there is no need to read on
                raise InputError(
                    f"{path}: over {MOST_LOST:.0%} of the pictures can't be read, such as "
                    + "; ".join(list(problems.values())[:3])
                )
            context.report(f"Reading {len(sources):,} pictures", done / len(sources))
    return Decoded(frames, problems, keys, extremes)

"""From the images that a reader found to one shape and one scale for all of a dataset."""

import dataclasses
import math
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from mnist_tui.data.arrays import Ints, Pixels, has_colour
from mnist_tui.data.dataset import (
    MAX_BYTES,
    WITH_SHARED_SCALE,
    Input,
    Levels,
    Report,
    Sizing,
    Split,
)
from mnist_tui.data.formats.contents import Arrays, Pictures, RawSplit
from mnist_tui.data.pictures.conversion import BYTES, blank_frames, levels_of, to_bytes, to_frames
from mnist_tui.data.pictures.opening import read_picture
from mnist_tui.data.pictures.parallel_decoding import Decoded, decode_all
from mnist_tui.data.sources import keys_of, sources_of
from mnist_tui.errors import InputError
from mnist_tui.text.figures import counted

SAMPLED_PICTURES = 60  # this many are read first, to find the usual size
MOST_UNREADABLE = 0.03
OVERSHOOT = 1.25  # resampling leaves values up to this many times white, which are clipped


@dataclass(frozen=True)
class Frames:
    input: Input
    splits: list[Split]
    notes: list[str]


def framed(splits: list[RawSplit], sizing: Sizing, path: Path, report: Report) -> Frames:
    arrays = [split.images for split in splits if isinstance(split.images, Arrays)]
    if not arrays:
        return _of_pictures(splits, sizing, path, report)
    is_colour = any(has_colour(block) for each in arrays for block in each.blocks)
    height, width = arrays[0].blocks[0].shape[1:3]
    to = _input([(width, height)], sum(map(len, arrays)), sizing, path, is_colour=is_colour)
    wide = [each for each in arrays if not _is_unit(each)]
    are_mixed = any(each.extremes[1].max() > 16 for each in wide)
    to = replace(to, levels=sizing.levels or shared_levels(wide if are_mixed else arrays))
    notes = [
        f"{each.place} stays within 1, unlike the rest, and is scaled to match."
        for each in arrays
        if _own_levels(each, to) != to.levels
    ]
    return Frames(to, [in_shape(split, to, path, report)[0] for split in splits], notes)


def in_shape(split: RawSplit, to: Input, path: Path, report: Report) -> tuple[Split, list[str]]:
    """A split as the input `to`, and notes on what had to be skipped."""
    if isinstance(arrays := split.images, Arrays):
        keys = _keys_of_arrays(arrays, to)
        sources = sources_of([arrays.file], np.arange(len(keys)) + 1, keys, root_of(path))
        return Split(of_arrays(arrays, to), split.labels, sources), []
    decoded = _decoded(arrays, to, path, report)
    (found,), notes = _parted([split], arrays, decoded, path)
    return dataclasses.replace(found, images=to_frames(found.images, to)), notes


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
    for picture in split.images[:: math.ceil(len(split.images) / SAMPLED_PICTURES)]:
        with suppress(InputError):
            pixels.append(read_picture(picture, to.levels).pixels)
    return keys_of(pixels)


def root_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _input(
    sizes: Sequence[tuple[int, int]], count: int, sizing: Sizing, path: Path, *, is_colour: bool
) -> Input:
    """The shape that `sizing` asks for, of images whose sizes are like these."""
    if len(sizing.size) == 2:
        width, height = sizing.size
    else:
        usual_longest = round(float(np.median(np.max(sizes, 1))))
        longest = sizing.size[0] if sizing.size else min(sizing.longest, usual_longest)
        aspect = float(np.median([wide / tall for wide, tall in sizes]))
        width = max(1, round(longest * min(1, aspect)))
        height = max(1, round(longest * min(1, 1 / aspect)))
    to = Input(3 if is_colour and not sizing.is_grey else 1, height, width)
    needed = count * math.prod(to.shape)
    if needed > MAX_BYTES:
        fitting = int(max(width, height) * math.sqrt(MAX_BYTES / needed)) - 1
        raise InputError(
            f"{path}: {count:,} images of {to} take {needed / 1e9:.1f} GB, and the limit is "
            f"{MAX_BYTES / 1e9:g}. --image-size {fitting} would fit"
        )
    return to


def shared_levels(arrays: list[Arrays]) -> Levels:
    """One scale for all. A few stray values are an error, since they would darken the rest."""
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
    for each in arrays:
        is_stray = (each.extremes[0] < black - slack) | (each.extremes[1] > white + slack)
        if is_stray.any():
            first = int(is_stray.argmax())
            low, high = (float(ends[first]) for ends in each.extremes)
            stray = low if low < black - slack else high
            raise InputError(
                f"{each.locate(first)} holds {stray:g}, "
                f"but the other images run from {black:g} to {white:g}"
            )
    return usual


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
        place = arrays.locate(int(is_stray.argmax()))
        raise InputError(f"{place} holds values up to {high:g}, far beyond those of the rest")
    if low < black - (OVERSHOOT - 1) * min(white, high) or (to.levels is None and low < -1):
        raise InputError(
            f"{arrays.place} runs from {low:g} to {high:g}, unlike the run's data: "
            "give plain pixels, from 0 to 255 or from 0 to 1"
        )


def of_arrays(arrays: Arrays, to: Input) -> Pixels:
    """This uses up `arrays`, to keep memory down."""
    levels = _own_levels(arrays, to)
    end = len(arrays)
    if len(arrays.blocks) == 1:
        return to_frames(arrays.blocks.pop(), to, levels)
    frames = blank_frames(end, to)
    while arrays.blocks:
        block = arrays.blocks.pop()
        frames[end - len(block) : end] = to_frames(block, to, levels)
        end -= len(block)
    return frames


def _of_pictures(splits: list[RawSplit], sizing: Sizing, path: Path, report: Report) -> Frames:
    sources = [each for split in splits if isinstance(split.images, list) for each in split.images]
    sample = []
    for position in np.unique(np.linspace(0, len(sources) - 1, SAMPLED_PICTURES).astype(int)):
        with suppress(InputError):
            sample.append(read_picture(sources[position]))
    is_colour = any(has_colour(each.pixels[None]) for each in sample)
    sizes = [each.size for each in sample] or [(1, 1)]
    to = _input(sizes, len(sources), sizing, path, is_colour=is_colour)
    to = replace(to, channels=1 if sizing.is_grey else 3)  # until all have proved to be grey
    decoded = _decoded(sources, to, path, report)
    extremes = decoded.extremes
    if extremes and sizing.reading >= WITH_SHARED_SCALE:
        # Only now is the scale of pictures with over 8 bits known, so they are decoded again.
        to = replace(
            to, levels=sizing.levels or levels_of(float(np.min(extremes)), float(np.max(extremes)))
        )
        decoded = _decoded(sources, to, path, report)
    to = replace(to, channels=3 if decoded.frames.ndim == 4 else 1)
    return Frames(to, *_parted(splits, sources, decoded, path))


def _parted(
    splits: list[RawSplit], pictures: Pictures, decoded: Decoded, path: Path
) -> tuple[list[Split], list[str]]:
    """Pictures that were decoded together, as their splits again, less those that can't be read."""
    files = [each if isinstance(each, str) else each.file for each in pictures]
    rows = [0 if isinstance(each, str) else each.row for each in pictures]
    sources = sources_of(files, rows, np.array(decoded.keys, np.uint64), root_of(path))
    is_read = np.ones(len(pictures), bool)
    problems = decoded.problems
    is_read[list(problems)] = False
    found = []
    start = 0
    for split in splits:
        own = slice(start, start + len(split.labels))
        found.append(Split(decoded.frames[own], split.labels, sources[own]).only(is_read[own]))
        start = own.stop
    if not problems:
        return found, []
    named = "; ".join(problem.removeprefix(f"{path}{os.sep}") for problem in problems.values())
    return found, [f"Skipped {counted(len(problems), 'unreadable picture')}: {named}."]


def _decoded(sources: Pictures, to: Input, path: Path, report: Report) -> Decoded:
    frames = blank_frames(len(sources), replace(to, channels=1))
    done = 0
    problems: dict[int, str] = {}
    extremes: list[Levels] = []
    keys: list[int] = []
    most_unreadable = MOST_UNREADABLE * len(sources)
    if len(sources) >= 10:
        most_unreadable = max(1, most_unreadable)
    with closing(decode_all(sources, to)) as parts:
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
            if len(problems) > most_unreadable:
                raise InputError(
                    f"{path}: over {MOST_UNREADABLE:.0%} of the pictures can't be read, such as "
                    + "; ".join(list(problems.values())[:3])
                )
            report(f"Reading {len(sources):,} pictures", done / len(sources))
    return Decoded(frames, problems, keys, extremes)

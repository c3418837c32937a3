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

from mnist_tui.data.arrays import Pixels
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
from mnist_tui.data.pictures.conversion import (
    BYTES,
    blank_frames,
    has_colour,
    levels_of,
    to_bytes,
    to_frames,
)
from mnist_tui.data.pictures.opening import read_picture
from mnist_tui.data.pictures.parallel_decoding import Decoded, decode_all
from mnist_tui.data.sources import keys_of, sources_of
from mnist_tui.errors import InputError
from mnist_tui.text.figures import counted

SAMPLED_PICTURES = 60  # tell the usual size
MOST_UNREADABLE = 0.03
OVERSHOOT = 1.25  # as resampling leaves; it is clipped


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
    to = _input([(width, height)], is_colour, sum(map(len, arrays)), sizing, path)
    wide = [each for each in arrays if not _is_unit(each)]
    are_mixed = any(each.extremes[1].max() > 16 for each in wide)
    to = replace(to, levels=shared_levels(wide if are_mixed else arrays))
    notes = [
        f"{each.place} stays within 1, unlike the rest, and is scaled to match."
        for each in arrays
        if _own_levels(each, to) != to.levels
    ]
    return Frames(to, [in_shape(split, to, path, report)[0] for split in splits], notes)


def in_shape(split: RawSplit, to: Input, path: Path, report: Report) -> tuple[Split, list[str]]:
    """A split as the input `to`, and notes on what had to be skipped."""
    if isinstance(arrays := split.images, Arrays):
        levels = _own_levels(arrays, to)
        keys = np.concatenate(
            [
                keys_of(to_bytes(block[start : start + 1024], levels))
                for block in arrays.blocks
                for start in range(0, len(block), 1024)
            ]
        )
        sources = sources_of([arrays.file], np.arange(len(keys)) + 1, keys, root_of(path))
        return Split(of_arrays(arrays, to), split.labels, sources), []
    decoded = _decoded(arrays, to, path, report)
    (found,), notes = _parted([split], arrays, decoded, path)
    return dataclasses.replace(found, images=to_frames(found.images, to)), notes


def root_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _input(
    sizes: Sequence[tuple[int, int]], is_colour: bool, count: int, sizing: Sizing, path: Path
) -> Input:
    """The shape that `sizing` asks for, of images whose sizes are like these."""
    aspect = float(np.median([width / height for width, height in sizes]))
    longest = min(sizing.longest, round(float(np.median(np.max(sizes, 1)))))
    longest = sizing.size[0] if sizing.size else longest
    width, height = (max(1, round(longest * min(1, each))) for each in (aspect, 1 / aspect))
    width, height = sizing.size if len(sizing.size) == 2 else (width, height)
    to = Input(3 if is_colour and not sizing.is_grey else 1, height, width)
    if (needed := count * math.prod(to.shape)) > MAX_BYTES:
        fitting = int(max(width, height) * math.sqrt(MAX_BYTES / needed)) - 1
        raise InputError(
            f"{path}: {count:,} images of {to} take {needed / 1e9:.1f} GB, and the limit is "
            f"{MAX_BYTES / 1e9:g}. --image-size {fitting} would fit"
        )
    return to


def shared_levels(arrays: list[Arrays]) -> Levels:
    """One scale for all. A few stray values are an error, since they would darken the rest."""
    lows, highs = (np.concatenate([each.extremes[end] for each in arrays]) for end in (0, 1))
    whole = levels_of(float(lows.min()), float(highs.max()))
    few = max(1, len(lows) // 100) if len(lows) > 10 else 0
    black, white = usual = levels_of(float(np.sort(lows)[few]), float(np.sort(highs)[-1 - few]))
    has_fractions = any(each.has_fractions for each in arrays)
    if usual != BYTES and (usual != (0, 1) or not has_fractions):
        return whole  # they may only be the darkest or brightest images
    slack = white * (OVERSHOOT - 1) * has_fractions
    for each in arrays:
        is_stray = (each.extremes[0] < black - slack) | (each.extremes[1] > white + slack)
        if len(strays := np.flatnonzero(is_stray)):
            low, high = (float(ends[strays[0]]) for ends in each.extremes)
            raise InputError(
                f"{each.locate(int(strays[0]))} holds {low if low < black - slack else high:g}, "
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
    return own if arrays.extremes[1].max() > OVERSHOOT * to.levels[1] > 0 else to.levels


def check_scale(arrays: Arrays, to: Input) -> None:
    """One stray image would darken the rest, and standardised ones would be clipped."""
    black, white = _own_levels(arrays, to)
    low, high = arrays.extremes[0].min(), arrays.extremes[1].max()
    is_stray = arrays.extremes[1] > OVERSHOOT * (to.levels or (0, np.inf))[1]
    if 0 < is_stray.sum() <= max(1, len(arrays) // 100) and len(arrays) > 10:  # as a row of totals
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
        end = end - len(block)
    return frames


def _of_pictures(splits: list[RawSplit], sizing: Sizing, path: Path, report: Report) -> Frames:
    sources = [each for split in splits if isinstance(split.images, list) for each in split.images]
    sample = []
    for position in np.unique(np.linspace(0, len(sources) - 1, SAMPLED_PICTURES).astype(int)):
        with suppress(InputError):
            sample.append(read_picture(sources[position]))
    is_colour = any(has_colour(each.pixels[None]) for each in sample)
    to = _input([each.size for each in sample] or [(1, 1)], is_colour, len(sources), sizing, path)
    to = replace(to, channels=1 if sizing.is_grey else 3)  # until all have proved to be grey
    decoded = _decoded(sources, to, path, report)
    if (
        extremes := decoded.extremes
    ) and sizing.reading >= WITH_SHARED_SCALE:  # only now is their scale known
        to = replace(to, levels=levels_of(float(np.min(extremes)), float(np.max(extremes))))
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
    ends = np.cumsum([len(split.labels) for split in splits])[:-1]
    parts = zip(
        splits, *(np.split(a, ends) for a in (decoded.frames, sources, is_read)), strict=True
    )
    found = [Split(images, split.labels, at).only(read) for split, images, at, read in parts]
    named = "; ".join(problem.removeprefix(f"{path}{os.sep}") for problem in problems.values())
    notes = [f"Skipped {counted(len(problems), 'unreadable picture')}: {named}."] * bool(problems)
    return found, notes


def _decoded(sources: Pictures, to: Input, path: Path, report: Report) -> Decoded:
    frames = blank_frames(len(sources), replace(to, channels=1))
    done = 0
    problems: dict[int, str] = {}
    extremes: list[Levels] = []
    keys: list[int] = []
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
            if len(problems) > max(MOST_UNREADABLE * len(sources), len(sources) >= 10):
                raise InputError(
                    f"{path}: over {MOST_UNREADABLE:.0%} of the pictures can't be read, such as "
                    + "; ".join(list(problems.values())[:3])
                )
            report(f"Reading {len(sources):,} pictures", done / len(sources))
    return Decoded(frames, problems, keys, extremes)

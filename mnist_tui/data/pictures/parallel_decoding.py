"""Decoding many pictures, on every core.

Small pictures cost mostly Python's own time, so threads alone gain nothing: each thread feeds a
process, which runs this module.
"""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from mnist_tui.data.arrays import Pixels, has_colour
from mnist_tui.data.dataset import Input, Levels
from mnist_tui.data.pictures.conversion import blank_frames, to_frames
from mnist_tui.data.pictures.opening import Embedded, read_picture
from mnist_tui.data.sources import key_of
from mnist_tui.errors import InputError
from mnist_tui.system.child import answer_calls, child_process
from mnist_tui.system.process import core_count

WORTH_PROCESSES = 5000  # fewer pictures than this don't repay starting processes
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Decoded:
    frames: Pixels  # grey, unless some picture has colour; black where one can't be read
    problems: dict[int, str]  # by position
    keys: list[int]
    extremes: list[Levels]  # of the pictures whose values are not bytes


def decode(sources: Sequence[str | Embedded], to: Input, reading: int) -> Decoded:
    shape = replace(to, channels=1)
    frames = blank_frames(len(sources), shape)
    problems = {}
    extremes: list[Levels] = []
    keys = [0] * len(sources)
    for position, source in enumerate(sources):
        try:
            picture = read_picture(source, to.levels, reading)
        except InputError as error:
            problems[position] = str(error)
            continue
        if shape.channels < to.channels and has_colour(picture.pixels[None]):
            shape = to
            frames = to_frames(frames, to)
        frames[position] = to_frames(picture.pixels[None], shape, reading=reading)[0]
        keys[position] = key_of(picture.pixels)
        if picture.extremes:
            extremes.append(picture.extremes)
    return Decoded(frames, problems, keys, extremes)


def decode_all(sources: Sequence[str | Embedded], to: Input, reading: int) -> Generator[Decoded]:
    """The same in order, a part at a time."""
    cores = core_count()
    mine = threading.local()
    size = max(8, min(500, len(sources) // (8 * cores)))

    def in_a_process(start: int) -> Decoded:
        if not hasattr(mine, "call"):
            child = child_process(__name__, "decoding pictures", ONE_THREAD)
            mine.call = stack.enter_context(child)
        decoded: Decoded = mine.call(sources[start : start + size], to, reading)
        return decoded

    def here(start: int) -> Decoded:
        return decode(sources[start : start + size], to, reading)

    with ExitStack() as stack:
        # Threads that each start more for a matrix product fight over the cores.
        stack.enter_context(threadpool_limits(1, "blas"))
        pool = ThreadPoolExecutor(cores + 2)  # two more, for while some wait for the disk
        try:
            work = in_a_process if len(sources) >= WORTH_PROCESSES and cores > 1 else here
            yield from pool.map(work, range(0, len(sources), size))
        finally:
            pool.shutdown(cancel_futures=True)


def serve() -> None:
    answer_calls(decode)

"""Finding the images that are copies of others, even re-encoded or resized.

Tiny thumbnails propose pairs, through a k-d tree. A pair is a copy if the two differ only by blur
and noise: two people's ones may be just as close, but differ in where the ink is.
"""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from mnist_tui.data.arrays import Floats, Ints, Mask, Pixels
from mnist_tui.data.pictures.conversion import CHUNK_PIXELS, thumbnails
from mnist_tui.data.sources import keys_of

SIDE = 14  # of the thumbnails that are compared
FINE = 56  # and at most of those that must then agree too, which are half of the images' size
TINY = 6  # the side of the thumbnails that are searched
DIMENSIONS = 14  # how many of those thumbnails' main directions the search keeps
RADIUS = 0.08  # how far it looks, among thumbnails that are scaled to length 1
NEIGHBOURS = 3  # the most that it proposes for each image
SLACK = 1.5  # a neighbour may be missed for one under 1 + this times as far, which is much faster
# What a copy may differ by, as a share of the images' contrast. No two of MNIST's 60,000 training
# digits are this near.
MOST_RESIDUAL = 0.045
CHUNK = 8192
FINE_PAIRS = 256  # at a time


def _curvature(images: Floats) -> Floats:
    edged = np.pad(images, ((0, 0), (1, 1), (1, 1)), "edge")
    around = edged[:, 2:, 1:-1] + edged[:, :-2, 1:-1] + edged[:, 1:-1, 2:] + edged[:, 1:-1, :-2]
    return np.asarray(around - 4 * images)


def _differ_by_blur(first: Pixels, second: Pixels) -> Mask:
    """Blurring adds some of an image's curvature to it. What is left once that is fitted away?"""
    a, b = first.astype(float), second.astype(float)
    count, side, _ = first.shape
    middle = (a + b) / 2
    once = _curvature(middle)
    basis = np.stack([once, _curvature(once), np.ones_like(a)], 1).reshape(count, 3, side**2)
    gap = (a - b).reshape(count, side**2, 1)
    across = basis.swapaxes(1, 2)
    left = (gap - across @ np.linalg.solve(basis @ across + np.eye(3), basis @ gap))[..., 0]
    most = MOST_RESIDUAL * (middle.std((1, 2)) + 10)
    return np.asarray((left.std(1) < most) & (np.abs(left).max(1) < 6 * most))


class Copies:
    """Give it the images with `add`, run `search` to its end, and read `originals`."""

    def __init__(self) -> None:
        self._parts: list[tuple[Pixels, Floats, Ints]] = []
        self._fine: list[Pixels] = []  # a thumbnail for each image, if they are large
        self.originals: Ints = np.empty(0, int)  # for each image, its first copy: perhaps itself

    def add(self, images: Pixels) -> None:
        colours = images.reshape(len(images), -1, 3 if images.ndim == 4 else 1)
        means = np.ones(colours.shape[1], np.float32) / colours.shape[1] @ colours
        self._parts.append((thumbnails(images, SIDE), means, keys_of(images)))
        if (side := min(FINE, max(images.shape[1:3]) // 2)) >= 2 * SIDE:
            self._fine += list(thumbnails(images, side))

    def _agree_in_detail(self, first: Ints, second: Ints) -> Mask:
        """A fixed camera's photos may differ by no more than a scratch."""
        agree = np.ones(len(first), bool)
        for start in range(0, len(first) if self._fine else 0, FINE_PAIRS):
            some = slice(start, start + FINE_PAIRS)
            a, b = (np.array([self._fine[at] for at in each[some]]) for each in (first, second))
            agree[some] = _differ_by_blur(a, b)
        return agree

    def search(self) -> Iterator[float]:
        """Yields the share done."""
        from scipy.spatial import cKDTree  # late: it is slow to load

        small, means, keys = map(np.concatenate, zip(*self._parts, strict=True))
        _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
        points = _points(small[firsts])  # exact copies are searched for once
        tree = cKDTree(points, balanced_tree=False)
        earliest = firsts.copy()
        for start in range(0, len(points), CHUNK):
            asked = tree.indices[start : start + CHUNK]  # near ones together, for the caches' sake
            _, found = tree.query(points[asked], NEIGHBOURS + 1, SLACK, distance_upper_bound=RADIUS)
            rows, columns = np.nonzero((found < len(points)) & (found != asked[:, None]))
            ours = asked[rows]
            theirs = np.asarray(found)[rows, columns]
            a, b = firsts[ours], firsts[theirs]
            # JPEG can't take a colour below zero, so it adds a little blue to a pure yellow.
            slack = 2.5 + 0.02 * means[a].max(1, keepdims=True)
            is_copy = (np.abs(means[a] - means[b]) < slack).all(1)
            is_copy[is_copy] = _differ_by_blur(small[a[is_copy]], small[b[is_copy]])
            is_copy[is_copy] = self._agree_in_detail(a[is_copy], b[is_copy])
            np.minimum.at(earliest, ours[is_copy], b[is_copy])
            np.minimum.at(earliest, theirs[is_copy], a[is_copy])
            yield min(1, (start + CHUNK) / len(points))
        self.originals = earliest[same]


def originals_among(lots: list[Pixels]) -> Ints:
    """For each image of all the lots in a row, its first copy: perhaps itself."""
    copies = Copies()
    with threadpool_limits(1, "blas"):  # whose threads gain nothing here, and wait on a busy core
        for images in filter(len, lots):
            step = max(1, CHUNK_PIXELS // images[0].size)
            for start in range(0, len(images), step):
                copies.add(images[start : start + step])
        for _ in copies.search():
            pass
    return copies.originals


def _points(small: Pixels) -> Floats:
    """The main directions of the thumbnails' shapes, whatever their brightness."""
    tiny = thumbnails(small, TINY).reshape(len(small), -1).astype(np.float32)
    tiny -= tiny.mean(1, keepdims=True)
    tiny /= np.linalg.norm(tiny, axis=1, keepdims=True) + TINY
    tiny -= tiny.mean(0)
    _, directions = np.linalg.eigh(tiny.T @ tiny)  # the main ones come last
    return np.asarray(tiny @ directions[:, -DIMENSIONS:])

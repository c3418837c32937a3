"""A drawing, made with a soft brush."""

from collections import deque

import numpy as np

from mnist_tui.data.arrays import Pixels
from mnist_tui.drawing.image import TILE

Point = tuple[float, float]  # row, column
PEN_RADIUS = 1.7
ERASER_RADIUS = 2.3
_PIXELS = np.indices((TILE, TILE)).transpose(1, 2, 0)


class Sketch:
    def __init__(self) -> None:
        self.pixels: Pixels = np.zeros((TILE, TILE), np.uint8)  # replaced, never changed
        self._earlier: deque[Pixels] = deque(maxlen=200)

    def begin(self) -> None:
        """Mark the point that `undo` goes back to."""
        self._earlier.append(self.pixels)

    def undo(self) -> None:
        while self._earlier:
            undone = self.pixels
            self.pixels = self._earlier.pop()
            if not np.array_equal(undone, self.pixels):
                return

    def replace(self, pixels: Pixels | None) -> None:
        self.begin()
        self.pixels = np.zeros_like(self.pixels) if pixels is None else np.array(pixels)

    def stroke(self, start: Point, end: Point, *, erase: bool = False) -> None:
        """Each pixel is inked by its distance from the nearest point of the line."""
        along = np.subtract(end, start)
        share = np.clip((_PIXELS - start) @ along / max(along @ along, 1e-9), 0, 1)
        distance = np.linalg.norm(_PIXELS - start - share[..., None] * along, axis=2)
        radius = ERASER_RADIUS if erase else PEN_RADIUS
        ink = np.rint(np.clip(radius - distance, 0, 1) * 255).astype(np.uint8)
        self.pixels = np.minimum(self.pixels, 255 - ink) if erase else np.maximum(self.pixels, ink)

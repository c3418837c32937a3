"""Which pixels speak for a prediction, and which against it."""

import math

import numpy as np

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.models.building import trained_part
from mnist_tui.models.trained import TrainedModel

MOST_CELLS = 28  # along a side
FEW_CELLS = 7  # the same, for a slow model


def occlusion(model: TrainedModel, image: Pixels, label: int) -> Floats:
    """How far the lead of `label` over the other classes drops as each patch is painted over.

    A patch is 3×3 cells, in the colour of the image's border. Large images have larger cells.
    """
    is_slow = trained_part(model.network) is not model.network  # it has a large frozen network
    cell = math.ceil(max(image.shape[:2]) / (FEW_CELLS if is_slow else MOST_CELLS))
    reach = cell // 2 if is_slow else cell
    paint = np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]), 0).round()
    is_marked = np.atleast_3d(image != paint).any(2)  # painting over the same colour tells nothing
    corners = np.unique(np.argwhere(is_marked) // cell, axis=0) * cell
    images = np.repeat(image[None], len(corners) + 1, axis=0)
    for copied, (top, left) in zip(images[1:], corners, strict=True):
        rows = slice(max(0, top - reach), top + cell + reach)
        columns = slice(max(0, left - reach), left + cell + reach)
        copied[rows, columns] = paint
    logits = model.logits(images).astype(np.float64)
    lead = logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
    evidence = np.zeros(image.shape[:2])
    for (top, left), drop in zip(corners, lead[0] - lead[1:], strict=True):
        evidence[top : top + cell, left : left + cell] = drop
    return evidence

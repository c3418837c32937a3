"""Which pixels speak for a prediction, and which against it."""

import numpy as np
from torch import nn

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.models.logits import logits_of
from mnist_tui.models.pretrained import TransferModel
from mnist_tui.runs.info import Scaling

MOST_CELLS = 28  # along a side


def occlusion(model: nn.Module, image: Pixels, label: int, scaling: Scaling) -> Floats:
    """How far the lead of `label` over the other classes drops as each patch is painted over.

    A patch is 3×3 cells, in the colour of the image's border. Large images have larger cells.
    """
    is_slow = isinstance(model, TransferModel)
    cell = -(-max(image.shape[:2]) // (7 if is_slow else MOST_CELLS))
    reach = cell // 2 if is_slow else cell
    paint = np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]), 0).round()
    is_marked = np.atleast_3d(image != paint).any(2)  # painting over the same colour tells nothing
    corners = np.unique(np.argwhere(is_marked) // cell, axis=0) * cell
    images = np.repeat(image[None], len(corners) + 1, axis=0)
    for copied, (top, left) in zip(images[1:], corners, strict=True):
        copied[
            max(0, top - reach) : top + cell + reach, max(0, left - reach) : left + cell + reach
        ] = paint
    logits = logits_of(model, images, scaling).astype(np.float64)
    lead = logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
    evidence = np.zeros(image.shape[:2])
    for (top, left), drop in zip(corners, lead[0] - lead[1:], strict=True):
        evidence[top : top + cell, left : left + cell] = drop
    return evidence

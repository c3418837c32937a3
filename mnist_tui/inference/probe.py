"""Questions put to a run's model. They go to a separate copy, so looking never changes a run."""

import copy
from datetime import datetime
from functools import lru_cache

import numpy as np
from torch import nn

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.errors import InputError
from mnist_tui.inference.layers import examine
from mnist_tui.inference.questions import Classify, Examine, Explain, Question
from mnist_tui.runs import checkpoint, kept
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import Scaling
from mnist_tui.training.evaluation import logits_of
from mnist_tui.training.loop import Loop
from mnist_tui.training.restore import load_model
from mnist_tui.training.transfer import TransferModel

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


@lru_cache(maxsize=2)
def _stored(folder: RunFolder, created: datetime, model: str, step: int) -> nn.Module:
    """A run has only one state at each step. Its start tells it from a namesake."""
    if (state := kept.find(folder, step)) is None:
        missing = kept.not_kept(folder, step).capitalize()
        raise InputError(f"{missing}. A fork, predict or export replays them.")
    return load_model(folder, model, state)


def answer(
    question: Question, folder: RunFolder, model: str, step: int | None, loop: Loop | None = None
) -> tuple[object, int]:
    """The answer of the weights after `step` batches, or of the newest; and their step.

    `loop` is training this run.
    """
    info = loop.info if loop else folder.info()
    if loop and step in (None, loop.step):
        network, step = copy.deepcopy(loop.model).cpu(), loop.step
    else:
        # Format 1 kept no epochs. Its checkpoint answers for the last, under its own step.
        header = checkpoint.read_header(folder)
        latest = header.position.step if header else 0
        if step is None or (info.format == 1 and 0 < latest - step < info.steps_per_epoch):
            step = step if step and kept.find(folder, step) else latest
        network = _stored(folder, info.created, model, step)
    match question:
        case Classify(images):
            return logits_of(network, images, info.scaling), step
        case Explain(image, label):
            return occlusion(network, image, label, info.scaling), step
        case Examine(images, labels):
            return examine(network, images, labels, info), step

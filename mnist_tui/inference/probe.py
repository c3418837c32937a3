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
from mnist_tui.settings.architectures import SIDE
from mnist_tui.training.evaluation import logits_of
from mnist_tui.training.loop import Loop
from mnist_tui.training.restore import load_model


def occlusion(model: nn.Module, image: Pixels, label: int, scaling: Scaling) -> Floats:
    """How far the lead of `label` over the other classes drops as each 3×3 patch is blacked out."""
    pixels = np.argwhere(image > 0)  # blacking out black tells nothing
    images = np.repeat(image[None], len(pixels) + 1, axis=0)
    for copied, (row, column) in zip(images[1:], pixels, strict=True):
        copied[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2] = 0
    logits = logits_of(model, images, scaling).astype(np.float64)
    lead = logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
    evidence = np.zeros((SIDE, SIDE))
    evidence[image > 0] = lead[0] - lead[1:]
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
        network, step = copy.deepcopy(loop.learner.model).cpu(), loop.step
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

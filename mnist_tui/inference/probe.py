"""Questions put to a run's model. They go to a separate copy, so looking never changes a run."""

import copy
from functools import lru_cache

import numpy as np
from torch import nn

from mnist_tui.data.arrays import Floats, Pixels
from mnist_tui.inference.layers import examine
from mnist_tui.inference.questions import Classify, Examine, Explain, Question
from mnist_tui.runs import checkpoint
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import RunInfo, Scaling
from mnist_tui.settings.architectures import SIDE
from mnist_tui.training.evaluation import logits_of
from mnist_tui.training.loop import Loop
from mnist_tui.training.models import build_model, load_weights


def load_model(folder: RunFolder, model: str) -> tuple[nn.Module, int]:
    """A run's model on the CPU, and the step that its weights were saved at."""
    info, saved = folder.info(), checkpoint.read(folder)
    network = build_model(info.settings.changed({"model": model}), len(info.data.classes))
    load_weights(network, saved.part("model"))
    return network.eval(), saved.header.position.step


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


@lru_cache(maxsize=1)
def _stored(folder: RunFolder, model: str, stamp: object) -> tuple[RunInfo, nn.Module, int]:
    """The model last asked about is kept, until its checkpoint has another `stamp`."""
    return folder.info(), *load_model(folder, model)


def answer(
    question: Question, folder: RunFolder, model: str, loop: Loop | None = None
) -> tuple[object, int]:
    """The answer, and the step of the weights that gave it. `loop` is training this run."""
    stat = folder.checkpoint_file.stat() if folder.checkpoint_file.exists() else None
    # The checkpoint agrees with the inspector. Layers are worth watching step by step.
    if loop and (isinstance(question, Examine) or not stat):
        info, network, step = loop.info, copy.deepcopy(loop.learner.model).cpu(), loop.step
    else:
        info, network, step = _stored(folder, model, stat and (stat.st_ino, stat.st_mtime_ns))
    match question:
        case Classify(images):
            return logits_of(network, images, info.scaling), step
        case Explain(image, label):
            return occlusion(network, image, label, info.scaling), step
        case Examine(images, labels):
            return examine(network, images, labels, info), step

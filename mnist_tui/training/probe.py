"""Questions put to a run's model. They go to a separate copy, so looking never changes a run."""

import copy

import numpy as np
from torch import nn

from mnist_tui.architectures import SIDE
from mnist_tui.arrays import Floats, Pixels
from mnist_tui.errors import InputError
from mnist_tui.messages import Answer, Ask, Classify, Examine, Explain
from mnist_tui.runs import checkpoint
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import RunInfo, Scaling
from mnist_tui.training.evaluation import logits_of
from mnist_tui.training.layers import examine
from mnist_tui.training.loop import Loop
from mnist_tui.training.models import build_model, load_weights
from mnist_tui.training.own_model import explain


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


class Probe:
    """Keeps the model last asked about, until its checkpoint changes."""

    def __init__(self) -> None:
        self._stamp: object = None
        self._loaded: tuple[RunInfo, nn.Module, int] | None = None

    def answer(self, ask: Ask, loop: Loop | None) -> Answer:
        try:
            info, model, step = self._model(ask, loop)
            value: object
            match ask.question:
                case Classify(images):
                    value = logits_of(model, images, info.scaling)
                case Explain(image, label):
                    value = occlusion(model, image, label, info.scaling)
                case Examine(images, labels):
                    value = examine(model, images, labels, info)
        except InputError as error:
            return Answer(ask.topic, ask.ticket, problem=str(error))
        except Exception as error:  # the user's model may raise anything
            return Answer(ask.topic, ask.ticket, problem=explain(error, ask.model))
        return Answer(ask.topic, ask.ticket, value, step)

    def _model(self, ask: Ask, loop: Loop | None) -> tuple[RunInfo, nn.Module, int]:
        folder = RunFolder(ask.folder)
        file = folder.checkpoint_file
        # The checkpoint agrees with the inspector. Layers are worth watching step by step.
        wants_live = isinstance(ask.question, Examine) or not file.exists()
        if loop and loop.history.folder == folder and wants_live:
            return loop.history.info, copy.deepcopy(loop.learner.model).cpu(), loop.step
        stamp = (ask.model, file, file.exists() and (file.stat().st_ino, file.stat().st_mtime_ns))
        if self._loaded is None or stamp != self._stamp:
            self._loaded, self._stamp = (folder.info(), *load_model(folder, ask.model)), stamp
        return self._loaded

"""The fast gradient sign method: one step up the loss, for every pixel (Goodfellow and others)."""

import numpy as np
import torch
from torch.nn import functional as F

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.data.pictures.distortions import LEVELS, attack_size, nudged
from mnist_tui.data.splits import Part
from mnist_tui.errors import InputError
from mnist_tui.inference.surveys import Survey
from mnist_tui.models.inputs import as_floats, at_a_time
from mnist_tui.models.trained import CHUNK, TrainedModel
from mnist_tui.runs.events import Progress


def gradient_signs(model: TrainedModel, images: Pixels, labels: Ints) -> Floats:
    """For each pixel, whether making it brighter raises the true class's cross-entropy."""
    pixels = as_floats(images, torch.device("cpu")).requires_grad_()
    logits = model.network((pixels - model.scaling.mean) / model.scaling.deviation)
    # In float32 a very sure model has a loss of exactly 0, and so no gradient to follow.
    loss = F.cross_entropy(logits.double(), torch.tensor(labels).long(), reduction="sum")
    gradient = torch.autograd.grad(loss, pixels, allow_unused=True)[0] if loss.grad_fn else None
    if gradient is None:
        raise InputError("No gradient reaches this model's pixels, so it can't be attacked.")
    return gradient.sign().nan_to_num().permute(0, 2, 3, 1).reshape(images.shape).numpy()


def attacked(model: TrainedModel, images: Pixels, labels: Ints, level: int) -> Pixels:
    if not level:
        return images
    return nudged(images, gradient_signs(model, images, labels), attack_size(level, images))


def under_attack(model: TrainedModel, test: Part) -> Survey[Floats]:
    """Test accuracy at each level: under the attack, and with random signs in its place."""
    right = np.zeros((2, LEVELS + 1))
    random = np.random.default_rng(0)
    # Gradients take time and memory, and other questions wait for each piece of this work.
    size = 4 if model.settings.is_transfer else at_a_time(test.images(slice(1)), CHUNK // 4)
    for samples, images in test.chunks(size):
        labels = test.labels[samples]
        aimed = gradient_signs(model, images, labels)
        unaimed = random.choice(np.array([-1, 1], np.float32), images.shape)
        for level in range(LEVELS + 1):
            for row, signs in enumerate((aimed, unaimed)):
                logits = model.logits(nudged(images, signs, attack_size(level, images)))
                right[row, level] += (logits.argmax(1) == labels).sum()
            done = samples[0] + len(samples) * (level + 1) / (LEVELS + 1)
            yield Progress("Testing the attack", done / len(test))
    return right / len(test)

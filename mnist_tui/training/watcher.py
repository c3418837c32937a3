"""Taking a step as usual, but noting all that it does."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from mnist_tui.analysis.step_report import LayerStep, StepReport
from mnist_tui.data.arrays import Pixels
from mnist_tui.models.building import layer_names
from mnist_tui.settings.definition import Settings
from mnist_tui.training.optimizers import Optimizer

MOST_IMAGES = 32


@dataclass(frozen=True)
class _BeforeUpdate:
    """One tensor of weights, and the single weight in it that has the steepest gradient."""

    name: str
    values: Tensor
    gradient: Tensor
    steepest: tuple[int, ...]
    state: dict[str, float]  # what the optimizer remembered about that weight


def _length(tensors: list[Tensor]) -> float:
    return math.hypot(*(torch.linalg.vector_norm(each).item() for each in tensors))


class Watcher:
    """Stands in for an optimizer for one step, and can then report on it."""

    def __init__(self, optimizer: Optimizer, model: nn.Module) -> None:
        self._optimizer = optimizer
        self._titles = layer_names(model)

    def update(self, gradients: dict[str, Tensor], rate: float, settings: Settings) -> None:
        self._rate = rate
        self._settings = settings
        self._before = [self._noted(name, gradient) for name, gradient in gradients.items()]
        self._optimizer.update(gradients, rate, settings)

    def _noted(self, name: str, gradient: Tensor) -> _BeforeUpdate:
        steepest = tuple(map(int, np.unravel_index(int(gradient.abs().argmax()), gradient.shape)))
        state = {
            part: float(tensor[steepest] if tensor.ndim else tensor)
            for part, tensor in self._optimizer.states[name].items()
        }
        values = self._optimizer.weights[name]
        return _BeforeUpdate(name, values.clone(), gradient.clone(), steepest, state)

    def report(
        self, step: int, images: Pixels, labels: Tensor, logits: Tensor, losses: tuple[float, float]
    ) -> StepReport:
        """`losses` are the batch's, before the update and after it."""
        layers = groupby(self._before, lambda each: each.name.rpartition(".")[0])
        return StepReport(
            step=step,
            rate=self._rate,
            settings=self._settings,
            batch_size=len(labels),
            images=images,
            labels=labels[:MOST_IMAGES].cpu().numpy(),
            logits=logits[:MOST_IMAGES].cpu().numpy(),
            loss=losses[0],
            loss_after=losses[1],
            layers=[self._layer(self._titles[layer], list(tensors)) for layer, tensors in layers],
        )

    def _layer(self, title: str, tensors: list[_BeforeUpdate]) -> LayerStep:
        now = self._optimizer.weights
        shown = max(tensors, key=lambda each: abs(each.gradient[each.steepest].item()))
        index = list(shown.steepest) if shown.steepest else ""
        return LayerStep(
            name=title,
            weight_norm=_length([each.values for each in tensors]),
            gradient_norm=_length([each.gradient for each in tensors]),
            update_norm=_length([now[each.name] - each.values for each in tensors]),
            weight=f"{shown.name.rpartition('.')[2]}{index}",
            before=shown.values[shown.steepest].item(),
            gradient=shown.gradient[shown.steepest].item(),
            state=shown.state,
            after=now[shown.name][shown.steepest].item(),
        )

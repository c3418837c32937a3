"""Taking a step as usual, but noting all that it does."""

import math
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from mnist_tui.analysis.step import LayerStep, StepReport
from mnist_tui.data.arrays import Pixels
from mnist_tui.models.building import layer_names, unwrapped
from mnist_tui.settings.definition import Settings
from mnist_tui.training.learner import Learner

MOST_IMAGES = 32


class Watcher:
    """Stands in for a learner for one step, and can then report on it."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def learn(
        self, images: Tensor, labels: Tensor, rate: float, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        learner = self._learner
        self._batch = (images, labels)
        self._rate = rate
        self._settings = settings
        self._loss, self._logits, grads = learner.gradients(images, labels, settings)
        self._grads = {name: grad.clone() for name, grad in grads.items()}
        self._before = {name: learner.weights[name].clone() for name in grads}
        self._places = {
            name: tuple(map(int, np.unravel_index(int(grad.abs().argmax()), grad.shape)))
            for name, grad in grads.items()
        }
        self._states = {
            name: {
                part: float(tensor[place] if tensor.ndim else tensor)
                for part, tensor in learner.states[name].items()
            }
            for name, place in self._places.items()
        }
        learner.update(grads, rate, settings)
        return self._loss, self._logits

    def report(self, step: int, images: Pixels) -> StepReport:
        """Dropout must have been seeded as it was for the step."""
        names = layer_names(unwrapped(self._learner.model))
        layers = groupby(self._grads, lambda name: name.rpartition(".")[0])
        try:
            loss_after = self._learner.trial_loss(*self._batch, self._settings)
        except Exception:  # a user's model may refuse to be copied, which must not cost the run
            loss_after = math.nan
        return StepReport(
            step=step,
            rate=self._rate,
            settings=self._settings,
            batch_size=len(self._logits),
            images=images,
            labels=self._batch[1][:MOST_IMAGES].cpu().numpy(),
            logits=self._logits[:MOST_IMAGES].cpu().numpy(),
            loss=self._loss.item(),
            loss_after=loss_after,
            layers=[self._layer(names[layer], list(weights)) for layer, weights in layers],
        )

    def _layer(self, title: str, names: list[str]) -> LayerStep:
        def norm(tensors: list[Tensor]) -> float:
            return math.hypot(*(torch.linalg.vector_norm(each).item() for each in tensors))

        first = max(names, key=lambda name: abs(self._grads[name][self._places[name]].item()))
        now = self._learner.weights
        place = self._places[first]
        return LayerStep(
            name=title,
            weight_norm=norm([self._before[name] for name in names]),
            gradient_norm=norm([self._grads[name] for name in names]),
            update_norm=norm([now[name] - self._before[name] for name in names]),
            weight=f"{first.rpartition('.')[2]}{list(place) if place else ''}",
            before=self._before[first][place].item(),
            gradient=self._grads[first][place].item(),
            state=self._states[first],
            after=now[first][place].item(),
        )

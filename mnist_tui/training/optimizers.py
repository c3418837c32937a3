"""PyTorch's fused optimizers, called as functions.

The classes in torch.optim import the compiler, which would add two seconds to every launch.
"""

from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from mnist_tui.analysis.step_report import EPSILON
from mnist_tui.data.arrays import Tensors
from mnist_tui.settings.definition import Settings


class Updater(Protocol):
    """An optimizer, or something that stands in for one."""

    def update(self, gradients: dict[str, Tensor], rate: float, settings: Settings) -> None: ...


def _first_state(weight: Tensor, settings: Settings) -> dict[str, Tensor]:
    if settings.optimizer == "sgd":
        return {"momentum": torch.zeros_like(weight)}
    return {
        "mean": torch.zeros_like(weight),
        "square": torch.zeros_like(weight),
        "steps": torch.zeros((), device=weight.device),
    }


class Optimizer:
    """A model's weights, and what is remembered about each of them, by name."""

    def __init__(self, model: nn.Module, settings: Settings) -> None:
        self.weights = {name: weight.detach() for name, weight in model.named_parameters()}
        self.states = {name: _first_state(each, settings) for name, each in self.weights.items()}

    def update(self, gradients: dict[str, Tensor], rate: float, settings: Settings) -> None:
        def remembered(part: str) -> list[Tensor]:
            return [self.states[name][part] for name in gradients]

        weights = [self.weights[name] for name in gradients]
        if settings.optimizer == "sgd":
            sgd(
                weights,
                list(gradients.values()),
                [*remembered("momentum")],
                lr=rate,
                weight_decay=settings.weight_decay,
                momentum=settings.momentum,
                dampening=0.0,
                nesterov=False,
                maximize=False,
                fused=True,
            )
        else:
            adam(
                weights,
                list(gradients.values()),
                exp_avgs=remembered("mean"),
                exp_avg_sqs=remembered("square"),
                max_exp_avg_sqs=[],
                state_steps=remembered("steps"),
                lr=rate,
                weight_decay=settings.weight_decay,
                decoupled_weight_decay=settings.optimizer == "adamw",
                beta1=settings.beta1,
                beta2=settings.beta2,
                eps=EPSILON,
                amsgrad=False,
                maximize=False,
                fused=True,
            )

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{name}/{part}": tensor
            for name, state in self.states.items()
            for part, tensor in state.items()
        }

    def load(self, saved: Tensors) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(torch.from_numpy(saved[name]))

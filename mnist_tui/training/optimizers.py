"""PyTorch's fused optimizers, called as functions.

The classes in torch.optim import the compiler, which would add two seconds to every launch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from mnist_tui.settings.definition import Settings

State = dict[str, Tensor]  # what an optimizer remembers about one weight


@dataclass(frozen=True)
class Optimizer:
    start: Callable[[Tensor], State]
    update: Callable[[list[Tensor], list[Tensor], list[State], float, Settings], None]


def _start_sgd(weight: Tensor) -> State:
    return {"momentum": torch.zeros_like(weight)}


def _update_sgd(
    weights: list[Tensor], grads: list[Tensor], states: list[State], rate: float, settings: Settings
) -> None:
    sgd(
        weights,
        grads,
        [state["momentum"] for state in states],
        fused=True,
        lr=rate,
        momentum=settings.momentum,
        weight_decay=settings.weight_decay,
        dampening=0.0,
        nesterov=False,
        maximize=False,
    )


def _start_adam(weight: Tensor) -> State:
    return {
        "mean": torch.zeros_like(weight),
        "square": torch.zeros_like(weight),
        "steps": torch.zeros((), device=weight.device),
    }


def _update_adam(
    weights: list[Tensor], grads: list[Tensor], states: list[State], rate: float, settings: Settings
) -> None:
    adam(
        weights,
        grads,
        [state["mean"] for state in states],
        [state["square"] for state in states],
        [],
        [state["steps"] for state in states],
        fused=True,
        lr=rate,
        beta1=settings.beta1,
        beta2=settings.beta2,
        weight_decay=settings.weight_decay,
        decoupled_weight_decay=settings.optimizer == "adamw",
        eps=1e-8,
        amsgrad=False,
        maximize=False,
    )


OPTIMIZERS = {
    "sgd": Optimizer(_start_sgd, _update_sgd),
    "adam": Optimizer(_start_adam, _update_adam),
    "adamw": Optimizer(_start_adam, _update_adam),
}

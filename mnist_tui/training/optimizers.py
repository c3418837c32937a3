"""PyTorch's fused optimizers, called as functions.

The classes in torch.optim import the compiler, which would add two seconds to every launch.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from mnist_tui.analysis.step import EPSILON
from mnist_tui.settings.definition import Settings

State = dict[str, Tensor]  # what an optimizer remembers about one weight


def start(weight: Tensor, settings: Settings) -> State:
    if settings.optimizer == "sgd":
        return {"momentum": torch.zeros_like(weight)}
    moments = {name: torch.zeros_like(weight) for name in ("mean", "square")}
    return moments | {"steps": torch.zeros((), device=weight.device)}


def update(
    weights: list[Tensor], grads: list[Tensor], states: list[State], rate: float, settings: Settings
) -> None:
    def part(name: str) -> list[Tensor]:
        return [state[name] for state in states]

    options: dict[str, Any] = {"lr": rate, "weight_decay": settings.weight_decay}
    options |= {"fused": True, "maximize": False}
    if settings.optimizer == "sgd":
        options |= {"momentum": settings.momentum, "dampening": 0.0, "nesterov": False}
        sgd(weights, grads, [*part("momentum")], **options)
    else:
        options |= {"beta1": settings.beta1, "beta2": settings.beta2, "eps": EPSILON}
        options["amsgrad"] = False
        options["decoupled_weight_decay"] = settings.optimizer == "adamw"
        adam(weights, grads, part("mean"), part("square"), [], part("steps"), **options)

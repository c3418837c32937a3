"""Building the model that the settings describe."""

import copy
from collections import Counter, deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mnist_tui.data.arrays import Tensors
from mnist_tui.data.dataset import Report, quietly
from mnist_tui.errors import InputError
from mnist_tui.models.own import OwnModel, load_own_model
from mnist_tui.models.pretrained import TransferModel, load_backbone
from mnist_tui.settings.architectures import Shape
from mnist_tui.settings.definition import Settings
from mnist_tui.text.figures import counted

INITS: dict[str, Callable[[Tensor], Tensor] | None] = {
    "default": None,
    "normal": lambda weight: nn.init.normal_(weight, std=0.01),
    "zeros": nn.init.zeros_,
}
WORDS = {nn.Linear: "dense", nn.Conv2d: "conv", nn.MaxPool2d: "pool"}
WORDS |= {nn.BatchNorm1d: "norm", nn.BatchNorm2d: "norm"}


class BuiltInModel(nn.Sequential):
    """A model made of layers that we know."""


def build_model(
    settings: Settings,
    classes: int,
    shape: Shape = (1, 28, 28),
    adapts_model: bool = True,
    origin: Path | None = None,
    report: Report = quietly,
) -> nn.Module:
    """A model from N images of `shape` to N×classes logits, with the seed's first weights.

    `origin` is where a user's file was, if the settings name a stored copy of it.
    """

    def build(seed: int) -> nn.Module:
        torch.default_generator.manual_seed(seed)
        if plan := settings.checked_plan(classes, shape):
            return BuiltInModel(*(getattr(nn, kind)(*arguments) for kind, arguments in plan.layers))
        return load_own_model(settings, classes, shape, adapts_model, origin)

    initialise = INITS[settings.init]
    other = {}
    spares = initialise and settings.own_model and adapts_model
    if spares:  # weights that come out the same with another seed were loaded, not drawn
        other = build(settings.seed + 1).state_dict()
        other = other if torch.initial_seed() == settings.seed + 1 else {}  # it has its own seed
    model = build(settings.seed)
    spared = 0
    for name, layer in model.named_modules():
        if initialise and isinstance(layer, nn.Linear | nn.Conv2d):
            weight = layer.weight
            twin = other.get(f"{name}.weight")
            is_copied = isinstance(model, OwnModel) and id(weight) in model.loaded
            is_loaded = is_copied or (twin is not None and twin.equal(weight))
            if spares and (is_loaded or not weight.requires_grad):
                spared += 1
                continue
            initialise(layer.weight)
            if layer.bias is not None and (layer.bias.requires_grad or not spares):
                nn.init.zeros_(layer.bias)
    if not isinstance(model, OwnModel):  # faster, but it would break the `.view` in users' models
        model.to(memory_format=torch.channels_last)
    elif spared:
        model.notes.append(f"Init left {counted(spared, 'frozen or preloaded layer')} alone.")
    return (
        TransferModel(load_backbone(settings.weights, report), model)
        if settings.is_transfer
        else model
    )


def unwrapped(model: nn.Module) -> nn.Module:
    """The part whose state is stored: one that loads into the user's own class, or a head."""
    if isinstance(model, TransferModel):
        return model.head
    return model.inner if isinstance(model, OwnModel) else model


def copied(model: nn.Module, shared: Iterable[Tensor] = ()) -> nn.Module:
    """A deep copy, even of a model that holds on to outputs which are still part of a graph."""
    stand_ins = {id(each): each for each in shared}
    waiting = [vars(m) for m in model.modules()]
    seen: set[int] = set()
    while waiting:
        held: Any = waiting.pop()
        if isinstance(held, Tensor) and not held.is_leaf:
            stand_ins[id(held)] = held.detach()
        elif isinstance(held, dict | list | tuple | deque) and id(held) not in seen:
            seen.add(id(held))
            waiting += held.values() if isinstance(held, dict) else held
    return copy.deepcopy(model, stand_ins)


def plain_module(model: nn.Module) -> nn.Module:
    """What a user gets: their own class, or plain layers laid out in memory as usual."""
    if isinstance(model, OwnModel):
        return model.inner
    return copy.deepcopy(model).to(memory_format=torch.contiguous_format)


def layer_names(model: nn.Module) -> dict[str, str]:
    """What to call each module: by the user's name for it, or else as `conv 2` or `dense 1`."""
    names = {}
    counts = Counter[str]()
    for path, layer in model.named_modules():
        kind = next(
            (w for kind, w in WORDS.items() if isinstance(layer, kind)), type(layer).__name__
        )
        counts[kind] += 1
        names[path] = (
            path if path.removeprefix("head.").strip("0123456789.") else f"{kind} {counts[kind]}"
        )
    return names


def load_weights(model: nn.Module, weights: Tensors) -> None:
    try:
        unwrapped(model).load_state_dict(
            {name: torch.from_numpy(array) for name, array in weights.items()}
        )
    except RuntimeError as error:
        detail = str(error).splitlines()[-1].strip()
        raise InputError(f"the run's weights don't fit this model: {detail}") from None

"""Watching the PyTorch calls that a user's model makes, and changing a few."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

RESHAPES = ("view", "reshape", "squeeze", "flatten")
SQUASHES = ("softmax", "log_softmax", "sigmoid")


class Squash(NamedTuple):
    """A softmax or a sigmoid that was applied."""

    name: str
    given: Tensor
    result: Tensor


class Interceptor(TorchFunctionMode):
    """Keeps a model on our device whichever GPU it names, and notes each softmax's input."""

    def __init__(self, device: torch.device, *, stops_dropout: bool = False) -> None:
        self._device = device
        self._stops_dropout = stops_dropout
        self._squashes: list[Squash] = []
        self.saw_move = False
        self.loaded: set[int] = set()  # the ids of tensors that were copied into

    def _ours(self, value: Any) -> Any:
        if isinstance(value, str | torch.device) and str(value).startswith(("cuda", "mps")):
            self.saw_move = True
            return self._device
        return value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        kwargs = dict(kwargs or {})
        if name == "cuda":
            return args[0].to(self._ours("cuda"))
        if self._stops_dropout and "dropout" in name:
            return args[0]
        if name == "to":
            args = tuple(map(self._ours, args))
        if "device" in kwargs:
            kwargs["device"] = self._ours(kwargs["device"])

        result = func(*args, **kwargs)
        if name in SQUASHES:
            self._squashes.append(Squash(name, args[0] if args else kwargs["input"], result))
        elif name in RESHAPES and args and result is not args[0]:
            squash, given = self.undone(args[0])
            if squash:
                self._squashes.append(Squash(squash, func(given, *args[1:], **kwargs), result))
        elif name == "copy_":
            self.loaded.add(id(args[0]))
        return result

    def undone(self, output: Tensor) -> tuple[str, Tensor]:
        """The first of the squashes that `output` ends in, and its input; or none, and `output`."""
        for squash in self._squashes:
            if squash.result is output:
                earlier, logits = self.undone(squash.given)
                return earlier or squash.name, logits
        return "", output

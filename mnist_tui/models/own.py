"""Loading the user's own model from `file.py:Net`. Callers must have the user's consent."""

import copy
import inspect
import math
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from mnist_tui.errors import (
    OUT_OF_MEMORY,
    InputError,
    RunError,
    SettingError,
    cause,
    did_you_mean,
    is_out_of_memory,
)
from mnist_tui.models.own_code import Code, running
from mnist_tui.settings.architectures import ModelFile, Shape
from mnist_tui.settings.config import no_file
from mnist_tui.settings.definition import MAX_PARAMETERS, Settings
from mnist_tui.settings.losses import LOSSES

PLAIN_SHAPE = (1, 28, 28)  # for a model that doesn't ask for the data's
RESHAPES = ("view", "reshape", "squeeze", "flatten")
SQUASHES = ("softmax", "log_softmax", "sigmoid")
_lent: ContextVar[object] = ContextVar("lent", default=None)


class Interceptor(TorchFunctionMode):
    """Keeps a model on our device whichever GPU it names, and notes each softmax's input."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.saw_move = False
        self.loaded: set[int] = set()  # the ids of tensors that were copied into
        self._squashed: list[tuple[Tensor, str, Tensor]] = []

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
        if name == "to":
            args = tuple(map(self._ours, args))
        if "device" in kwargs:
            kwargs["device"] = self._ours(kwargs["device"])
        result = func(*args, **kwargs)
        if name in SQUASHES:
            self._squashed.append((result, name, args[0] if args else kwargs["input"]))
        elif name in RESHAPES and result is not args[0] and (found := self.undone(args[0]))[0]:
            self._squashed.append((result, found[0], func(found[1], *args[1:], **kwargs)))
        elif name == "copy_":
            self.loaded.add(id(args[0]))
        return result

    def undone(self, output: Tensor) -> tuple[str, Tensor]:
        """The first of the squashes that `output` ends in, and its input; or none, and `output`."""
        for result, name, given in self._squashed:
            if result is output:
                earlier, logits = self.undone(given)
                return earlier or name, logits
        return "", output


def _are_probabilities(output: Tensor) -> bool:
    return bool((output >= 0).all() and ((output.float().sum(1) - 1).abs() < 1e-2).all())


class OwnModel(nn.Module):
    """A user's model, made to give plain logits."""

    def __init__(self, inner: nn.Module, classes: int, shape: Shape, code: Code) -> None:
        super().__init__()
        self.inner = inner
        self.classes = classes
        self.shape = shape
        self.code = code
        self.notes: list[str] = []
        self.ignored: list[str] = []  # settings that its constructor doesn't take
        self.final_layer = ""  # that is left out
        self.is_intercepted = False
        self.is_adapted = True  # or else it is treated as format 1 did
        self.loaded: set[int] = set()  # the ids of weights that came from elsewhere
        self._frozen = [each for each in inner.modules() if inner.training and not each.training]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._frozen if self.is_adapted else ():
            layer.training = False
        for layer in () if self.is_adapted else self.modules():
            layer.training = mode if "BatchNorm" in type(layer).__name__ else layer.training
        return self

    def logits_in(self, output: Any) -> Any:
        """Of several outputs, the first that has a column for each class."""
        parts = output.values() if isinstance(output, Mapping) else output
        if not isinstance(output, Mapping | tuple | list):
            return getattr(output, "logits", output)
        return next((p for p in parts if getattr(p, "shape", ())[1:] == (self.classes,)), output)

    def forward(self, images: Tensor) -> Tensor:
        interceptor = Interceptor(images.device)
        with interceptor if self.is_intercepted else nullcontext():
            output: Tensor = self.logits_in(self.inner(images))
        # Inside a caller's autocast block, the rounded weights would outlive the next update.
        torch.clear_autocast_cache()
        if self.final_layer == "probabilities" and (
            not self.training or _are_probabilities(output)
        ):
            return output.clamp_min(1e-30).log()
        return interceptor.undone(output)[1] if self.final_layer else output


@contextmanager
def lending(model: object) -> Iterator[None]:
    """Within this block, a model that has no file is a copy of this module, or is made by it."""
    token = _lent.set(model)
    try:
        yield
    finally:
        _lent.reset(token)


@contextmanager
def _lent_code(file: ModelFile) -> Iterator[Code]:
    if (model := _lent.get()) is None:
        raise InputError(no_file(file))
    yield Code({file.name: copy.deepcopy(model).cpu() if isinstance(model, nn.Module) else model})


def load_own_model(
    settings: Settings, classes: int, shape: Shape, adapts_model: bool, origin: Path | None
) -> OwnModel:
    file = settings.own_model
    interceptor = Interceptor(torch.device("cpu"))
    assert file
    try:
        with (
            interceptor,
            _lent_code(file) if file.is_object else running(file.path, origin) as code,
        ):
            if not callable(make := code.names.get(file.name)):
                suggestion = did_you_mean(file.name, code.names)
                raise InputError(f"{file.path} has no class or function {file.name!r}{suggestion}")
            arguments = _arguments(make, settings, classes, shape if adapts_model else None)
            asks_shape = file.is_object or {"shape", "in_channels"} & set(arguments)
            if settings.image_size == "auto" and not asks_shape:
                shape = PLAIN_SHAPE
            inner = make if isinstance(make, nn.Module) else make(**arguments)
            if not isinstance(inner, nn.Module):
                raise InputError(f"{file} gives {type(inner).__name__}, not a torch.nn.Module")
            model = OwnModel(inner, classes, shape, code).eval()
            with torch.no_grad():
                images = torch.linspace(-1, 1, 3 * math.prod(shape)).view(3, *shape)
                output = in_training = model.logits_in(inner(images))
                # A fault that only training meets is reported then, with the run.
                with suppress(Exception), torch.random.fork_rng([]):
                    in_training = model.logits_in(copy.deepcopy(inner).train()(images))
        _check(model, output, file)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(explain(error, file)) from None

    loss = LOSSES[settings.loss]
    final = interceptor.undone(output)[0]
    final = final or interceptor.undone(in_training)[0]
    model.is_adapted = adapts_model
    model.loaded = interceptor.loaded
    final = final or "probabilities" * _are_probabilities(output)
    is_harmless = not loss.is_probability or (final == "log_softmax" and loss.is_joint)
    if adapts_model and final and not is_harmless:
        model.final_layer = final
        done = "their logarithm is taken" if final == "probabilities" else "that is left out"
        model.notes.append(f"{file.name} ends in {final}, and the loss needs logits: {done}.")
    model.is_intercepted = interceptor.saw_move or bool(model.final_layer)
    model.ignored = [name for name in ("hidden", "dropout") if name not in arguments]
    model.notes += [
        f"--{name} has no effect: {file.name} has no such parameter."
        for name in model.ignored
        if getattr(settings, name) not in (None, ())
    ]
    return model


def _arguments(
    make: Callable[..., object], settings: Settings, classes: int, shape: Shape | None
) -> dict[str, object]:
    """What the constructor has parameters for. Settings that are left at `own` are not given."""
    wanted = {} if isinstance(make, nn.Module) else inspect.signature(make).parameters
    given: dict[str, object] = {"classes": classes, "num_classes": classes}
    given |= {"shape": shape, "in_channels": shape[0]} if shape else {}
    if settings.dropout is not None:
        given["dropout"] = settings.dropout
    if settings.hidden and (hidden := wanted.get("hidden")):
        hints = f"{hidden.annotation} {type(hidden.default)}".lower()
        takes_many = any(word in hints for word in ("list", "tuple", "sequence"))
        if len(settings.hidden) > 1 and "int" in hints and not takes_many:
            raise SettingError("hidden", f"{settings.model} takes a single width")
        is_many = takes_many or len(settings.hidden) > 1
        many = tuple(settings.hidden) if "tuple" in hints else list(settings.hidden)
        given["hidden"] = many if is_many else settings.hidden[0]
    return {name: value for name, value in given.items() if name in wanted}


def explain(error: BaseException, file: ModelFile | None) -> str:
    """An error in one line, with the last line of the user's file that it passed through."""
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    path = str(file.path) if file else ""
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == path]
    reason = cause(error)
    if isinstance(error, SyntaxError) and error.filename == path:
        lines = [error.lineno]
        reason = error.msg
    place = f"{path}, line {lines[-1]}" if lines else path
    return f"{place}{': ' if place else ''}{type(error).__name__}: {reason}"


@contextmanager
def failures_explained(file: ModelFile | None) -> Iterator[None]:
    """The user's model may raise anything."""
    try:
        yield
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(explain(error, file)) from None


def _check(model: OwnModel, logits: object, file: ModelFile) -> None:
    classes = model.classes
    if not isinstance(logits, torch.Tensor) or logits.shape != (3, classes):
        shape = "×".join(map(str, getattr(logits, "shape", ()))) or type(logits).__name__
        code = getattr(model.inner.forward, "__code__", None)
        is_theirs = code and code.co_filename == str(file.path)
        place = f", line {code.co_firstlineno}" if code and is_theirs else ""
        given = "×".join(map(str, model.shape))
        raise InputError(
            f"{file}{place}: 3 images of {given} must give 3×{classes} logits, not {shape}"
        )
    count = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    if not 0 < count <= MAX_PARAMETERS:
        raise InputError(f"{file} has {count:,} parameters, outside 1 to {MAX_PARAMETERS:,}")

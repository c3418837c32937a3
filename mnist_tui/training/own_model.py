"""Loading the user's own model from `file.py:Net`. Callers must have the user's consent."""

import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import torch
from torch import nn

from mnist_tui.errors import InputError, cause, did_you_mean
from mnist_tui.settings.architectures import SIDE, ModelFile
from mnist_tui.settings.definition import MAX_PARAMETERS


def load_own_model(file: ModelFile, classes: int) -> nn.Module:
    try:
        names, name = _run_file(file.path), file.name
        if not callable(make := names.get(name)):
            suggestion = did_you_mean(name, names)
            raise InputError(f"{file.path} has no class or function {name!r}{suggestion}")
        return _checked(make, classes, file)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(explain(error, file)) from None


def explain(error: BaseException, file: ModelFile | None) -> str:
    """An error in one line, with the last line of the user's file that it passed through."""
    path = str(file.path) if file else ""
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == path]
    reason = cause(error)
    if isinstance(error, SyntaxError) and error.filename == path:
        lines, reason = [error.lineno], error.msg
    place = f"{path}, line {lines[-1]}" if lines else path
    return f"{place}{': ' if place else ''}{type(error).__name__}: {reason}"


def _run_file(path: Path) -> dict[str, object]:
    module = sys.modules["own_model"] = ModuleType("own_model")
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # the file may import its neighbours
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return vars(module)


def _checked(make: Callable[..., object], classes: int, file: ModelFile) -> nn.Module:
    wanted = {"classes", "num_classes"} & set(inspect.signature(make).parameters)
    model = make if isinstance(make, nn.Module) else make(**dict.fromkeys(wanted, classes))
    if not isinstance(model, nn.Module):
        raise InputError(f"{file} gives {type(model).__name__}, not a torch.nn.Module")
    with torch.no_grad():
        logits = model.eval()(torch.zeros(3, 1, SIDE, SIDE))
    if not isinstance(logits, torch.Tensor) or logits.shape != (3, classes):
        shape = "×".join(map(str, getattr(logits, "shape", ()))) or type(logits).__name__
        code = getattr(model.forward, "__code__", None)
        is_theirs = code and code.co_filename == str(file.path)
        place = f", line {code.co_firstlineno}" if code and is_theirs else ""
        raise InputError(
            f"{file}{place}: 3 images of 1×28×28 must give 3×{classes} logits, not {shape}"
        )
    count = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    if not 0 < count <= MAX_PARAMETERS:
        raise InputError(f"{file} has {count:,} parameters, outside 1 to {MAX_PARAMETERS:,}")
    return model

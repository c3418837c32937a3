"""Loading the user's own model from `file.py:Net`. Callers must have the user's consent."""

import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType

import torch
from torch import nn

from mnist_tui.architectures import SIDE
from mnist_tui.errors import InputError, cause, did_you_mean
from mnist_tui.settings import MAX_PARAMETERS


def load_own_model(spec: str, classes: int) -> nn.Module:
    file, _, name = spec.rpartition(":")
    try:
        names = _run_file(Path(file))
        if not callable(names.get(name)):
            raise InputError(f"{file} has no class or function {name!r}{did_you_mean(name, names)}")
        return _checked(names[name], classes, spec)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(explain(error, spec)) from None


def explain(error: BaseException, spec: str) -> str:
    """An error in one line, with the last line of the user's file that it passed through."""
    file = spec.rpartition(":")[0]
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    reason = cause(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, reason = [error.lineno], error.msg
    place = f"{file}, line {lines[-1]}" if lines else file
    return f"{place}{': ' if place else ''}{type(error).__name__}: {reason}"


def _run_file(path: Path) -> dict[str, object]:
    module = sys.modules["own_model"] = ModuleType("own_model")
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # the file may import its neighbours
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return vars(module)


def _checked(make: object, classes: int, spec: str) -> nn.Module:
    assert callable(make)
    wanted = {"classes", "num_classes"} & set(inspect.signature(make).parameters)
    model = make if isinstance(make, nn.Module) else make(**dict.fromkeys(wanted, classes))
    if not isinstance(model, nn.Module):
        raise InputError(f"{spec} gives {type(model).__name__}, not a torch.nn.Module")
    with torch.no_grad():
        logits = model.eval()(torch.zeros(3, 1, SIDE, SIDE))
    if not isinstance(logits, torch.Tensor) or logits.shape != (3, classes):
        shape = "×".join(map(str, getattr(logits, "shape", ()))) or type(logits).__name__
        code = getattr(model.forward, "__code__", None)
        is_theirs = code and spec.startswith(code.co_filename)
        place = f", line {code.co_firstlineno}" if code and is_theirs else ""
        raise InputError(
            f"{spec}{place}: 3 images of 1×28×28 must give 3×{classes} logits, not {shape}"
        )
    count = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    if not 0 < count <= MAX_PARAMETERS:
        raise InputError(f"{spec} has {count:,} parameters, outside 1 to {MAX_PARAMETERS:,}")
    return model

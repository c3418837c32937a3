"""Loading the user's own model from `file.py:Net`. Callers must have the user's consent."""

import copy
import inspect
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace
from torch import nn

from mnist_tui.errors import InputError, did_you_mean
from mnist_tui.models import constructor, own_checks
from mnist_tui.models.interception import Interceptor
from mnist_tui.models.own import PROBABILITIES, OwnModel, are_probabilities
from mnist_tui.models.own_code import Code, running
from mnist_tui.models.own_errors import explain
from mnist_tui.models.own_input import (
    MNIST_SHAPE,
    find_input,
    given_shape,
    output_problem,
    trial_images,
)
from mnist_tui.models.script_runner import Stopped
from mnist_tui.runs.info import ModelFit
from mnist_tui.settings.architectures import ModelFile, Shape
from mnist_tui.settings.config import no_file
from mnist_tui.settings.definition import MAX_PARAMETERS, Settings
from mnist_tui.settings.losses import LOSSES


@dataclass(frozen=True)
class OwnOptions:
    """What it takes to load a user's model, besides the settings."""

    given: object = None  # the module, class or function, if it was handed over in Python
    origin: Path | None = None  # where the file was, if the settings name a stored copy of it
    fit: ModelFit | None = None  # a stored run's; for a new run it is found out
    is_adapted: bool = True  # or else it is treated as format 1 did

    @property
    def is_older(self) -> bool:
        """Older formats ran all of a script, with its seed. Their runs must get that model."""
        return self.fit is not None and self.fit.arguments is None


def load_own_model(settings: Settings, classes: int, shape: Shape, options: OwnOptions) -> OwnModel:
    file = settings.own_model
    assert file
    interceptor = Interceptor(torch.device("cpu"))
    seed = torch.initial_seed()  # which the file may replace with its own
    try:
        with ExitStack() as stack:
            with interceptor:
                code = stack.enter_context(_code_of(file, options))
                model = _constructed(code, settings, classes, shape, options, seed)
                final_layer = _final_layer(model, interceptor, _defined_at(code, file))
            model.is_adapted = options.is_adapted
            model.loaded = interceptor.loaded
            model.names_a_gpu = interceptor.saw_move
            _leave_out(final_layer, model, file)
            if options.fit is None:
                own_checks.check_chance(model, file)
                own_checks.check_neighbours(model, file, final_layer)
                model.fit = replace(model.fit, ends_in_relu=own_checks.ends_in_relu(model, file))
            model.needs_two_images = not _takes_one_image(model)
    except InputError:
        raise
    except (Exception, SystemExit, Stopped) as error:
        raise InputError(explain(error, file)) from None

    count = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    if not 0 < count <= MAX_PARAMETERS:
        raise InputError(f"{file} has {count:,} parameters, outside 1 to {MAX_PARAMETERS:,}")
    return model


def _code_of(file: ModelFile, options: OwnOptions) -> AbstractContextManager[Code]:
    if not file.is_object:
        return running(file, options.origin, to_the_end=options.is_older)
    if options.given is None:
        raise InputError(no_file(file))
    if isinstance(options.given, nn.Module):  # the user's own is left alone
        return nullcontext(Code({file.name: copy.deepcopy(options.given).cpu()}))
    return nullcontext(Code({file.name: options.given}))


def _defined_at(code: Code, file: ModelFile) -> str:
    """The line of the model's `forward`, or else of the function that makes it."""
    make = code.names[file.name]
    function = getattr(getattr(make, "forward", make), "__code__", None)
    if inspect.iscode(function) and function.co_filename == str(file.path):
        return f"{file.path}, line {function.co_firstlineno}"
    return file.name if file.is_object else str(file)


def _constructed(
    code: Code, settings: Settings, classes: int, shape: Shape, options: OwnOptions, seed: int
) -> OwnModel:
    """The user's model, in eval mode, and with the input that it takes."""
    file = settings.own_model
    assert file
    make = code.names.get(file.name)
    if not callable(make):
        suggestion = code.why_unset(file.name) or did_you_mean(file.name, code.names)
        raise InputError(f"{file.path} has no class or function {file.name!r}{suggestion}")

    arguments: dict[str, object] = {}
    inner: Any = make
    if not isinstance(make, nn.Module):
        offered_shape = shape if options.is_adapted else None
        parameters = constructor.parameters_of(make)
        arguments = constructor.arguments_for(parameters, settings, classes, offered_shape)
        constructor.check_callable(make, arguments, file)
        if not options.is_older:  # a script's own seed would give every run the same weights
            torch.default_generator.manual_seed(seed)
        with code.runner.stopping_work():
            inner = make(**arguments)
    if not isinstance(inner, nn.Module):
        raise InputError(f"{file} gives {type(inner).__name__}, not a torch.nn.Module")

    model = OwnModel(inner, classes, shape, settings.loss, code).eval()
    model.ignored = [name for name in ("hidden", "dropout") if name not in arguments]
    if options.fit:
        model.fit = options.fit
        return model

    model.fit = ModelFit(
        arguments=constructor.written_out(arguments), is_script=bool(code.left_out())
    )
    asks_for_shape = file.is_object or any(
        name in arguments for name in constructor.SHAPE_PARAMETERS
    )
    may_resize = settings.image_size == "auto" and not asks_for_shape
    find_input(model, file, _defined_at(code, file), may_resize=may_resize)

    if left_out := code.left_out():  # asked again: running the model may import more files
        model.notes.append(left_out)
    if model.fit.layout != "images" or (may_resize and model.shape != MNIST_SHAPE):
        model.notes.append(f"{file.name} takes {given_shape(model)}, and is given that.")
    if model.fit.has_one_output:
        model.fit = replace(model.fit, is_probability=own_checks.is_a_probability(model))
        model.notes.append(f"{file.name} has one output, which is taken as the second class's.")
    for name in model.ignored:
        if getattr(settings, name) not in (None, ()):
            model.notes.append(f"--{name} has no effect: {file.name} has no such parameter.")
    return model


def _final_layer(model: OwnModel, interceptor: Interceptor, defined_at: str) -> str:
    """The softmax or sigmoid that the model ends in, in eval mode or in training, if any."""
    images = trial_images(model.shape)
    with torch.no_grad():
        output = model.raw_output(images)
        if problem := output_problem(model, output):
            raise InputError(f"{defined_at}: {problem}")
        in_training = output
        # A fault that only training meets is reported then, with the run.
        with suppress(Exception), torch.random.fork_rng([]):
            trained = copy.deepcopy(model)
            trained.inner.train()
            in_training = trained.raw_output(images)
    for each in (output, in_training):
        if name := interceptor.undone(each)[0]:
            return name
    return PROBABILITIES if model.fit.is_probability or are_probabilities(output) else ""


def _leave_out(final_layer: str, model: OwnModel, file: ModelFile) -> None:
    """Leave out a final layer that the loss would apply a second time."""
    if not (final_layer and model.is_adapted):
        return
    loss = LOSSES[model.loss]
    # The log-softmax of a log-softmax is the same again. Of a single output, it is always 0.
    repeats_harmlessly = final_layer == "log_softmax" and not model.fit.has_one_output
    is_harmless = not loss.is_probability or (loss.is_joint and repeats_harmlessly)
    if model.fit.drops_final_layer or not is_harmless:
        model.final_layer = final_layer
        done = "that is undone" if final_layer == PROBABILITIES else "that is left out"
        model.notes.append(f"{file.name} ends in {final_layer}, and the loss needs logits: {done}.")


def _takes_one_image(model: OwnModel) -> bool:
    try:
        with torch.no_grad(), torch.random.fork_rng([]):
            return bool(model(trial_images(model.shape)[:1]).shape == (1, model.classes))
    except Exception:
        return False

"""A run's model as ONNX, with its scaling and its softmax built in."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from mnist_tui.errors import InputError, cause
from mnist_tui.export.request import Request
from mnist_tui.export.weights import metadata
from mnist_tui.models.own import OwnModel
from mnist_tui.models.own_errors import failures_explained
from mnist_tui.models.trained import TrainedModel
from mnist_tui.settings.losses import LOSSES
from mnist_tui.training.isolation import isolated_torch


class Standalone(nn.Module):
    """From N×channels×height×width pixels, 0 to 255, to the scores that the inspector shows."""

    def __init__(self, model: TrainedModel) -> None:
        super().__init__()
        self.model = model.network
        self.scaling = model.scaling
        kind, arguments = LOSSES[model.settings.loss].scoring_layer
        self.score: Callable[[Tensor], Tensor] = getattr(nn, kind)(*arguments)

    def forward(self, pixels: Tensor) -> Tensor:
        images = (pixels - self.scaling.mean) / self.scaling.deviation
        if isinstance(self.model, OwnModel) and self.model.needs_two_images:
            # The graph can't branch on the number of images, so it always adds one.
            return self.score(self.model(torch.cat([images, images[:1]]))[:-1])
        return self.score(self.model(images))


@contextmanager
def _default_precision() -> Iterator[None]:
    """The exporter reads an older switch, which raises once a user's model has set these apart."""
    cudnn: Any = torch.backends.cudnn
    chosen = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    cudnn.allow_tf32 = True
    try:
        yield
    finally:
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = chosen


def content(request: Request) -> bytes:
    if not find_spec("onnxscript"):
        raise InputError("ONNX export needs the extra: pip install '.[onnx]' in mnist-tui's folder")
    state = request.checkpoint()
    about = metadata(request.run.info, state.step, is_scaled_inside=True)
    with isolated_torch(), failures_explained(request.run.info.settings.own_model):
        return _to_onnx(request.run.model(state), about)


def _to_onnx(model: TrainedModel, about: dict[str, str]) -> bytes:
    for weight in model.network.parameters():
        weight.data = weight.data.contiguous()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), _default_precision():
            program = torch.onnx.export(
                Standalone(model).eval(),
                (torch.zeros(2, *model.input.shape),),
                input_names=["pixels"],
                output_names=["probabilities"],
                dynamic_shapes=({0: torch.export.Dim("images")},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = cause(error.__cause__ or error)
        raise InputError(f"ONNX can't express this model: {reason}") from None
    assert program is not None
    # The exporter notes each node's source file, which would give away the user's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.metadata_props.update(about)
    return bytes(program.model_proto.SerializeToString())

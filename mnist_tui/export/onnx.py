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
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.losses import LOSSES


class Standalone(nn.Module):
    """From N×channels×height×width pixels, 0 to 255, to the scores that the inspector shows."""

    def __init__(self, model: nn.Module, info: RunInfo) -> None:
        super().__init__()
        self.model = model
        self.scaling = info.scaling
        kind, arguments = LOSSES[info.settings.loss].scoring_layer
        self.score: Callable[[Tensor], Tensor] = getattr(nn, kind)(*arguments)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.score(self.model((pixels - self.scaling.mean) / self.scaling.deviation))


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
    with request.network(weights := request.weights()) as network:
        about = metadata(request.run, weights, is_scaled_inside=True)
        return _to_onnx(network, request.run.info, about)


def _to_onnx(network: nn.Module, info: RunInfo, about: dict[str, str]) -> bytes:
    for weight in network.parameters():
        weight.data = weight.data.contiguous()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), _default_precision():
            program = torch.onnx.export(
                Standalone(network, info).eval(),
                (torch.zeros(2, *info.data.input.shape),),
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

"""A run's model as ONNX, with its scaling and its softmax built in."""

import logging
import warnings
from collections.abc import Callable
from importlib.util import find_spec

import msgspec
import torch
from torch import Tensor, nn

from mnist_tui.errors import InputError, cause
from mnist_tui.inference.probe import load_model
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.architectures import SIDE
from mnist_tui.settings.losses import LOSSES


class Standalone(nn.Module):
    """From N×1×28×28 pixels, 0 to 255, to the scores that the inspector shows."""

    def __init__(self, model: nn.Module, info: RunInfo) -> None:
        super().__init__()
        self.model, self.scaling = model, info.scaling
        kind, arguments = LOSSES[info.settings.loss].scoring_layer
        self.score: Callable[[Tensor], Tensor] = getattr(nn, kind)(*arguments)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.score(self.model((pixels - self.scaling.mean) / self.scaling.deviation))


def to_onnx(folder: RunFolder, model: str) -> bytes:
    if not find_spec("onnxscript"):
        raise InputError("ONNX export needs two more packages: pip install onnx onnxscript")
    info, (network, _) = folder.info(), load_model(folder, model)
    for weight in network.parameters():
        weight.data = weight.data.contiguous()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                Standalone(network, info).eval(),
                (torch.zeros(2, 1, SIDE, SIDE),),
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
    program.model.metadata_props["classes"] = msgspec.json.encode(info.data.classes).decode()
    return bytes(program.model_proto.SerializeToString())

"""A run's weights as safetensors, and the metadata that says how to use them."""

import msgspec
import safetensors.numpy

from mnist_tui.export.request import Request
from mnist_tui.inference.weights import Weights
from mnist_tui.runs.history import History
from mnist_tui.settings.architectures import PRETRAINED

FRAMINGS = {
    "whole": "the whole picture",
    "digit": "as MNIST: light on black, fitted into 20×20 and centred by mass",
    "item": "as Fashion-MNIST: light on black, cropped and centred",
}


def metadata(run: History, weights: Weights, is_scaled_inside: bool) -> dict[str, str]:
    """Each value but `weights` is JSON."""
    info = run.info
    settings = run.settings
    plan = settings.plan(len(info.data.classes), info.data.input.shape)
    own = settings.own_model
    architecture: dict[str, object] = {
        "model": f"{own.path.name}:{own.name}" if own else settings.model
    }
    architecture |= {"layers": plan.code()} if plan else {}
    architecture |= {"features": PRETRAINED} if settings.is_transfer else {}
    mean = info.scaling.mean
    deviation = info.scaling.deviation
    preparation = {
        "layout": "N×channels×height×width",
        "colours": "grey" if info.data.input.channels == 1 else "RGB",
        "framing": FRAMINGS[info.data.input.framing],
        "resize": "bilinear, antialiased, stretched to the shape",
        "pixels": "0 to 255",
        "file_levels": info.data.input.levels,
        "scaling": "none" if is_scaled_inside else f"(pixel − {mean}) / {deviation}",
    }
    values = {
        "classes": info.data.classes,
        "shape": info.data.input.shape,
        "scaling": info.scaling,
        "architecture": architecture | {"loss": settings.loss},
        "preparation": preparation,
    }
    encoded = {name: msgspec.json.encode(value).decode() for name, value in values.items()}
    return encoded | {"weights": info.moment(weights.state.step)}


def content(request: Request) -> bytes:
    weights = request.weights()
    about = {"format": "pt"} | metadata(request.run, weights, is_scaled_inside=False)
    return safetensors.numpy.save(weights.state.part("model"), about)

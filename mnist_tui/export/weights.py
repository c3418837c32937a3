"""A run's weights as safetensors, and the metadata that says how to use them."""

import msgspec
import safetensors.numpy

from mnist_tui.export.request import Request
from mnist_tui.runs.differences import short_text
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.architectures import PRETRAINED

LAYOUTS = {
    "images": "N×channels×height×width",
    "rgb": "N×3×height×width, with the grey in each channel",
    "rows": "N×(channels·height·width)",
    "planes": "N×height×width",
}
FRAMINGS = {
    "whole": "the whole picture",
    "digit": "as MNIST: light on black, fitted into 20×20 and centred by mass",
    "item": "as Fashion-MNIST: light on black, cropped and centred",
}


def metadata(info: RunInfo, step: int, *, is_scaled_inside: bool) -> dict[str, str]:
    """Each value but `weights` is JSON."""
    settings = info.settings
    architecture: dict[str, object] = {"model": short_text(settings, "model")}
    if plan := settings.plan(len(info.data.classes), info.data.input.shape):
        architecture["layers"] = plan.code()
    if info.pretrained:
        architecture["features"] = PRETRAINED
    mean, deviation = info.scaling.mean, info.scaling.deviation
    preparation = {
        "layout": LAYOUTS["images" if is_scaled_inside else info.fit.layout],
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
    return encoded | {"weights": info.moment(step)}


def content(request: Request) -> bytes:
    state = request.checkpoint()
    about = {"format": "pt"} | metadata(request.run.info, state.step, is_scaled_inside=False)
    return safetensors.numpy.save(state.part("model"), about)

"""The formats that a run is taken out in, by their extensions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    module: str  # in this package, with a function `content`; it is loaded only when it is used
    name: str  # the usual one
    about: str
    has_weights: bool = False
    has_others: bool = False  # it can show other runs beside this one


FORMATS = {
    ".html": Format("report", "report.html", "A report to hand in, or to print.", has_others=True),
    ".svg": Format("figure", "curves.svg", "The figure alone.", has_others=True),
    ".png": Format("figure", "curves.png", "The same, in pixels.", has_others=True),
    ".py": Format("script", "train.py", "The same recipe in plain PyTorch."),
    ".safetensors": Format("weights", "weights.safetensors", "The weights.", has_weights=True),
    ".onnx": Format("onnx", "model.onnx", "The model, for other runtimes.", has_weights=True),
    ".csv": Format("table", "table.csv", "The epoch table."),
    ".toml": Format("recipe", "recipe.toml", "The settings, for --config."),
}

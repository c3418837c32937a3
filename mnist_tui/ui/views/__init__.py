"""The views that open over the main screen. Each is the class `Body` of the module of its name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ViewEntry:
    key: str
    label: str
    about: str
    runs_model: bool = False


VIEWS = {
    "matrix": ViewEntry("c", "Confusion", "Confusion matrix"),
    "gallery": ViewEntry("g", "Gallery", "Gallery of the selection"),
    "pad": ViewEntry("d", "Draw", "Draw your own digit", runs_model=True),
    "maths": ViewEntry("x", "Maths", "Maths: from logits to loss"),
    "layers": ViewEntry("w", "Layers", "Layers: gradients, weights", runs_model=True),
    "runs": ViewEntry("h", "Runs", "Runs: open, pin, compare"),
    "files": ViewEntry("o", "Files", "Predict your own pictures", runs_model=True),
    "data": ViewEntry("i", "Data", "What the dataset holds"),
}

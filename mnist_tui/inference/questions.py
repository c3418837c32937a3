"""What a model can be asked, and what it answers. The app uses these without torch."""

from msgspec import Struct

from mnist_tui.data.arrays import Floats, Ints, Pixels


class Classify(Struct, frozen=True):
    """Answered with N×classes logits."""

    images: Pixels


class Explain(Struct, frozen=True):
    """Answered with a value for each pixel: above 0 for `label`, and below 0 against."""

    image: Pixels
    label: int


class Examine(Struct, frozen=True):
    """Answered with a LayerReport, measured on these images."""

    images: Pixels
    labels: Ints


class Layer(Struct, frozen=True):
    kind: str
    shape: tuple[int, ...]  # of one image's output
    parameters: int
    gradient_norm: float | None
    idle_share: float | None = None
    idle_word: str = ""  # "dead" or "saturated"


class LayerReport(Struct, frozen=True):
    layers: list[Layer]
    activation: str
    curve: Floats  # 3×N: inputs, the activation's outputs, and its slopes
    first_weights: Floats  # units×height×width; empty if the first layer doesn't look at pixels


Question = Classify | Explain | Examine

"""What a model can be asked, and what it answers. The app uses these without torch."""

import numpy as np
from msgspec import Struct

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.settings.definition import Settings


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
    name: str
    shape: tuple[int, ...]  # of one image's output
    parameters: int
    gradient_norm: float | None
    idle_share: float | None = None
    idle_word: str = ""  # "dead" or "saturated"


class LayerReport(Struct, frozen=True):
    layers: list[Layer]
    first_weights: Floats  # units×height×width; empty if the first layer doesn't look at pixels


class Trace(Struct, frozen=True):
    """Answered with a list of Stages, the last of which holds the logits."""

    image: Pixels


class Stage(Struct, frozen=True, eq=False):
    """A layer with weights, and the layers that follow it up to the next such."""

    name: str
    kinds: tuple[str, ...]
    shape: tuple[int, ...]  # of one image's output
    values: Floats  # that output as units×height×width, with large maps shrunk


class Excite(Struct, frozen=True):
    """Answered with, for each stage, its units' most exciting test images: units×few positions."""


class Embed(Struct, frozen=True):
    """Answered with Embeddings."""


class Embeddings(Struct, frozen=True, eq=False):
    """What the last hidden layer makes of each image: less the mean, and scaled to length 1."""

    layer: str
    directions: dict[str, Floats]  # by split

    def nearest(self, split: str, sample: int, count: int) -> tuple[Ints, Floats]:
        """The other training images most like a sample, and the cosine of the angle to each."""
        cosines = np.nan_to_num(self.directions["train"] @ self.directions[split][sample])
        if split == "train":
            cosines[sample] = -2
        count = max(1, min(count, len(cosines) - (split == "train")))
        few = np.argpartition(-cosines, count - 1)[:count]
        few = few[np.argsort(-cosines[few], kind="stable")]
        return few, cosines[few]


class Score(Struct, frozen=True):
    """Answered with the split's name and its logits."""

    split: str


class Audit(Struct, frozen=True):
    """Answered with a list of Findings."""


class Distort(Struct, frozen=True):
    """Answered with the test accuracy at each level of a distortion, from none up."""

    kind: str


class NextStep(Struct, frozen=True):
    """Answered with the StepReport of the next batch, trained on a copy."""


class FindRate(Struct, frozen=True):
    """Answered with a RateTest. It needs no run."""

    settings: Settings


Question = (
    Classify
    | Explain
    | Examine
    | Trace
    | Excite
    | Embed
    | Score
    | Audit
    | Distort
    | NextStep
    | FindRate
)

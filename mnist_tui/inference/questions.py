"""What a model can be asked, and what it answers. The app uses these without torch."""

import numpy as np
from msgspec import Struct

from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.rates import RateTest
from mnist_tui.analysis.step_report import StepReport
from mnist_tui.data.arrays import Floats, Ints, Mask, Pixels
from mnist_tui.settings.definition import Settings


class Question[T](Struct, frozen=True):
    """Each question names the type of its answer: a `Question[Floats]` is answered with floats."""


class Classify(Question[Floats], frozen=True):
    """Answered with N×classes logits."""

    images: Pixels


class Recognise(Question[tuple[Floats, Mask | None]], frozen=True):
    """The same, and which images are like nothing in training, if the run can tell."""

    images: Pixels


class Explain(Question[Floats], frozen=True):
    """Answered with a value for each pixel: above 0 for `label`, and below 0 against."""

    image: Pixels
    label: int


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


class Examine(Question[LayerReport], frozen=True):
    """Answered with each layer's gradient and idle units, measured on these images."""

    images: Pixels
    labels: Ints


class Stage(Struct, frozen=True, eq=False):
    """A layer with weights, and the layers that follow it up to the next such."""

    name: str
    kinds: tuple[str, ...]
    shape: tuple[int, ...]  # of one image's output
    values: Floats  # that output as units×height×width, with large maps shrunk


class Trace(Question[list[Stage]], frozen=True):
    """Answered with an image's way through the network. The last stage holds the logits."""

    image: Pixels


class Excite(Question[list[Ints]], frozen=True):
    """Answered with, for each stage, its units' most exciting test images: units×few positions."""


class Embeddings(Struct, frozen=True, eq=False):
    """What the last hidden layer makes of each image: less the mean, and scaled to length 1."""

    layer: str
    directions: dict[str, Floats]  # by split

    def nearest(self, split: str, sample: int, count: int) -> tuple[Ints, Floats]:
        """The other training images most like a sample, and the cosine of the angle to each."""
        cosines = np.nan_to_num(self.directions["train"] @ self.directions[split][sample])
        others = len(cosines)
        if split == "train":
            cosines[sample] = -2  # below any cosine, so that the sample is not its own neighbour
            others -= 1
        count = max(1, min(count, others))
        few = np.argpartition(-cosines, count - 1)[:count]
        few = few[np.argsort(-cosines[few], kind="stable")]
        return few, cosines[few]


class Embed(Question[Embeddings], frozen=True):
    """Answered with the embeddings of the images in every split."""


class Score(Question[tuple[str, Floats]], frozen=True):
    """Answered with the split's name and its logits."""

    split: str


class Audit(Question[list[Finding]], frozen=True):
    """Answered with the suspect labels, duplicates and leaks in every split."""


class Described(Struct, frozen=True, eq=False):
    layers: tuple[str, ...]  # from the pixels to the logits
    layer: int
    samples: Ints  # of the test set
    features: Floats  # samples×few: the principal components of that layer's output
    predicted: Ints


class Describe(Question[Described], frozen=True):
    """Answered with what a layer makes of up to 1,000 test images."""

    layer: int


class Attack(Question[tuple[Pixels, Floats]], frozen=True):
    """Answered with an image after an attack of this level on its label, and its logits."""

    image: Pixels
    label: int
    level: int


class Distort(Question[Floats], frozen=True):
    """Answered with the test accuracy at each level of a distortion, from none up.

    The attack has a second row, for noise of the same size.
    """

    kind: str


class NextStep(Question[StepReport], frozen=True):
    """Answered with what the next batch does, when it is trained on a copy."""


class FindRate(Question[RateTest], frozen=True):
    """Answered with a range test of these settings. It needs no run."""

    settings: Settings

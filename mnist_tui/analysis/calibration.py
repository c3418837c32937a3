"""Whether a model's confidence means what it says: is it right nine times in ten at 90%?"""

from dataclasses import dataclass

import numpy as np

from mnist_tui.analysis.evaluation import Evaluation

BANDS = 10
LEAST_IMAGES = 20  # in a band; one with fewer joins the next, since its accuracy would be noise


@dataclass(frozen=True)
class Calibration:
    confidences: list[float]  # the mean in each band, from the least sure up
    accuracies: list[float]
    confidence: float  # of all the images
    accuracy: float

    @classmethod
    def of(cls, evaluation: Evaluation) -> Calibration:
        """Scores that are not probabilities are taken as if they were, from 0 to 1."""
        confidence = evaluation.confidence.clip(0, 1)
        bands = np.minimum((confidence * BANDS).astype(int), BANDS - 1)
        for band in range(BANDS - 1):
            if (bands == band).sum() < LEAST_IMAGES:
                bands[bands == band] = band + 1
        is_last = bands == BANDS - 1
        if is_last.sum() < LEAST_IMAGES and not is_last.all():
            bands[is_last] = bands[~is_last].max()
        members = [bands == band for band in np.unique(bands)]
        return cls(
            [float(confidence[each].mean()) for each in members],
            [float(evaluation.right[each].mean()) for each in members],
            float(confidence.mean()),
            evaluation.accuracy,
        )

    def sentence(self) -> str:
        return f"On average it is {self.confidence:.1%} sure, and {self.accuracy:.1%} right."

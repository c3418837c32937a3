"""One sample's way from logits to loss, written out as a teacher would on a board."""

from dataclasses import dataclass

import numpy as np

from mnist_tui.analysis.evaluation import sample_losses, targets
from mnist_tui.data.arrays import Floats
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES
from mnist_tui.text.figures import number


@dataclass(frozen=True)
class Derivation:
    columns: dict[str, Floats]  # by title, with a value for each class
    totals: dict[str, float]  # of the columns whose sum means something
    steps: list[str]
    loss: float
    slope: str


def derive(logits: Floats, label: int, settings: Settings) -> Derivation:
    loss = LOSSES[settings.loss]
    z = logits.astype(np.float64)
    labels = np.array([label])
    y = targets(labels, len(z), settings)[0]
    costs = loss.costs(z, y) + 0.0  # adding zero turns −0 into 0
    # A title that starts with Σ marks a column whose total is shown.
    marked = {"logit z": z, **loss.columns(z, y), "target y": y, "Σcost": costs}
    marked[loss.error] = loss.score(z) - y
    columns = {title.removeprefix("Σ"): values for title, values in marked.items()}
    totals = {title: float(columns[title].sum()) for title in columns if f"Σ{title}" in marked}
    blanks = {
        "total": {title: number(total, 4) for title, total in totals.items()},
        "true": {title: number(values[label], 4) for title, values in columns.items()},
        "classes": len(z),
        "likelihood": "−log p(true)" if y[label] == 1 else "Σ −y·log p",
        "of_what": "" if y[label] == 1 else ", of smoothed y",
    }
    *steps, last = (step.format(**blanks) for step in loss.steps)
    result = float(sample_losses(z[None], labels, settings)[0])
    slope = f"Learning starts here: the loss's slope along z is {loss.slope.format(**blanks)}."
    return Derivation(columns, totals, [*steps, f"{last} = {number(result, 4)}"], result, slope)

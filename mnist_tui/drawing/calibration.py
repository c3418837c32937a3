"""Accuracy against confidence."""

from mnist_tui.analysis.calibration import Calibration
from mnist_tui.drawing.axes import Axis, percent_label
from mnist_tui.drawing.lines import Lines, fit
from mnist_tui.drawing.palette import Palette
from mnist_tui.drawing.plot import Series, plot

SHARES = Axis(0, 1, label=percent_label)


def calibration_chart(found: Calibration, size: tuple[int, int], palette: Palette) -> Lines:
    """A model that is as sure as it is right follows the dashed line."""
    width, height = size
    series = [
        Series([0, 1], [0, 1], palette.muted, "dashes"),
        Series(found.confidences, found.accuracies, palette.accent, "bold"),
        Series(found.confidences[-1:], found.accuracies[-1:], palette.accent, "●"),
    ]
    return [
        fit("accuracy", width, palette.muted),
        *plot(series, SHARES, SHARES, (width, height - 2), palette.muted),
        fit("confidence", width, palette.muted, "right"),
    ]

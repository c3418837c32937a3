"""The activations side by side, each above its slope."""

from mnist_tui.analysis.activations import CURVES, INPUTS
from mnist_tui.drawing.axes import Axis
from mnist_tui.drawing.lines import Lines, beside, fit, wrapped
from mnist_tui.drawing.palette import BOLD, Palette
from mnist_tui.drawing.plot import Series, plot

WIDE_ENOUGH_FOR_GELU = 110
INPUT_AXIS = Axis(-4, 4)
SLOPE_AXIS = Axis(-0.15, 1.15)  # one for all, so that they can be compared


def slopes(width: int, height: int, palette: Palette) -> Lines:
    names = list(CURVES)
    if width < WIDE_ENOUGH_FOR_GELU:
        names.remove("gelu")
    size = (width + 2) // len(names) - 2, min(20, (height - 4) // 2)
    return beside([_above_its_slope(name, size, palette) for name in names], gap=2)


def _above_its_slope(name: str, size: tuple[int, int], palette: Palette) -> Lines:
    """Each of the two charts has this size."""
    width, _ = size
    curve = CURVES[name]
    values = curve.value(INPUTS)
    value_axis = Axis(min(0, round(float(values.min()), 1)), round(float(values.max())))
    value_line = Series(INPUTS, values, palette.accent, "bold")
    slope_line = Series(INPUTS, curve.slope(INPUTS), palette.warning, "bold")
    return [
        fit(name, width, palette.accent + BOLD, "center"),
        *plot([value_line], INPUT_AXIS, value_axis, size, palette.muted),
        fit("its slope", width, palette.warning + BOLD, "center"),
        *plot([slope_line], INPUT_AXIS, SLOPE_AXIS, size, palette.muted),
        *(fit(line, width, align="center") for line in wrapped(curve.about, width)),
    ]

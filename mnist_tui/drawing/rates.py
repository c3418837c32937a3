"""A range test's loss against its rate."""

from rich.text import Text

from mnist_tui.analysis.rates import RateTest, trend
from mnist_tui.drawing.axes import Axis
from mnist_tui.drawing.lines import Lines
from mnist_tui.drawing.palette import Palette
from mnist_tui.drawing.plot import RULE, Series, plot


def rate_chart(test: RateTest, chosen: float, size: tuple[int, int], palette: Palette) -> Lines:
    """`chosen` is the rate in the settings."""
    level = trend(test.losses)
    marks = {f"now {chosen:g}": (chosen, palette.warning)}
    if test.suggested:
        marks[f"suggested {test.suggested:g}"] = test.suggested, palette.good
    first = float(test.losses[:10].max())
    low = max(0.0, float(level.min()) - 0.1 * first)
    series = [
        Series(test.rates, test.losses, palette.faint, "dots"),
        Series(test.rates, level, palette.accent, "bold"),
        *(Series([rate], [low], style, RULE) for rate, style in marks.values()),
    ]
    legend = [Text("━ loss against rate", palette.accent)]
    legend += [Text(f"{RULE} {text}", style) for text, (_, style) in marks.items()]
    x = Axis(test.rates[0], test.rates[-1], is_log=True)
    return plot(series, x, Axis(low, 1.2 * first or 1.0), size, palette.muted, legend)

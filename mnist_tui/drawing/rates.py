"""A range test's loss against its rate."""

from rich.text import Text

from mnist_tui.analysis.rates import RateTest, trend
from mnist_tui.drawing.lines import Lines, flowed
from mnist_tui.drawing.palette import Palette
from mnist_tui.drawing.plot import RULE, Axis, Series, linear_ticks, log_ticks, plot


def rate_chart(test: RateTest, chosen: float, size: tuple[int, int], palette: Palette) -> Lines:
    """`chosen` is the rate in the settings."""
    width, height = size
    level = trend(test.losses)
    marks = {f"now {chosen:g}": (chosen, palette.warning)}
    if test.suggested:
        marks[f"suggested {test.suggested:g}"] = test.suggested, palette.good
    first = float(test.losses[:10].max())
    low = max(0.0, float(level.min()) - 0.1 * first)
    high = 1.2 * first if first else 1.0
    series = [
        Series(test.rates, test.losses, palette.faint, "dots"),
        Series(test.rates, level, palette.accent),
        *(Series([rate], [low], style, RULE) for rate, style in marks.values()),
    ]
    key = [Text("─ loss against rate", palette.accent)]
    key += [Text(f"{RULE} {text}", style) for text, (_, style) in marks.items()]
    heading = flowed(key, width, 2)
    ends = (test.rates[0], test.rates[-1])
    x = Axis(*ends, log_ticks(*ends, width // 10), is_log=True)
    y = Axis(low, high, linear_ticks(high, max(4, height // 3), low))
    return heading + plot(series, x, y, (width, height - len(heading)), palette.muted)

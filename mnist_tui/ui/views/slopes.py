"""The activations side by side, each above its slope. It needs no run."""

from mnist_tui.analysis.activations import CURVES, INPUTS
from mnist_tui.drawing.lines import Lines, beside, centred, fit, wrapped
from mnist_tui.drawing.palette import BOLD
from mnist_tui.drawing.plot import Axis, Series, plot
from mnist_tui.ui.widgets.canvas import Canvas

WIDE_ENOUGH_FOR_GELU = 110


class SlopesView(Canvas):
    def state(self) -> object:
        return ()

    def titles(self) -> tuple[str, str]:
        return "Slopes", "a gradient is multiplied by the slope at each layer"

    def draw(self, width: int, height: int) -> Lines:
        names = list(CURVES)[: 3 + (width >= WIDE_ENOUGH_FOR_GELU)]
        palette = self.palette
        wide, tall = (width + 2) // len(names) - 2, min(20, (height - 4) // 2)
        x = Axis(-4, 4, [-4, -2, 0, 2, 4])
        blocks = []
        for name in names:
            curve = CURVES[name]
            values = curve.value(INPUTS)
            slopes = curve.slope(INPUTS)
            y = Axis(min(values.min(), curve.ticks[0]), curve.ticks[-1], curve.ticks, label=_label)
            same = Axis(-0.15, 1.15, [0, 1], label=_label)  # so that the slopes can be compared
            blocks.append(
                [
                    fit(name, wide, palette.accent + BOLD, "center"),
                    *plot(
                        [Series(INPUTS, values, palette.accent)], x, y, (wide, tall), palette.muted
                    ),
                    fit("its slope", wide, palette.warning + BOLD, "center"),
                    *plot(
                        [Series(INPUTS, slopes, palette.warning)],
                        x,
                        same,
                        (wide, tall),
                        palette.muted,
                    ),
                    *(fit(line, wide, align="center") for line in wrapped(curve.about, wide)),
                ]
            )
        return centred(beside(blocks, gap=2), width, height)


def _label(value: float) -> str:
    return f"{value:2g}"

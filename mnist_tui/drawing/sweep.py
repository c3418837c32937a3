"""A sweep's accuracy against its setting, with a point for each seed."""

from rich.text import Text

from mnist_tui.drawing.axes import Axis, percent_label
from mnist_tui.drawing.chart import look_of
from mnist_tui.drawing.lines import Lines, abridged, fit
from mnist_tui.drawing.palette import BOLD, Palette
from mnist_tui.drawing.plot import Series, plot
from mnist_tui.sweeps.picture import Picture
from mnist_tui.text.escaping import plain

LEAST_SPAN = 0.01  # of accuracy, so that noise does not fill the chart


def sweep_chart(
    picture: Picture,
    size: tuple[int, int],
    palette: Palette,
    chosen: tuple[float, float] | None = None,
) -> Lines:
    """Some run must have finished. `chosen` is a point to light up."""
    width, height = size
    series = []
    legend = []
    for position, line in enumerate(picture.lines):
        mark, style = look_of(position, palette)
        if line.means:
            for points, pen in ((line.means, "line"), (line.seeds, mark)):
                places, accuracies = zip(*points, strict=True)
                series.append(Series(places, accuracies, style, pen))
        if line.label:
            legend.append(Text(plain(f"{mark} {abridged(line.label, width // 2)}"), style))
    if chosen:
        series.append(Series([chosen[0]], [chosen[1]], palette.cursor, "◉"))

    every = [accuracy for line in picture.lines for _, accuracy in line.seeds]
    low = max(0.0, min(*every, max(every) - LEAST_SPAN))
    y = Axis(low, max(*every, LEAST_SPAN), label=percent_label)
    if picture.diverged:
        series.append(Series(picture.diverged, [low] * len(picture.diverged), palette.bad, "✗"))
        legend.append(Text("✗ diverged", palette.bad))
    chart = plot(series, _bottom(picture, width), y, (width, height - 1), palette.muted, legend)
    return [fit(picture.title, width, BOLD, "center"), *chart]


def _bottom(picture: Picture, width: int) -> Axis:
    names = picture.names
    if not names:
        return Axis(min(picture.places), max(picture.places), picture.is_log)
    room = max(3, (width - 6) // len(names) - 1)

    def label(place: float) -> str:
        return plain(abridged(names[round(place)], room))

    return Axis(-0.4, len(names) - 0.6, label=label, least_step=1, most_step=1)

"""The chart of one run's training and test results, or of several runs with a line each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rich.style import Style
from rich.text import Text

from mnist_tui.data.arrays import Floats
from mnist_tui.drawing.axes import Axis, percent_label, tick_label
from mnist_tui.drawing.lines import Lines, abridged
from mnist_tui.drawing.palette import BOLD, PLAIN, Palette
from mnist_tui.drawing.plot import RULE, Series, plot
from mnist_tui.runs import curves
from mnist_tui.runs.curves import Measure, Points
from mnist_tui.runs.differences import legends
from mnist_tui.runs.history import BLOWN_UP, History
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import number, percent

MARKS = "●◆▲■✚▼★◗◖✖"  # that end each run's line, so that it is known without its colour
FLOOR = 0.001  # of a log axis, which has no zero
DEPTH = 20  # times below the best test result, from where the training line runs off a log axis
TURNED = 1.15  # once the test loss is this many times its lowest, the legend gives that too
MOST_EDITS = 12
CELLS_PER_POINT = 4  # at least, between two test points


@dataclass(frozen=True)
class Scale:
    """What the chart's upright axis shows."""

    measure: Measure = "loss"
    is_log: bool = True

    def suited_to(self, runs: Sequence[History]) -> Scale:
        """Different kinds of loss can be compared only by their accuracy."""
        return self if curves.can_share_loss_axis(runs) else replace(self, measure="accuracy")

    def heights(self, values: Floats) -> Floats:
        """A log axis of accuracy is one of the share that is wrong, upside down."""
        return 1 - values if self.is_log and self.measure == "accuracy" else values

    def text(self, value: float) -> str:
        return number(value) if self.measure == "loss" else percent(value)


@dataclass(frozen=True)
class _Stroke:
    points: Points
    style: Style
    pen: str


@dataclass(frozen=True)
class _Marked:
    """One of several runs, with its line and all that stands for it."""

    run: History
    line: Points
    label: str
    mark: str
    style: Style


def look_of(position: int, palette: Palette) -> tuple[str, Style]:
    """The mark and the colour of one among several runs."""
    return MARKS[position % len(MARKS)], palette.series[position % len(palette.series)]


def chart_title(runs: Sequence[History], scale: Scale) -> str:
    title = scale.suited_to(runs).measure.title()
    if len(runs) > 1:
        title += " on unseen images"
    return f"{title} · log scale" if scale.is_log and runs else title


def chart_caption(runs: Sequence[History], scale: Scale) -> str:
    """Why the chart differs from the table or from what was asked for, and the bottom's unit."""
    _, unit, _ = _time_axis(runs)
    if scale.suited_to(runs) != scale:
        return f"their kinds of loss differ · {unit} →"
    if not curves.have_one_test_set(runs):
        return f"their test sets differ · {unit} →"
    if scale.measure == "loss" and curves.leave_out_smoothing(runs):
        return f"without label smoothing · {unit} →"
    return f"{unit} →"


def chart(
    runs: Sequence[History],
    size: tuple[int, int],
    scale: Scale,
    palette: Palette,
    looks: Sequence[int] = (),
    names: Sequence[str] = (),
) -> Lines:
    """At least one of the runs must have trained a step. The last one's edits are marked.

    Of several runs, each has the mark and colour that `looks` numbers. Where `names` are given in
    place of what differs between them, the caller also says which is the best.
    """
    width, height = size
    scale = scale.suited_to(runs)
    x, _, per_epoch = _time_axis(runs)
    epochs_per_cell = x.high / per_epoch / (width - 4)
    if len(runs) == 1:
        strokes, legend = _one_run(runs[0], scale, epochs_per_cell, palette)
    else:
        labels = [abridged(each, max(18, width // 3)) for each in names or legends(runs)]
        marked = [
            _Marked(
                run,
                curves.unseen(run, scale.measure, epochs_per_cell / 2),
                label,
                *look_of(look, palette),
            )
            for run, label, look in zip(runs, labels, looks or range(len(runs)), strict=True)
        ]
        ranked = _ranked(marked, scale)
        strokes = _lines(ranked, pen="bold" if height > 14 else "line")
        legend = _legend(ranked, scale, names_the_best=not names and curves.have_one_test_set(runs))

    series = [
        Series(
            each.points.epochs * per_epoch, scale.heights(each.points.values), each.style, each.pen
        )
        for each in strokes
    ]
    y = _upright_axis(np.concatenate([[], *(each.y for each in series)]), runs, scale)
    for epoch, edit in _edits(runs[-1]):
        series.append(Series([epoch * per_epoch], [y.low], palette.muted, RULE))
        if edit:
            legend.append(Text(f"{RULE} {abridged(edit, width // 2)}", palette.muted))
    return plot(series, x, y, size, palette.muted, legend)


def _one_run(
    run: History, scale: Scale, epochs_per_cell: float, palette: Palette
) -> tuple[list[_Stroke], list[Text]]:
    measure = scale.measure
    train = curves.training(run, measure, epochs_per_cell / 2)
    validation = curves.held_out(run, measure, "validation")
    test = curves.held_out(run, measure, "test")
    is_crowded = CELLS_PER_POINT * epochs_per_cell > 1
    marks = {
        "val": _Stroke(_thinned(validation, measure) if is_crowded else validation, PLAIN, "◇"),
        "pause": _Stroke(curves.paused(run, measure), palette.warning, "○"),
        "test": _Stroke(_thinned(test, measure) if is_crowded else test, palette.warning, "●"),
    }
    strokes = [_Stroke(train, palette.accent, "bold"), *marks.values()]
    if is_crowded:
        strokes = [
            _Stroke(validation, PLAIN, "dashes"),
            _Stroke(test, palette.warning, "bold"),
            *strokes,
        ]
    legend = [
        Text(f"{each.pen} {name:5} {scale.text(each.points.values[-1])}", each.style + BOLD)
        for name, each in reversed(marks.items())
        if len(each.points.values)
    ]
    if len(test.values):
        legend[0].append(_rise(run, scale))
    if len(train.values):
        value = curves.latest_training(run, measure)
        legend.append(Text(f"━ train {scale.text(value)}", palette.accent + BOLD))
    return strokes, legend


def _rise(run: History, scale: Scale) -> str:
    """A few rows can't show a small upturn of the test loss, so the legend says it."""
    losses = curves.held_out(run, "loss", "test").values.tolist()
    has_turned = scale.measure == "loss" and losses and losses[-1] > TURNED * min(losses)
    return f", up from {scale.text(min(losses))}" if has_turned else ""


def _thinned(points: Points, measure: Measure) -> Points:
    """The best and the last."""
    if not len(points.values):
        return points
    best = points.values.argmin() if measure == "loss" else points.values.argmax()
    kept = [int(best), -1]
    return Points(points.epochs[kept], points.values[kept])


def _ranked(marked: list[_Marked], scale: Scale) -> list[_Marked]:
    """Those that have begun, by where their lines end, the best first."""
    sign = 1 if scale.measure == "loss" else -1
    begun = [each for each in marked if len(each.line.values)]
    return sorted(
        begun, key=lambda each: (each.run.state == "diverged", sign * each.line.values[-1])
    )


def _lines(ranked: list[_Marked], pen: str) -> list[_Stroke]:
    """The best is drawn last, over the others, and always in bold."""
    runs = [each.run for each in ranked]
    strokes = []
    for each in reversed(ranked):
        line = _since_fork(each.run, each.line, runs)
        strokes.append(_Stroke(line, each.style, "bold" if each is ranked[0] else pen))
        strokes.append(_Stroke(Points(line.epochs[-1:], line.values[-1:]), each.style, each.mark))
    return strokes


def _legend(ranked: list[_Marked], scale: Scale, *, names_the_best: bool) -> list[Text]:
    values = [
        "diverged" if each.run.state == "diverged" else scale.text(each.line.values[-1])
        for each in ranked
    ]
    legend = [
        Text(plain(f"{each.mark} {value}{_rise(each.run, scale)}  {each.label}"), each.style)
        for each, value in zip(ranked, values, strict=True)
    ]
    if names_the_best and len(values) > 1 and values[0] != values[1]:
        legend[0].append(" (best)").stylize(BOLD)
    return legend


def _since_fork(run: History, line: Points, runs: Sequence[History]) -> Points:
    """If a fork's parent is there too, the stretch that they share is drawn as the parent's."""
    parent = run.info.parent
    if parent is None or all(each.info.created != parent.created for each in runs):
        return line
    shared = int((line.epochs <= parent.step / run.info.steps_per_epoch).sum())
    return Points(line.epochs[max(0, shared - 1) :], line.values[max(0, shared - 1) :])


def _time_axis(runs: Sequence[History]) -> tuple[Axis, str, int]:
    """The axis, its unit, and how many of those an epoch takes."""
    lengths = {run.info.steps_per_epoch for run in runs}
    ends = [_reach(run) for run in runs]
    if len(lengths) == 1 and max(ends) <= min(lengths):
        return Axis(0, max(ends), least_step=1), "steps", min(lengths)
    epochs = max(end / run.info.steps_per_epoch for end, run in zip(ends, runs, strict=True))
    return Axis(0, epochs, least_step=1 if epochs >= 3 else 0), "epochs", 1


def _reach(run: History) -> int:
    """The step up to which a run is shown. While it trains, the axis seldom has to move."""
    if run.state != "training":
        return max(run.step, min(10, run.total_steps))
    ahead = 10 * run.info.steps_per_epoch
    while ahead < run.step:
        ahead *= 2
    return min(run.total_steps, ahead)


def _upright_axis(heights: Floats, runs: Sequence[History], scale: Scale) -> Axis:
    """It takes in every value, but for a loss that has blown up or has all but vanished."""
    if scale.measure == "loss":
        heights = heights[heights <= BLOWN_UP * max(FLOOR, *(run.curve.first for run in runs))]
    high = float(heights.max(initial=FLOOR))
    tests = [scale.heights(curves.held_out(run, scale.measure, "test").values) for run in runs]
    deepest = min((float(each.min()) for each in tests if len(each)), default=0) / DEPTH
    low = min(high, max(float(heights.min(initial=high)), deepest, FLOOR))
    if scale.measure == "accuracy" and scale.is_log:
        high = max(high, 0.9)
        return Axis(low, high, is_log=True, label=_accuracy_label, is_flipped=True)
    if scale.measure == "accuracy":
        return Axis(0, 1, label=percent_label)
    return Axis(low if scale.is_log else 0, high, scale.is_log, _loss_label)


def _accuracy_label(wrong: float) -> str:
    return percent_label(1 - wrong) if wrong <= 1 else ""


def _loss_label(loss: float) -> str:
    """At most four cells wide."""
    label = tick_label(loss)
    return label.removeprefix("0") if len(label) > 4 else label


def _edits(run: History) -> list[tuple[float, str]]:
    """The epochs at which a run was forked or edited. The last edit is labelled."""
    marks = []
    if parent := run.info.parent:
        marks.append((parent.step, f"forked at {run.info.moment(parent.step)}"))
    for change in run.changes[-MOST_EDITS:]:
        marks.append((change.step, str(change) if change is run.changes[-1] else ""))
    return [(step / run.info.steps_per_epoch, label) for step, label in marks]

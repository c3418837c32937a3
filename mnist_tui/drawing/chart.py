"""The chart of a run's loss or accuracy, over those of pinned runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rich.style import Style
from rich.text import Text

from mnist_tui.data.arrays import Floats
from mnist_tui.drawing.lines import Lines, first_that_fits, flowed
from mnist_tui.drawing.palette import PLAIN, Palette
from mnist_tui.drawing.plot import (
    LINES,
    RULE,
    Axis,
    Series,
    linear_ticks,
    log_ticks,
    percent_label,
    plot,
    round_step,
    tick_label,
)
from mnist_tui.runs.differences import can_share_loss_axis, legends
from mnist_tui.runs.history import History
from mnist_tui.text.escaping import plain

PIN_MARKS = "◆▲■✚"
LOG_DECADES = 6  # a batch with next to no loss must not flatten everything else
STEEP_START = 0.05  # of the chart's width
MOST_EDITS = 12


@dataclass(frozen=True)
class Scale:
    """What the chart's upright axis shows."""

    measure: str = "loss"  # or "accuracy"
    is_log: bool = False

    def __str__(self) -> str:
        return self.measure.title() + " · log" * (self.is_log and self.measure == "loss")


def counts_steps(runs: Sequence[History]) -> bool:
    """Whether all are within their first epoch, and take the same steps through it."""
    lengths = {run.info.steps_per_epoch for run in runs}
    return len(lengths) == 1 and max(run.step for run in runs) <= min(lengths)


def chart_key(runs: Sequence[History], scale: Scale, width: int, palette: Palette) -> Text:
    """What the last run's curves are, and what is counted along the bottom."""
    unit = "step" if counts_steps([run for run in runs if run.step]) else "epoch"
    has_validation = bool(runs) and runs[-1].info.has_validation
    lines = [("─ train ", palette.accent), ("─ test ", palette.warning)]
    lines += [(first_that_fits(width - 30, "╌ validation ", "╌ val "), PLAIN)] * has_validation
    if scale.measure == "loss" and width > 50:
        lines.insert(0, ("⠪ batch ", palette.muted))
    key = Text.assemble(*lines)
    return key.append(first_that_fits(width - key.cell_len, f"· by {unit}", f"{unit}s", ""))


def chart(
    run: History | None,
    pins: Sequence[History],
    size: tuple[int, int],
    scale: Scale,
    palette: Palette,
    names: Sequence[str] = (),
) -> Lines:
    """At least one of the runs must have trained a step. `names` go before their legends."""
    width, height = size
    marked = [*zip(pins, PIN_MARKS, palette.pins, strict=False)]
    marked += [(run, "●", palette.warning)] if run else []
    lead = next(each for each, _, _ in reversed(marked) if each.step)
    drawn = [
        (each, mark, style)
        for each, mark, style in marked
        if each.step and (scale.measure != "loss" or can_share_loss_axis(each, lead))
    ]
    x, per_epoch = _time_axis([each for each, _, _ in drawn], run, width)

    series: list[Series] = []
    for each, mark, style in drawn:
        curves = _curves(each, scale, x.high / per_epoch / (2 * width), mark, palette)
        if each is not run:  # in one colour, so the rest are dashed or left out
            curves = {name: replace(curve, style=style) for name, curve in curves.items()}
            curves["train"] = replace(curves["train"], pen="dashes" if each.epochs[1:] else "line")
            curves = {name: curves[name] for name in ("train", "test", "tip")}
        elif (parent := each.info.parent) and parent.created in (p.info.created for p in pins):
            fork = min(parent.step, each.step - 1) / each.info.steps_per_epoch
            curves = {name: _from(curve, fork) for name, curve in curves.items()}  # not the trunk
        series += [replace(c, x=np.asarray(c.x) * per_epoch) for c in curves.values()]

    legend = []
    labels = legends([each for each, _, _ in marked]) if pins else []
    for position, ((each, mark, style), label) in enumerate(zip(marked, labels, strict=False)):
        is_left_out = each.step and all(each is not other for other, _, _ in drawn)
        label = f"{names[position]}: {label}" if names else label
        legend.append(
            Text(plain(f"{mark} {'other loss, see y: ' * bool(is_left_out)}{label}"), style)
        )
    most_ticks = max(4, min(9, (height - 2) // 2))
    if scale.measure == "loss":
        y = _loss_axis(series, x, lead, scale.is_log, most_ticks)
    else:
        y = _accuracy_axis(_values(series, STEEP_START * x.high), most_ticks)
    if scale.measure == "loss" and (highest := _values(series).max(initial=0)) > y.high:
        legend.append(Text(f"↑ to {tick_label(float(f'{highest:.3g}'))}", palette.muted))
    if not len(_values(series)):
        legend.append(Text("comes with the first epoch", palette.muted))
    for epoch, edit in _edits(run) if run else ():
        series.append(Series([epoch * per_epoch], [y.low], palette.muted, RULE))
        legend += [Text(f"{RULE} {edit}", palette.muted)] if edit else []

    heading = flowed(legend, width, max(1, height // 3))
    return heading + plot(series, x, y, (width, height - len(heading)), palette.muted)


def _time_axis(runs: Sequence[History], run: History | None, width: int) -> tuple[Axis, float]:
    """The axis, and how many of its units an epoch takes."""
    is_training = run is not None and run.state == "training"
    most_ticks = max(4, width // 9)
    if counts_steps(runs):
        steps = runs[0].info.steps_per_epoch
        done = max(each.step for each in runs)
        end = steps if is_training else min(steps, max(10, round_step(done)))
        ticks = [tick for tick in linear_ticks(end, most_ticks) if tick % 1 == 0]
        return Axis(0, end, ticks), steps
    epochs = max(each.step / each.info.steps_per_epoch for each in runs)
    end = min(max(each.settings.epochs for each in runs), round_step(epochs))
    if run and is_training:
        end = max(end, min(run.settings.epochs, 10))  # so that the axis holds still
    return Axis(0, end, linear_ticks(end, max(6, most_ticks))), 1


def _edits(run: History) -> list[tuple[float, str]]:
    """The epochs at which a run was forked or edited. The last edit is labelled."""
    marks = [
        (each.step, str(each) * (each is run.changes[-1])) for each in run.changes[-MOST_EDITS:]
    ]
    if parent := run.info.parent:
        marks.insert(0, (parent.step, f"forked at {run.info.moment(parent.step)}"))
    return [(step / run.info.steps_per_epoch, label) for step, label in marks]


def _from(series: Series, x: float) -> Series:
    is_later = np.asarray(series.x) >= x
    return replace(series, x=np.asarray(series.x)[is_later], y=np.asarray(series.y)[is_later])


def _curves(
    run: History, scale: Scale, epochs_per_point: float, mark: str, palette: Palette
) -> dict[str, Series]:
    """By epoch."""
    per_epoch = run.info.steps_per_epoch
    epochs = np.arange(len(run.epochs)) + 1

    def column(split: str, style: Style, pen: str = "line") -> Series:
        values = [getattr(row, f"{split}_{scale.measure}") for row in run.epochs]
        return Series(epochs, np.array(values, float), style, pen)

    curves = {
        "train": column("train", palette.accent, "line" if len(epochs) > 1 else "•"),
        "validation": column("validation", PLAIN, "dashes" if len(epochs) > 1 else "◦"),
        "test": column("test", palette.warning),
    }
    if scale.measure == "loss":
        outline = run.curve.outline(epochs_per_point * per_epoch)
        at = outline.steps / per_epoch
        extremes = np.concatenate([outline.low, outline.high])
        curves["train"] = Series(
            at, outline.smooth, palette.accent, "line" if at[1:].any() else "•"
        )
        curves = {"batch": Series(np.tile(at, 2), extremes, palette.faint, "dots")} | curves
    last = curves["test" if run.epochs else "train"]
    has_tip = run.epochs or mark != "●"
    ends = (np.asarray(each)[-1:] if has_tip else () for each in (last.x, last.y))
    curves["tip"] = Series(next(ends), next(ends), palette.warning, mark)
    if preview := run.preview:
        value = getattr(preview, f"test_{scale.measure}")
        curves["pause"] = Series([preview.step / per_epoch], [value], palette.warning, "○")
    return curves


def _values(series: Sequence[Series], after: float = -1) -> Floats:
    found = np.concatenate([[], *(np.asarray(s.y)[np.asarray(s.x) > after] for s in series)])
    return np.asarray(found[~np.isnan(found)])


def _loss_axis(series: Sequence[Series], x: Axis, lead: History, is_log: bool, ticks: int) -> Axis:
    # One blow-up, perhaps in a pinned run, must not flatten all the rest: it runs off the top.
    usual = np.percentile(lead.curve.outline(lead.step / 100).smooth, 30)
    ceiling = max(lead.curve.first, float(usual)) * (1000 if is_log else 5)
    losses = _values(series)
    high = max(float(losses[losses <= ceiling].max(initial=0)), 1e-12)
    if is_log:
        lines = _values([each for each in series if each.pen in LINES])
        floor = max(lines.min(initial=high) / 10, min(high, 10.0) / 10**LOG_DECADES)
        low = min(max(float(losses.min()), floor), high / 2.5)
        return Axis(low, high, log_ticks(low, high, ticks), is_log=True)
    # Nor must the first few steps, once they are a sliver of the chart.
    rest = _values([each for each in series if each.pen != "dots"], STEEP_START * x.high)
    later = 1.1 * rest.max(initial=0) if len(lead.epochs) > 2 else 0
    tests = [row.test_loss for row in lead.epochs]
    if tests and tests[-1] > 1.1 * min(tests):  # nor the way down, once it has turned upward
        turn = (tests.index(min(tests)) + 1) / len(tests) * x.high
        later = 1.2 * _values([s for s in series if s.pen in LINES], turn).max(initial=tests[-1])
    high = later if 0 < later < high / 2 else high
    return Axis(0, high, linear_ticks(high, ticks))


def _accuracy_axis(shares: Floats, ticks: int) -> Axis:
    low, high = (float(shares.min()), float(shares.max())) if len(shares) else (0, 1)
    step = round_step(max(high - low, 0.005) / (ticks - 1))
    high = min(1, max(math.ceil(high / step), 2) * step)
    low = max(0, min(math.floor(low / step) * step, high - 2 * step))
    return Axis(low, high, linear_ticks(high, ticks + 1, low), label=percent_label)

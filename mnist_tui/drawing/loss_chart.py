"""The loss chart: a run's batch losses, their trend and its test losses, over pinned runs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rich.style import Style
from rich.text import Text

from mnist_tui.drawing.lines import Lines, fit
from mnist_tui.drawing.palette import Palette
from mnist_tui.drawing.plot import Axis, Series, linear_ticks, log_ticks, plot, round_step
from mnist_tui.runs.history import History

PIN_MARKS = "◆▲■✚"
LOG_DECADES = 6  # a batch with next to no loss must not flatten everything else
MOST_EDITS = 12


def loss_chart(
    run: History | None,
    pins: Sequence[History],
    size: tuple[int, int],
    is_log: bool,
    palette: Palette,
) -> Lines:
    """At least one of the runs must have trained a step."""
    width, height = size
    runs = [each for each in (*pins, run) if each and each.step]
    done = max(each.step / each.info.steps_per_epoch for each in runs)
    end = min(max(each.settings.epochs for each in runs), round_step(done))
    if run and run.state == "training":
        end = max(end, min(run.settings.epochs, 10))  # so that the axis holds still
    x = Axis(0, end, linear_ticks(end, max(6, width // 9)))

    series: list[Series] = []
    legend: list[tuple[str, Style]] = []
    for pin, mark, style in zip(pins, PIN_MARKS, palette.pins, strict=False):
        if pin.step:
            _, trend, tests = _curves(pin, end / (2 * width), style, style, mark, palette)
            tip = Series(np.asarray(trend.x)[-1:], np.asarray(trend.y)[-1:], style, mark, False)
            series += [replace(trend, marker=" "), trend, tests if pin.epochs else tip]
        legend.append((f"{mark} {pin.name}", style))
    if run and run.step:
        spread, trend, tests = _curves(
            run, end / (2 * width), palette.accent, palette.warning, "●", palette
        )
        if (parent := run.info.parent) and any(p.info.created == parent.created for p in pins):
            fork = parent.step / run.info.steps_per_epoch  # the trunk is the parent's to draw
            if run.step > parent.step:
                spread, trend, tests = (_after(each, fork) for each in (spread, trend, tests))
        # A blank clears each trend's cells, or the dots in them would take its colour.
        series = [spread, replace(trend, marker=" "), *series, trend, tests]
        if run.preview:
            at = run.preview.step / run.info.steps_per_epoch
            series.append(Series([at], [run.preview.test_loss], palette.warning, "○", False))

    # One blow-up, perhaps in a pinned run, must not flatten all the rest: it runs off the top.
    usual = max(
        runs[-1].curve.first,
        float(np.percentile(runs[-1].curve.outline(runs[-1].step / width).smooth, 80)),
    )
    ceiling = usual * (1000 if is_log else 5)
    y = _loss_axis(series, ceiling, is_log, max(4, (height - 2) // 2))
    for step, edit in _marks(run) if run else ():
        at = step / run.info.steps_per_epoch if run else 0
        series.insert(0, Series([at, at], [y.low, y.high], palette.muted, "┊"))
        legend += [(f"┊ {edit}", palette.muted)] if edit else []

    lines = plot(series, x, y, size, palette.muted)
    for row, (text, style) in enumerate(legend[: height - 3]):
        label = fit(text, min(Text(text).cell_len, width // 2), style)
        lines[row] = lines[row][: width - label.cell_len].append_text(label)
    return lines


def _marks(run: History) -> list[tuple[int, str]]:
    """The steps at which a run was forked or edited. The last edit is labelled."""
    marks = [
        (each.step, str(each) * (each is run.changes[-1])) for each in run.changes[-MOST_EDITS:]
    ]
    parent = run.info.parent
    return [(parent.step, f"forked at {run.info.moment(parent.step)}"), *marks] if parent else marks


def _after(series: Series, x: float) -> Series:
    is_later = np.asarray(series.x) > x
    return replace(series, x=np.asarray(series.x)[is_later], y=np.asarray(series.y)[is_later])


def _curves(
    run: History, epochs_per_point: float, train: Style, test: Style, mark: str, palette: Palette
) -> tuple[Series, Series, Series]:
    """The spread of batch losses, their trend, and the test losses."""
    per_epoch = run.info.steps_per_epoch
    outline = run.curve.outline(epochs_per_point * per_epoch)
    epochs = outline.steps / per_epoch
    extremes = np.concatenate([outline.low, outline.high])
    rows = run.epochs[:: -max(1, math.ceil(4 * epochs_per_point))]  # one in two columns at most
    return (
        Series(np.tile(epochs, 2), extremes, palette.faint, is_joined=False),
        Series(epochs, outline.smooth, train),
        Series([row.epoch for row in rows], [row.test_loss for row in rows], test, mark, False),
    )


def _loss_axis(series: Sequence[Series], ceiling: float, is_log: bool, most_ticks: int) -> Axis:
    losses = np.concatenate([np.asarray(each.y, float) for each in series])
    high = max(min(float(losses.max()), ceiling), 1e-12)
    if not is_log:
        return Axis(0, high, linear_ticks(high, most_ticks))
    lines = np.concatenate([np.asarray(each.y, float) for each in series if each.is_joined])
    floor = max(lines.min() / 10, min(high, 10.0) / 10**LOG_DECADES)
    low = min(max(float(losses.min()), floor), high / 2.5)
    return Axis(low, high, log_ticks(low, high, most_ticks), is_log=True)

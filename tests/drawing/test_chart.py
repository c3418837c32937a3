import numpy as np
import pytest

from mnist_tui.drawing.chart import loss_chart
from mnist_tui.drawing.palette import Palette
from mnist_tui.runs.events import Changed, Epoch, Preview, Steps
from mnist_tui.runs.history import History, open_history


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("losses", [[0.0], [0.0] * 9, [2.0] * 9, [3e38, 1e-45, 0.0]], ids=str)
def test_the_chart_copes_with_any_finite_losses(stored_run, losses, is_log):
    run = History(stored_run, log_length=0)
    run.apply(Steps(len(losses), tuple(losses), 1, 1.0))
    lines = loss_chart(run, [], (40, 12), is_log, Palette())
    assert len(lines) == 12 and any("⠁" <= cell <= "⣿" for line in lines for cell in line.plain)


def test_a_pinned_run_that_blew_up_does_not_flatten_the_chart(stored_run):
    pin, run = History(stored_run, log_length=0), open_history(stored_run)
    pin.apply(Steps(3, (2.3, 1e12, 1e30), 1, 1.0))
    lines = loss_chart(run, [pin], (60, 20), False, Palette())
    assert max(float(line.plain.partition("┤")[0]) for line in lines if "┤" in line.plain) < 20


def test_on_the_log_axis_each_decade_is_as_tall_as_the_next(stored_run):
    run = History(stored_run, log_length=0)
    run.apply(Steps(300, tuple(np.geomspace(10, 0.01, 300)), 1, 1.0))
    labels = [
        line.plain.partition("┤")[0].strip()
        for line in loss_chart(run, [], (60, 33), True, Palette())
    ]
    gaps = np.diff([labels.index(tick) for tick in ("10", "1", "0.1", "0.01")])
    assert np.ptp(gaps) <= 1


def read_off(lines, mark):
    """The epoch and loss at each `mark`, by the chart's own tick labels."""
    *rows, axis, labels = [line.plain for line in lines]
    ticks = {y: float(row.partition("┤")[0]) for y, row in enumerate(rows) if "┤" in row}
    across = [x for x, cell in enumerate(axis) if cell == "┬"]
    epoch = np.poly1d(np.polyfit(across, [float(label) for label in labels.split()], 1))
    loss = np.poly1d(np.polyfit(list(ticks), list(ticks.values()), 1))
    cells = [(x, y) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell in mark]
    return np.array([(epoch(x), loss(y)) for x, y in sorted(cells)])


def test_a_pause_and_a_pinned_run_stand_where_the_axes_say(stored_run):
    run, pin = History(stored_run, log_length=0), History(stored_run, log_length=0)
    for each in (run, pin):
        each.apply(Steps(48, (4.0,) * 48, 1, 1.0))
    run.apply(Preview(48, 1.0, 0, np.zeros(0)))
    pin.apply(Epoch(1, 0, 0, 2.5, 0, 0, 0, 0))
    lines = loss_chart(run, [pin], (100, 42), False, Palette())
    assert read_off(lines, "○") == pytest.approx(np.array([(1.5, 1)]), abs=0.1)
    assert read_off(lines, "◆")[0] == pytest.approx((1, 2.5), abs=0.1)


def test_curves_test_losses_and_edits_stand_where_the_axes_say(stored_run):
    run = History(stored_run, log_length=0)  # of 32 steps an epoch
    run.apply(Steps(64, tuple(np.linspace(4, 2, 64)), 1, 1.0))
    run.apply(Epoch(1, 3.5, 0, 1.5, 0, 0, 0, 0))
    run.apply(Epoch(2, 2.5, 0, 0.5, 0, 0, 0, 0))
    run.apply(Changed(16, {"lr": 0.02}))
    lines = loss_chart(run, [], (100, 42), False, Palette())
    assert read_off(lines, "●") == pytest.approx(np.array([(1, 1.5), (2, 0.5)]), abs=0.1)
    assert np.median(read_off(lines, "┊")[:, 0]) == pytest.approx(0.5, abs=0.03)
    epochs, losses = read_off(lines, [chr(code) for code in range(0x2801, 0x2900)]).T
    assert losses == pytest.approx(4 - epochs, abs=0.35)

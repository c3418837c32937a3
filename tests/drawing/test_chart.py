import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.style import Style
from rich.text import Text

from mnist_tui.analysis.curve import Curve
from mnist_tui.drawing.axes import Axis, ruled
from mnist_tui.drawing.chart import Scale, chart, chart_caption, chart_title
from mnist_tui.drawing.palette import Palette
from mnist_tui.drawing.plot import Series, plot
from mnist_tui.runs import curves
from mnist_tui.runs.differences import departures, legends
from mnist_tui.runs.events import Changed, Epoch, Preview, Stepped, Steps
from mnist_tui.runs.history import History, open_history
from tests.support import begun, closed, train

BRAILLE = [chr(code) for code in range(0x2801, 0x2900)]
PALETTE = Palette()
LINEAR = Scale(is_log=False)
SMALLEST = (48, 10)  # the chart's room at 80×24


@pytest.fixture
def made_up(stored_run):
    """A run of 32 steps an epoch, from its batches' losses and its epochs' test losses."""

    def made_up(losses, test_losses=()):
        run = History(stored_run, log_length=0)
        run.apply(Steps(len(losses), tuple(losses), 1, 1.0))
        for epoch, loss in enumerate(test_losses, start=1):
            run.apply(Epoch(epoch, 0, 0, loss, 0, 0, 0, 0))
        return run

    return made_up


def read_off(lines, marks, scale=float):
    """The place of each of these marks, by the chart's own labels, less those in the legend."""
    *rows, labels = [line.plain for line in lines]
    ticks = {y: float(row.partition("┤")[0].strip("%")) for y, row in enumerate(rows) if "┤" in row}
    up = np.poly1d(np.polyfit(list(ticks), list(map(scale, ticks.values())), 1))
    words = labels.split()[:-1]  # the last may have been moved in from the edge
    middles = [labels.index(f" {word} ") + 1 + (len(word) - 1) // 2 for word in words]
    across = np.poly1d(np.polyfit(middles, list(map(float, words)), 1))
    cells = [
        (x, y)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
        if cell in marks and not row[x + 2 : x + 3].isalnum()
    ]
    return np.array([(across(x), up(y)) for x, y in sorted(cells)])


def only(lines, style):
    """The chart without the dots of any other colour."""
    return [
        Text(
            "".join(
                " " if cell in BRAILLE and style not in [s.style for s in line[at].spans] else cell
                for at, cell in enumerate(line.plain)
            )
        )
        for line in lines
    ]


def heights(lines):
    """Of every braille dot, counted from the top."""
    rows = [0, 1, 2, 0, 1, 2, 3, 3]
    return {
        4 * y + rows[bit]
        for y, line in enumerate(lines)
        for cell in line.plain
        for bit in range(8)
        if cell in BRAILLE and (ord(cell) - 0x2800) >> bit & 1
    }


@settings(max_examples=300)
@given(
    low=st.floats(1e-4, 100),
    times=st.floats(1, 1e5),
    cells=st.integers(4, 200),
    kind=st.sampled_from([{}, {"is_log": True}, {"is_log": True, "is_flipped": True}]),
)
def test_an_axis_holds_its_values_and_its_ticks_are_evenly_spaced(low, times, cells, kind):
    ruler = ruled(Axis(low, low * times, **kind), cells, least_gap=2)
    ends = ruler.cells([low, low * times])
    assert ends.min() > -1e-6 and ends.max() < cells + 1e-3
    gaps = np.diff(ruler.cells(ruler.ticks).astype(int))
    if len(gaps):  # 3 is not quite half of a decade, which shows on a very tall axis
        assert np.ptp(gaps) <= (gaps.mean() / 5 if gaps.mean() > 10 and kind else 0)


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("losses", [[0.0], [0.0] * 9, [2.0] * 9, [3e38, 1e-45, 0.0]], ids=str)
def test_the_chart_copes_with_any_finite_losses(made_up, losses, is_log):
    lines = chart([made_up(losses)], (40, 12), Scale("loss", is_log), PALETTE)
    assert len(lines) == 12 and (heights(lines) or "↓" in lines[-2].plain)


def test_one_run_is_an_unbroken_line_from_its_first_step_with_marks_on_it(made_up):
    noise = np.random.default_rng(0).lognormal(0, 0.4, 320)
    run = made_up(np.geomspace(2.3, 0.05, 320) * noise, np.geomspace(1.6, 0.09, 10))
    lines = chart([run], SMALLEST, Scale(), PALETTE)
    line = read_off(lines, [*BRAILLE, "●"], np.log10)
    columns = np.unique(line[:, 0].round(3))
    assert np.diff(columns) == pytest.approx(0.25, abs=0.01) and columns[0] == pytest.approx(0)
    assert columns[-1] == pytest.approx(10)
    assert line[:, 1] == pytest.approx(np.log10(2.3) - line[:, 0] / 10 * np.log10(46), abs=0.35)
    assert read_off(lines, "●")[:, 0] == pytest.approx(range(1, 11), abs=0.01)


def test_a_pinned_run_that_blew_up_does_not_flatten_the_chart(stored_run, made_up):
    runs = [made_up((2.3, 1e12, 1e30)), open_history(stored_run)]
    lines = chart(runs, (60, 20), Scale(), PALETTE)
    assert max(float(line.plain.partition("┤")[0]) for line in lines if "┤" in line.plain) < 20


def test_a_pause_an_edit_and_the_curves_stand_where_the_axes_say(made_up):
    run = made_up(np.linspace(4, 1.5, 80), [1.5, 0.5])
    run.apply(Changed(16, {"lr": 0.02}))
    run.apply(Preview(80, 1.0, 0, np.zeros(0)))
    lines = chart([run], (100, 42), LINEAR, PALETTE)
    assert read_off(lines, "○") == pytest.approx(np.array([(2.5, 1)]), abs=0.1)
    assert read_off(lines, "●") == pytest.approx(np.array([(1, 1.5), (2, 0.5)]), abs=0.1)
    assert np.median(read_off(lines, "┊")[:, 0]) == pytest.approx(0.5, abs=0.03)
    epochs, losses = read_off(lines, BRAILLE).T
    assert losses == pytest.approx(4 - epochs, abs=0.2)


@pytest.mark.parametrize("is_log", [False, True])
def test_a_pause_just_after_an_epoch_does_not_hide_its_test_point(made_up, is_log):
    run = made_up((4.0,) * 33, [2.5])
    run.apply(Preview(33, 2.5, 0, np.zeros(0)))
    for width in range(40, 50):
        assert len(read_off(chart([run], (width, 12), Scale("loss", is_log), PALETTE), "●")) == 1


def test_overfitting_is_a_visible_rise_on_the_smallest_screen(made_up):
    run = made_up(2.3 * np.exp(-np.arange(1920) / 200), np.linspace(0.45, 0.72, 60))
    lines = chart([run], SMALLEST, Scale(), PALETTE)
    assert len(heights(only(lines, PALETTE.warning))) >= 4
    assert "test  0.720, up from 0.450" in "".join(map(str, lines)) and "↓" in lines[-2].plain
    assert (
        max(heights(only(lines, PALETTE.accent))) > max(heights(only(lines, PALETTE.warning))) + 12
    )


@pytest.mark.parametrize("steps_per_point", [1, 8])
@pytest.mark.parametrize("after", [[1e9] * 200, [2.3] * 200, [30.0] * 8 + [0.2] * 200])
def test_smoothing_never_paints_a_blow_up_onto_other_steps(steps_per_point, after):
    curve = Curve()
    calm = np.random.default_rng(0).uniform(0.1, 0.3, 399)
    curve.extend([2.3, *calm, *after])
    steps, values = curve.outline(steps_per_point)
    assert values[(steps > 100) & (steps < 400)].max() < 0.3
    expected = np.array(after)[steps[steps > 401].astype(int) - 401]
    assert values[steps > 401] == pytest.approx(expected, rel=0.05)


def test_what_is_off_the_top_is_marked_and_not_drawn(made_up):
    lines = chart([made_up((2.0,) * 32 + (1e6,) * 32)], (60, 20), LINEAR, PALETTE)
    assert read_off(lines, BRAILLE)[:, 0].max() < 1.1 < np.median(read_off(lines, "↑")[:, 0])
    assert "train 1.0e+06" in "".join(map(str, lines))


def test_a_cell_that_two_lines_share_goes_to_the_later():
    red = Style(color="red")
    blue = Style(color="blue")
    series = [Series([0, 1], [0.99, 0.99], red), Series([0, 1], [0.97, 0.97], blue)]
    lines = plot(series, Axis(0, 1), Axis(0, 1), (40, 12), Style())
    assert not heights(only(lines, red)) and len(heights(only(lines, blue))) == 1


def test_several_runs_are_ranked_by_their_last_test_value_and_the_best_is_on_top(made_up):
    ends = {"worst": 0.9, "winner": 0.3, "second": 0.301}
    runs = [made_up([1.0] * 64, [0.5, end]) for end in ends.values()]
    runs[0].apply(Steps(96, (0.001,) * 32, 1, 1.0))  # what it has memorised counts for nothing
    lines = chart(runs, SMALLEST, Scale(), PALETTE, names=list(ends))
    text = "\n".join(map(str, lines))
    assert (
        text.index("◆ 0.300  winner") < text.index("▲ 0.301") < text.index("● 0.900, up from 0.500")
    )
    assert len(read_off(lines, "◆")) == 1 and not len(read_off(lines, "▲"))


def test_the_legend_hides_no_line_that_has_room_beside_it(made_up):
    runs = [made_up([level] * 32 + [1.0] * 160, [level] * 6) for level in (2.3, 0.4, 0.1, 0.03)]
    names = ["lr 0.001", "lr 0.01", "lr 0.1", "lr 1"]
    lines = chart(runs, SMALLEST, Scale(), PALETTE, names=names)
    for style in PALETTE.series[:4]:
        assert len(np.unique(read_off(only(lines, style), BRAILLE)[:, 0].round(2))) >= 40
    assert all(any(name in line.plain for line in lines) for name in names)


def test_a_tie_has_no_best(made_up):
    runs = [made_up([1.0] * 32, [end]) for end in (0.5, 0.5, 0.4)]
    for count, expected in ((2, 0), (3, 1)):
        assert (
            "".join(map(str, chart(runs[:count], (80, 20), Scale(), PALETTE))).count("best")
            == expected
        )


def test_another_kind_of_loss_is_compared_by_accuracy(small):
    runs = [train(small), train(small.changed({"loss": "squared-error"}))]
    assert chart_title(runs, Scale()).startswith("Accuracy")
    lines = chart(runs, (80, 40), LINEAR, PALETTE)
    for run, mark in zip(runs, "●◆", strict=True):
        assert read_off(lines, mark)[0, 1] == pytest.approx(100 * run.last.test_accuracy, abs=2)


def test_the_unit_is_that_of_the_bottom_axis(made_up, small):
    few = made_up((2.0, 1.0, 0.5))
    assert chart_caption([few], Scale()) == "steps →"
    assert read_off(chart([few], (80, 20), LINEAR, PALETTE), BRAILLE)[-1, 0] == pytest.approx(
        3, abs=0.1
    )
    runs = [train(small), train(small.changed({"epochs": 1, "label_smoothing": 0.1}))]
    assert chart_caption(runs, Scale()) == "without label smoothing · epochs →"
    assert read_off(chart(runs, (80, 20), LINEAR, PALETTE), "◆")[0, 0] == pytest.approx(1, abs=0.05)


def test_each_batch_has_its_accuracy_and_its_loss_without_smoothing(small):
    active = begun(small.changed({"label_smoothing": 0.3, "batch_size": 32, "validation": 100}))
    reports = [
        e.report
        for _ in range(29)
        for e in active.recorded(active.loop.one_batch())
        if isinstance(e, Stepped)
    ]
    run = open_history(closed(active).folder)
    records = [each for each in run.folder.records(run.folder.log()) if isinstance(each, Steps)]
    entropy = torch.nn.functional.cross_entropy
    for report, record in zip(reports, records, strict=True):
        logits, labels = torch.tensor(report.logits), torch.tensor(report.labels)
        assert record.plain_losses[0] == pytest.approx(entropy(logits, labels).item(), abs=1e-4)
        assert record.accuracies[0] == pytest.approx(
            (logits.argmax(1) == labels).float().mean().item(), abs=1e-4
        )
    expected = entropy(torch.tensor(run.logits(1)), torch.tensor(run.labels).long()).item()
    assert curves.held_out(run, "loss", "test").values == pytest.approx([expected])
    assert curves.held_out(run, "loss", "validation").values[0] < run.last.validation_loss


def test_a_legend_says_what_differs(small):
    def legend(*changes):
        return legends([train(small.changed(each), 1) for each in changes])

    assert legend({}, {"lr": 0.05}) == ["lr 0.1", "lr 0.05"]
    assert legend({"optimizer": "adam", "name": "mine"}, {}) == ["adam · mine", "sgd"]
    assert legend({}, {}) == ["tutorial-4", "tutorial-5"]
    infos = [train(small.changed({"seed": seed}), 1).info for seed in (0, 7)]
    assert departures(infos)[1].startswith("seed 7, small.npz")

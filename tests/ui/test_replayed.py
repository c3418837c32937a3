"""The screen on stored runs, with no worker."""

import shutil

import numpy as np
import pytest
from scipy.special import softmax

from mnist_tui.analysis.confusion import Confusion
from mnist_tui.analysis.selection import Selection
from mnist_tui.drawing.image import grey_image
from mnist_tui.drawing.loss_chart import loss_chart
from mnist_tui.drawing.palette import Palette
from mnist_tui.events import Steps
from mnist_tui.runs import store
from mnist_tui.runs.history import History, open_history
from mnist_tui.settings import Settings
from mnist_tui.training import launch
from mnist_tui.ui.keys import GROUPS
from mnist_tui.ui.state.browser import Browser
from tests.support import after, new_loop, train
from tests.ui.driving import running


@pytest.mark.parametrize(
    ("size", "keys"),
    [
        ((80, 24), "m"),
        ((120, 36), "l"),
        ((80, 24), "c"),
        ((80, 24), "m g"),
        ((80, 24), "x"),
        ((80, 24), "question_mark"),
        ((80, 24), "tab tab z"),
    ],
    ids=str,
)
async def test_snapshot(stored_run, snapshot, size, keys):
    async with running(folder=stored_run, size=size) as ui:
        await ui.press(*keys.split())
        assert ui.text() == snapshot


async def test_all_four_panes_survive_resizing_and_too_small_says_so(stored_run):
    async with running(folder=stored_run) as ui:
        for size in [(80, 24), (250, 70), (60, 20), (113, 40), (114, 31), (170, 54), (200, 24)]:
            await ui.pilot.resize_terminal(*size)
            await ui.until("needs 80×24" if size == (60, 20) else "Inspector")
            await ui.pilot.pause()
            if size != (60, 20):
                assert all(
                    word in ui.text() for word in ("Settings", "Loss", "test acc", "p(true)")
                )
                inspector = ui.app.screen.query_one("Inspector")
                assert inspector.size.width >= 46 and inspector.size.height >= 14


def test_an_image_is_drawn_whole_in_its_true_greys(mnist):
    image, drawn = mnist.test_images[0], np.zeros((28, 28), int)
    for row, line in enumerate(grey_image(image, Palette(colours=256**3))):
        for start, end, style in line.spans:
            drawn[2 * row, start:end] = style.color.triplet.red
            drawn[2 * row + 1, start:end] = style.bgcolor.triplet.red
    assert np.array_equal(drawn, image)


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


def test_filters_and_orders_match_the_logits(stored_run):
    run, browser = open_history(stored_run), Browser()
    browser.look_at(run, run.labels)
    before, now = (softmax(run.logits(epoch).astype(float), 1) for epoch in (1, 2))
    was, is_right = before.argmax(1) == run.labels, now.argmax(1) == run.labels
    for selection, expected in [
        (Selection("forgotten"), was & ~is_right),
        (Selection("never right"), ~was & ~is_right),
        (Selection("right", true=3), is_right & (run.labels == 3)),
        (Selection(true=4, predicted=9), (run.labels == 4) & (now.argmax(1) == 9)),
    ]:
        browser.select(selection)
        assert browser.indices.tolist() == np.flatnonzero(expected).tolist() != []
    for order, first in [
        ("confident mistakes", (now.max(1) * ~is_right).argmax()),
        ("least sure", now.max(1).argmin()),
        ("highest loss", now[np.arange(10_000), run.labels].argmin()),
    ]:
        browser.select(Selection(order=order))
        assert browser.sample == first
    assert browser.true_scores(9) == pytest.approx(
        [each[first, run.labels[first]] for each in (before, now)]
    )
    browser.show_epoch(1)
    browser.select(Selection("forgotten"))
    assert browser.is_empty


async def test_mistakes_time_and_the_matrix_by_keys(stored_run):
    async with running(folder=stored_run, size=(80, 24)) as ui:
        first, second = (f"{row.mistakes:,}" for row in ui.bench.run.epochs)
        await ui.press("m", "n", "n", "p")
        assert f"mistakes 2/{second}" in ui.text()
        sample = ui.bench.browser.sample
        await ui.press("tab", "tab", "up")
        assert f"#{sample} · past epoch 1" in ui.text() and f"/{first}" in ui.text()
        await ui.press("c")
        assert f"{first} mistakes" in ui.text()
        await ui.press("b")
        assert f"{second} mistakes" in ui.text()
        await ui.press("enter")
        true, predicted, count = Confusion.of(ui.bench.browser.evaluation).worst_pairs(1)[0]
        assert f"true {true} → {predicted} 1/{count}" in ui.text()
        await ui.press("f", *"right", "enter")
        assert "No test image matches" in ui.text()
        await ui.press("j", *"9999", "enter", "g", "left", "enter")
        assert "Inspector · #9998" in ui.text()


async def test_the_form_checks_as_it_is_typed_and_shows_what_applies(small):
    async with running(small) as ui:
        await ui.fill("lr", "1e")
        assert "Rate: must be a number from" in ui.text()
        await ui.press("space")
        assert not ui.bench.is_starting
        await ui.fill("lr", "0.5")
        await ui.fill("hidden", "10")
        assert "7,960 parameters" in ui.text() and "must be" not in ui.text()
        await ui.fill("train_size", "5000")
        assert "at most the 1,000 images" in ui.text()
        await ui.press("e", *["up"] * 18, "enter", *"least", "enter")
        assert "7,850 parameters" in ui.text() and "Hidden" not in ui.text()
        assert ui.bench.draft.settings.dataset == small.dataset


async def test_a_path_picked_in_the_form_shows_what_was_read(small_file, cached_mnist, monkeypatch):
    monkeypatch.chdir(small_file.parent)
    async with running(Settings()) as ui:
        await ui.press("e", "down", "enter", *"own", "enter")
        await ui.until("small.npz")
        await ui.press("down", "enter")
        await ui.until("small.npz: 1,000 training and 300 test images in 10 classes")


async def test_the_runs_view_pins_compares_renames_loads_and_deletes(small):
    a, b = (
        train(small.changed({"lr": 0.002, "name": "[/]a"})),
        train(small.changed({"name": "[b]b"})),
    )
    async with running(small) as ui:
        await ui.press("h", "p", "down", "p", "c", "up", "c")
        assert "A: [/]a" in ui.text() and "B is the better" in ui.text()
        await ui.press("f")
        fixed = int((b.evaluation(3).right > a.evaluation(3).right).sum())
        assert f"fixed 1/{fixed}" in ui.text() and "◆ [/]a" in ui.text()
        await ui.press("h", "s", *"name", "enter", "n", *"new", "enter", "l")
        assert ui.bench.draft.settings.lr == 0.002 and "◆ new" in ui.text()
        await ui.press("h", "d", "n")
        assert len(store.summaries()) == 2
        await ui.press("d", "y")
        assert [run.folder.name for run in store.summaries()] == ["new"]


async def test_a_run_training_elsewhere_is_followed_read_only(small):
    loop = new_loop(small)
    launch.begin(loop)
    async with running(folder=loop.history.folder) as ui:
        await ui.press("space")
        assert ui.bench.trainer.link is None and "read-only" in ui.text()
        loop.train(after(100))
        await ui.until("FINISHED")
        assert ui.bench.run.epochs == loop.history.epochs


async def test_the_mouse_works_on_the_key_bar_the_table_and_the_matrix(stored_run):
    async with running(folder=stored_run) as ui:

        async def click(text):
            row, line = [each for each in enumerate(ui.text().splitlines()) if text in each[1]][-1]
            await ui.pilot.click(offset=(line.index(text) + 1, row))

        await click(f"{ui.bench.run.epochs[0].test_accuracy:.2%}")
        await ui.until("past epoch 1")
        await click("c Confusion")
        await ui.until("precision")
        zeros = str(Confusion.of(ui.bench.browser.evaluation).counts[0, 0])
        await click(f" {zeros} ")
        await ui.until(f"true 0, predicted 0: {zeros} images")


async def test_damaged_logits_are_reported_in_place(stored_run):
    async with running(folder=stored_run) as ui:
        shutil.rmtree(stored_run.logits_file(1).parent)
        await ui.press("n")
        assert "is damaged" in ui.text()
        await ui.press("left_square_bracket", "c", "g", "x", "escape")
        assert "is damaged" in ui.text()


async def test_every_pane_copes_with_a_hundred_classes(small, tmp_path, mnist):
    names = np.array([f"[/]類{number}\x1b" for number in range(100)])
    np.savez(
        tmp_path / "d.npz", x_train=mnist.train_images[:1000], y_train=names[np.arange(1000) % 100]
    )
    run = train(small.changed({"dataset": str(tmp_path / "d.npz")}))
    async with running(folder=run.folder, size=(80, 24)) as ui:
        await ui.press("t", *"77", "enter")
        assert any(
            "[/]類77" in line and "✓" in line and "%" in line for line in ui.text().splitlines()
        )
        await ui.press("c", *["down"] * 3, *["left"] * 30)
        assert "of 100" in ui.text()
        for key in "gxi":
            await ui.press(key)
            assert "[/]類" in ui.text() and "\x1b" not in ui.text()


async def test_the_palette_has_every_action_and_the_theme_is_remembered(stored_run):
    async with running(folder=stored_run) as ui:
        titles = {command.title for command in ui.app.get_system_commands(ui.app.screen)}
        keys = [key for group in GROUPS.values() for key in group if key.key != "ctrl+p"]
        assert {key.tooltip for key in keys} <= titles
        await ui.press("ctrl+p", *"linear loss")
        await ui.until("key: l")
        await ui.press("enter")
        await ui.until("Loss · log")
        ui.app.theme = "mnist-light"
        await ui.pilot.pause()
    async with running(folder=stored_run) as ui:
        assert ui.app.theme == "mnist-light"

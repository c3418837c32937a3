"""The screen on stored runs, with no worker."""

import re
import shutil

import numpy as np
import pytest
from scipy.special import softmax
from textual import events
from textual.widgets import OptionList

from mnist_tui.analysis.confusion import Confusion
from mnist_tui.analysis.selection import Selection
from mnist_tui.drawing import tables
from mnist_tui.runs import store
from mnist_tui.runs.history import open_history
from mnist_tui.settings.definition import Settings
from mnist_tui.ui.keys import GROUPS
from mnist_tui.ui.session.browser import Browser
from mnist_tui.ui.views.registry import VIEWS
from mnist_tui.ui.widgets.canvas import Canvas
from tests.support import advance, begun, train
from tests.ui.driving import running


@pytest.mark.parametrize(
    ("size", "keys"),
    [
        ((80, 24), "m"),
        ((120, 36), "y"),
        ((80, 24), "2 2"),
        ((80, 24), "2"),
        ((80, 24), "3 3 3 enter"),
        ((80, 24), "3 3 enter"),
        ((160, 45), "m"),
        ((80, 24), "question_mark"),
        ((80, 24), "tab tab tab z"),
    ],
    ids=str,
)
async def test_snapshot(stored_run, snapshot, size, keys):
    async with running(folder=stored_run, size=size) as ui:
        ui.session.worker.send = lambda request: None
        await ui.press(*keys.split())
        assert ui.text() == snapshot


async def test_all_four_panes_survive_resizing_and_too_small_says_so(stored_run):
    async with running(folder=stored_run) as ui:
        for size in [(80, 24), (250, 70), (60, 20), (113, 40), (114, 31), (170, 54), (200, 24)]:
            await ui.pilot.resize_terminal(*size)
            await ui.until("needs 80×24" if size == (60, 20) else "Settings")
            await ui.pilot.pause()
            if size != (60, 20):
                assert all(word in ui.text() for word in ("6 Setup", "Loss", "test acc", "Rate"))
                assert re.search(" +".join("0123456789"), ui.text())
                chart = ui.app.screen.query_one("Chart")
                rows = [line.plain for line in chart.lines if re.search("[│┤]", line.plain)]
                assert len(rows) >= 9 and len(re.split("[│┤]", rows[0])[1]) >= 42
                assert ui.app.screen.query_one("Epochs").size.height >= 1 + 6


async def test_the_list_of_runs_finds_their_changes_again_only_when_a_run_goes(small, monkeypatch):
    first = train(small)
    train(small.changed({"seed": 7}))
    counts = []
    departures = tables.departures

    def counting(infos):
        counts.append(len(infos))
        return departures(infos)

    monkeypatch.setattr(tables, "departures", counting)
    async with running(folder=first.folder) as ui:
        await ui.press("5", "down", "up")
        assert "seed 7" in ui.text()
        await ui.press("delete", "y")
        assert "seed 7" not in ui.text()
    assert counts == [2, 1]


def test_filters_and_orders_match_the_logits(stored_run):
    run = open_history(stored_run)
    browser = Browser()
    browser.look_at(run, None)
    before, now = (softmax(run.logits(epoch).astype(float), 1) for epoch in (1, 2))
    was = before.argmax(1) == run.labels
    is_right = now.argmax(1) == run.labels
    for selection, expected in [
        (Selection("forgotten"), was & ~is_right),
        (Selection("never right"), ~was & ~is_right),
        (Selection("right", true=3), is_right & (run.labels == 3)),
        (Selection(true=4, predicted=9), (run.labels == 4) & (now.argmax(1) == 9)),
    ]:
        browser.select(selection)
        assert expected.any()
        assert browser.indices.tolist() == np.flatnonzero(expected).tolist()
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
    assert not len(browser.indices)


async def test_mistakes_time_and_the_matrix_by_keys(stored_run):
    async with running(folder=stored_run, size=(80, 24)) as ui:
        first, second = (f"{row.mistakes:,}" for row in ui.run.epochs)
        await ui.press("m", "n", "n", "p")
        assert f"mistakes 2/{second}" in ui.text()
        sample = ui.session.browser.sample
        await ui.press("shift+tab", "up")
        assert f"#{sample} · past epoch 1" in ui.text() and f"/{first}" in ui.text()
        await ui.go("matrix")
        assert f"{first} mistakes" in ui.text()
        await ui.press("right_square_bracket")
        assert f"{second} mistakes" in ui.text()
        await ui.press("enter")
        true, predicted, count = Confusion.of(ui.session.browser.evaluation).worst_pairs(1)[0]
        assert f"true {true} → {predicted} 1/{count}" in ui.text()
        await ui.show("right")
        assert "No test image matches" in ui.text()
        await ui.show("number", "9999")
        await ui.press("2", "m", "left", "enter")
        assert f"#{ui.session.browser.sample} · past epoch 2" in ui.text()


async def test_the_form_checks_as_it_is_typed_and_shows_what_applies(small):
    async with running(small) as ui:
        await ui.fill("lr", "1e")
        assert "Rate: must be a number from" in ui.text()
        await ui.press("space")
        assert not ui.session.live.phase.is_starting
        await ui.fill("lr", "0.5")
        await ui.fill("hidden", "10")
        assert "7,960 parameters" in ui.text() and "must be" not in ui.text()
        await ui.fill("train_size", "5000")
        assert "at most the 1,000 images" in ui.text()
        ui.app.main.query_one("SettingsPane").enter("preset")
        await ui.press("enter", *"least", "enter")
        assert "7,850 parameters" in ui.text() and "Hidden" not in ui.text()
        assert ui.session.form.settings.dataset == small.dataset


async def test_a_path_picked_in_the_form_shows_what_was_read(small_file, cached_mnist, monkeypatch):
    monkeypatch.chdir(small_file.parent)
    async with running(Settings()) as ui:
        await ui.press("e", "down", "enter", *"own", "enter")
        await ui.until("small.npz")
        await ui.press("down", "enter")
        await ui.until("small.npz: 1,000 training and 300 test images in 10 classes")


async def test_the_runs_view_pins_compares_renames_loads_and_deletes(small):
    a = train(small.changed({"lr": 0.002, "name": "[/]a"}))
    b = train(small.changed({"name": "[b]b"}))
    async with running(small) as ui:
        await ui.press("5", "plus", "down", "plus", "up", "equals_sign", "down", "equals_sign")
        assert "A: [/]a" in ui.text() and "B is the better" in ui.text()
        await ui.press("equals_sign")
        assert "B: [/]a" in ui.text() and "A is the better" in ui.text()
        await ui.press("equals_sign", "left")
        fixed = int((b.evaluation(3).right > a.evaluation(3).right).sum())
        assert f"fixed 1/{fixed}" in ui.text() and "lr 0.002 · [/]a" in ui.text()
        await ui.press("5", "f", *"name", "enter", "f2", *"new", "enter", "e")
        assert ui.session.form.settings.lr == 0.002 and "0.002 · new" in ui.text()
        await ui.press("5", "delete", "n")
        assert len(store.summaries()) == 2
        await ui.press("delete", "y")
        assert [run.folder.name for run in store.summaries()] == ["new"]


async def test_keys_typed_ahead_reach_the_dialog_that_an_earlier_one_opened(stored_run):
    async with running(folder=stored_run) as ui:
        await ui.press("5")
        for _ in range(2):
            ui.app.post_message(events.Key("delete", None))
        await ui.until("for good?")
        await ui.pilot.pause()
        assert [type(screen).__name__ for screen in ui.app.screen_stack[2:]] == ["Confirm"]


@pytest.mark.parametrize(
    ("opener", "typed"), [("command_palette", "linear axis"), ("change_theme", "mnist-light")]
)
async def test_enters_in_one_burst_choose_from_the_palette_once(stored_run, opener, typed):
    async with running(folder=stored_run) as ui:
        await ui.app.run_action(opener)
        await ui.press(*typed)
        await ui.until(lambda: ui.app.screen.query_one(OptionList).highlighted is not None)
        await ui.pilot.pause(0.5)  # for the search to end
        for _ in range(2):
            ui.app.post_message(events.Key("enter", "\r"))
        await ui.until(lambda: not ui.session.shown.scale.is_log or ui.app.theme == typed)
        await ui.pilot.pause()
        assert ui.app.screen is ui.app.main and ui.app.is_running
        assert ui.session.shown.scale.is_log != (opener == "command_palette")


async def test_a_run_training_elsewhere_is_followed_read_only(small):
    loop = begun(small)
    async with running(folder=loop.history.folder) as ui:
        await ui.press("space")
        assert ui.session.worker.process is None and "read-only" in ui.text()
        advance(loop, 100)
        await ui.until("FINISHED")
        assert ui.run.epochs == loop.history.epochs


async def test_the_mouse_works_on_the_key_bar_the_table_and_the_matrix(stored_run):
    async with running(folder=stored_run) as ui:
        click = ui.click
        await click(f"{ui.run.epochs[0].test_accuracy:.2%}")
        await ui.until("past epoch 1")
        await click("2 Mistakes")
        await ui.until("Confusion")
        await click("Confusion")
        await ui.until("precision")
        zeros = str(Confusion.of(ui.session.browser.evaluation).counts[0, 0])
        await click(f" {zeros} ")
        await ui.until(f"true 0, predicted 0: {zeros} images")


async def test_damaged_logits_are_reported_in_place(stored_run):
    async with running(folder=stored_run) as ui:
        shutil.rmtree(stored_run.logits_file(1).parent)
        await ui.press("n")
        assert "is damaged" in ui.text()
        await ui.press("left_square_bracket", "2", "2", "escape")
        assert "is damaged" in ui.text()


async def test_a_caption_tells_apart_long_names_that_begin_alike(small, tmp_path, mnist):
    names = np.array([f"photographs_of_number_{digit}" for digit in range(10)])
    np.savez(tmp_path / "d.npz", x=mnist.train.images[:500], y=names[mnist.train.labels[:500]])
    run = train(small.changed({"dataset": str(tmp_path / "d.npz")}))
    async with running(folder=run.folder, size=(80, 24)) as ui:
        await ui.press("2")
        now = ui.session.browser.evaluation
        sample = ui.session.browser.sample
        assert f"…mber_{now.labels[sample]}" in ui.text()
        assert f"…er_{now.predicted[sample]} ✗" in ui.text()


async def test_every_pane_copes_with_a_hundred_classes(small, tmp_path, mnist):
    names = np.array([f"[/]類{number}\x1b" for number in range(100)])
    np.savez(
        tmp_path / "d.npz", x_train=mnist.train.images[:1000], y_train=names[np.arange(1000) % 100]
    )
    run = train(small.changed({"dataset": str(tmp_path / "d.npz")}))
    async with running(folder=run.folder, size=(80, 24)) as ui:
        await ui.show("true", "77")
        assert any(
            "[/]類77" in line and "✓" in line and "%" in line for line in ui.text().splitlines()
        )
        await ui.press("2", "2", *["down"] * 3, *["left"] * 30)
        assert "of 100" in ui.text()
        for keys in ("12", [*"333", "enter"], "6"):
            await ui.press(*keys)
            assert "[/]類" in ui.text() and "\x1b" not in ui.text()


@pytest.mark.parametrize("opener", ["command_palette", "change_theme", "filter"])
async def test_paging_a_list_that_has_no_height_yet_does_nothing(stored_run, opener):
    async with running(folder=stored_run) as ui:
        await ui.app.run_action(opener)
        await ui.until(lambda: any(each.option_count for each in ui.app.screen.query(OptionList)))
        options = ui.app.screen.query_one(OptionList)
        options.highlighted = 1
        options.display = False
        await ui.pilot.pause()
        options._clear_caches()
        await ui.press("pageup", "pagedown")
        options.display = True
        await ui.pilot.pause()
        await ui.press("pageup")
        assert options.highlighted == 0


async def test_asking_widgets_for_their_state_changes_nothing(stored_run):
    async with running(folder=stored_run) as ui:
        ui.session.worker.send = (sent := []).append
        for key in ("v", *["shift+right"] * len(VIEWS)):
            await ui.press(key)
            ui.session.queries.want([], ui.run, None)  # so that any question would be put again
            sent.clear()
            for canvas in ui.app.screen.query(Canvas):
                before = dict(vars(canvas)), dict(vars(ui.session.browser))
                canvas.state(), canvas.titles(), canvas.queries_for_model()
                for old, owner in zip(before, (canvas, ui.session.browser), strict=True):
                    assert all(old.get(name) is value for name, value in vars(owner).items())
            assert sent == []


async def test_the_palette_has_every_action_and_the_theme_is_remembered(stored_run):
    async with running(folder=stored_run) as ui:
        await ui.press("k")  # so that there is something to undo
        titles = {command.title for command in ui.app.get_system_commands(ui.app.screen)}
        keys = [key for group in GROUPS.values() for key in group if len(key.key) == 1]
        assert {key.tooltip for key in keys if key.key.isalpha()} <= titles
        assert {view.label for view in VIEWS.values()} <= {
            each.partition(":")[0] for each in titles
        }
        await ui.press("ctrl+p", *"loss or acc")
        await ui.until("key: y")
        await ui.press("enter")
        await ui.until("─ Accuracy")
        ui.app.theme = "mnist-light"
        await ui.pilot.pause()
    async with running(folder=stored_run) as ui:
        assert ui.app.theme == "mnist-light"

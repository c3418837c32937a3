"""The real app with the real worker, driven by keys."""

import os
import random
import re

import psutil
import pytest
from PIL import Image

from mnist_tui.runs import store
from mnist_tui.settings.config import resolve
from mnist_tui.ui.panes import inspector
from mnist_tui.ui.views.registry import VIEWS
from tests.support import OWN_MODEL, outcome, photos, train, write_folders
from tests.ui.driving import running


@pytest.fixture
def slow(small):
    """A thousand steps an epoch, for long enough to be paused."""
    return small.changed({"batch_size": 1, "lr": 0.001, "epochs": 1000})


async def pause(ui):
    await ui.press("space")
    await ui.until("PAUSED")
    run = ui.run
    await ui.until(lambda: run.preview or run.step % run.info.steps_per_epoch == 0)


async def test_start_pause_step_edit_and_continue(slow):
    async with running(slow, size=(80, 24)) as ui:
        assert "READY" in ui.text() and "true 7" in ui.text()
        await ui.press("space")
        await ui.until(lambda: ui.run and ui.run.epochs)
        await ui.press("m", "n")
        run = ui.run
        sample = ui.session.browser.sample
        epochs = len(run.epochs)
        await ui.until(lambda: len(run.epochs) > epochs)
        assert ui.session.browser.sample == sample
        await ui.until(" TRAINING ")

        await pause(ui)
        step = run.step
        await ui.until("PAUSED")
        await ui.press("full_stop")
        await ui.until(f"Step {step + 1:,}")
        await ui.press("escape")
        await ui.fill("lr", "0.0005")
        await ui.fill("epochs", str(run.epoch + 1))
        await ui.fill("seed", "4")
        assert "when you continue" in ui.text() and "next run (r)" in ui.text()
        await ui.press("space")
        await ui.until("FINISHED")
        assert [(c.step, c.values["lr"]) for c in run.changes] == [(step + 1, 0.0005)]
        assert run.settings.seed == 0 and "┊ lr 0.0005" in ui.text()

        await ui.press("r")
        await ui.until("  lr 0.001")
        assert ui.run.settings.seed == 4


async def test_a_run_in_the_app_is_the_headless_run_even_through_a_killed_worker(slow):
    settings = slow.changed({"dropout": 0.1})
    async with running(settings) as ui:
        await ui.press("space", "space")
        await ui.until("PAUSED")
        await ui.press("space")
        await ui.until(lambda: ui.run.epochs)
        ui.session.worker.process.kill()
        await ui.until("FAILED")
        assert "killed by signal 9" in ui.text()
        epochs = len(ui.run.epochs)
        await ui.press("c")
        await ui.until(lambda: len(ui.run.epochs) > epochs)
        await pause(ui)
    assert outcome(ui.run.folder) == outcome(train(settings, ui.run.step).folder)


async def test_the_inspector_follows_the_weights_within_the_first_epoch(
    slow, cached_mnist, monkeypatch
):
    monkeypatch.setattr(inspector, "TOUR_SECONDS", 0.7)
    endless = slow.changed({"dataset": "mnist", "hidden": "1024,1024"})
    async with running(endless, size=(80, 24)) as ui:
        await ui.press("space")
        await ui.until(lambda: ui.session.browser.sample > 1 and " · predicted " in ui.text())
        assert not ui.run.epochs and not ui.run.preview
        await ui.show("number", "4000")
        await ui.until("#4000 · step")
        step = ui.run.step
        await ui.pilot.pause(1.5)
        await ui.until(lambda: ui.run.step > step)
        assert ui.session.browser.sample == 4000


async def test_r_keeps_the_last_four_runs_on_the_chart(small):
    async with running(small.changed({"epochs": 1}), size=(80, 24)) as ui:
        for seed in range(6):
            await ui.fill("seed", str(seed))
            await ui.press("r")
            await ui.until(
                lambda seed=seed: ui.run and ui.run.settings.seed == seed and ui.run.last
            )
        await ui.until(lambda: ui.text().count("  seed ") == 5)
        assert re.search(r"◆ [\d.]+  seed 1", ui.text())  # as it was when it came second
        assert "seed 0" not in ui.text()
        await ui.press("minus")
        assert "seed" not in ui.text() and "━ train" in ui.text()


async def test_steps_from_ready_add_up_and_the_units_follow_them(small):
    async with running(small, size=(80, 24)) as ui:
        await ui.press(*["full_stop"] * 3)
        await ui.until("Step 3")
        await ui.go("units")
        await ui.until("Units · #0 · step 3")
        await ui.press("full_stop", "n")
        await ui.until("Units · #1 · step 4")
        await ui.press("1", "full_stop")
        await ui.until("Step 5 took its batch's loss")
        await ui.press("space")
        await ui.until("FINISHED")
    assert outcome(ui.run.folder) == outcome(train(small).folder)


async def test_the_first_step_of_every_run_opens_the_view_that_explains_it(slow):
    async with running(slow) as ui:
        await ui.press("full_stop")
        await ui.until("Step 1")
        await ui.press("escape", "full_stop")
        assert ui.app.screen is ui.app.main
        await ui.press("r", "full_stop")
        assert ui.app.screen.name == "step"


async def test_diverging_leaves_the_chart_and_the_last_good_evaluation(slow):
    async with running(slow.changed({"hidden": "32,32,32"})) as ui:
        await ui.press("space")
        await ui.until(lambda: ui.run and ui.run.epochs)
        await pause(ui)
        await ui.fill("lr", "1000000")
        await ui.press("space")
        await ui.until("DIVERGED")
        assert all(text in ui.text() for text in ("lower rate", "predicted", "●"))

        edit = ui.run.changes[0].step
        await ui.press("c")
        await ui.until(lambda: "PAUSED" in ui.text() and ui.run.name == "tutorial-1-fork-1")
        assert (ui.run.step, ui.run.settings.lr, ui.session.form.settings.lr) == (
            edit,
            0.001,
            0.001,
        )


async def test_an_earlier_epoch_is_looked_at_and_forked_with_its_own_weights(small):
    run = train(small)
    async with running(folder=run.folder) as ui:
        await ui.press("left_square_bracket", "4", "i")
        await ui.until(f"{run.evaluation(2).confidence[0]:.1%} ◀")
        assert "weights of epoch 2" in ui.text()
        await ui.go("layers")
        await ui.until("Layers · epoch 2")
        await ui.press("escape")
        await ui.fill("lr", "0.02")
        assert "c forks from epoch 2" in ui.text()
        await ui.press("c")
        await ui.until(lambda: ui.run.info.parent and "FINISHED" in ui.text())
        assert "  lr 0.1 " in ui.text() and "┊ forked at epoch 2" in ui.text()
        assert ui.run.epochs[:2] == run.epochs[:2] and ui.run.epochs[2] != run.epochs[2]


async def test_the_unfinished_run_is_offered_and_its_code_runs_only_on_a_yes(small, tmp_path):
    (tmp_path / "net.py").write_text(OWN_MODEL)
    train(small.changed({"model": f"{tmp_path}/net.py:Net"}), 20)
    (tmp_path / "net.ran").unlink()
    async with running(small) as ui:
        await ui.until("tutorial-1 is unfinished")
        await ui.press("c")
        assert "Run this code?" in ui.text()
        await ui.press("n")
        assert not ui.session.live.phase.is_starting and not (tmp_path / "net.ran").exists()
        await ui.press("c", "y")
        await ui.until("FINISHED")
        await ui.go("layers")
        await ui.until("conv  ")


async def test_a_view_of_an_own_model_waits_to_be_allowed(small, tmp_path):
    (tmp_path / "net.py").write_text(OWN_MODEL)
    run = train(small.changed({"model": f"{tmp_path}/net.py:Net"}))
    (tmp_path / "net.ran").unlink()
    async with running(folder=run.folder, size=(80, 24)) as ui:
        for view in VIEWS:
            await ui.press("shift+right")
            assert ui.app.screen.name == view
        await ui.go("layers")
        assert "Press a to allow" in ui.text() and not (tmp_path / "net.ran").exists()
        await ui.press("a", "y")
        await ui.until("conv  ")
        assert "Allow" not in ui.text()


async def test_clicks_choose_a_distortion_and_a_unit(small):
    async with running(folder=train(small).folder) as ui:
        await ui.go("distort")
        await ui.until("predicted")
        await ui.click(" blur ", offset=len(" blur    ") + 2 * 3)
        await ui.until("test accuracy, blur 1.5 px")
        await ui.go("units")
        await ui.until("dense 1, unit")
        for unit in (0, 31):
            cells = [(x, y) for y in range(36) for x in range(120)]
            style_at = ui.app.screen.get_style_at
            wanted = {"layer": 0, "unit": unit}.items()
            await ui.pilot.click(
                offset=next(c for c in cells if wanted <= style_at(*c).meta.items())
            )
            await ui.until(f"dense 1, unit {unit}:")


async def test_a_home_that_cannot_be_written_does_not_stop_the_app(
    small, home, tmp_path, monkeypatch
):
    home.touch()  # a file where the folder should be, which stops even root
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    async with running(small) as ui:
        await ui.press("space")
        await ui.until("FINISHED")
        assert "Can't save" in ui.text()


async def test_the_views_that_need_the_model(small, tmp_path, mnist, cached_mnist):
    run = train(
        small.changed(
            {"dataset": "mnist", "train_size": 1000, "model": "linear", "lr": 0.01, "epochs": 5}
        )
    )
    Image.fromarray(255 - mnist.test.images[1]).resize((200, 200)).save(tmp_path / "two.png")
    async with running(folder=run.folder, size=(80, 24)) as ui:
        score = f"{run.evaluation(5).confidence[0]:.1%}"
        await ui.press("v")
        await ui.until("against")
        await ui.press("left_square_bracket")
        await ui.until(lambda: "against" in ui.text() and "past epoch 4" in ui.text())
        await ui.press("escape", "3", "3")
        await ui.until("class templates")

        await ui.press("4", "enter", *["down"] * 8)
        await ui.until("predicted 1")
        await ui.press("i")
        await ui.until(f"{score} ◀")
        await ui.press("u")
        await ui.until("predicted 1")
        await ui.press("backspace", "enter", *["up"] * 8)
        await ui.until("Blank")
        await ui.press("backspace")
        await ui.pilot.mouse_down(offset=(16, 7))
        await ui.pilot.hover(offset=(16, 15))
        await ui.pilot.mouse_up(offset=(16, 15))
        await ui.until("predicted 1")

        await ui.press("o")
        await ui.until("type a path")
        ui.app.focused.value = str(tmp_path / "two.png")
        await ui.press("enter")
        await ui.until("predicted 2")
        await ui.press("delete")
        await ui.until("predicted 1")


async def test_own_pictures_get_their_recipe_in_the_form_and_work_in_every_view(tmp_path):
    write_folders(tmp_path / "d", *photos(200))
    chosen = {"dataset": str(tmp_path / "d"), "epochs": 4, "threads": 1}
    async with running(resolve(chosen), chosen=chosen, size=(80, 24)) as ui:
        await ui.press("space")
        await ui.until("FINISHED")
        assert (ui.run.settings.batch_size, ui.run.settings.mirror, ui.run.settings.epochs) == (
            32,
            True,
            4,
        )
        assert ui.session.form.settings == ui.run.settings
        for keys, wanted in [
            ("v", "█ for"),
            ("3", "conv 1"),
            ("3", "conv 1"),
            ("3", "afterwards"),
            (["enter"], "softmax"),
            ("2m", "✓"),
            ("22", "most alike"),
            ("4i", "predicted"),
            ("4", "% auto-1"),
            ("6", "36×24 colour"),
        ]:
            await ui.press(*keys)
            await ui.until(wanted)
        await ui.press("escape")
        await ui.fill("image_size", "12")
        await ui.press("r")
        await ui.until(lambda: ui.run.info.data.input.shape == (3, 8, 12))


KEYS = [
    *"npmfvezrcxyuoiaskldgt" + "123456" * 3,
    *("shift+left", "shift+right", "plus", "minus", "equals_sign", "delete", "f2"),
    *("space", "full_stop", "question_mark", "left_square_bracket", "right_square_bracket", "f5"),
    *("tab", "shift+tab", "up", "down", "left", "right", "pageup", "pagedown", "home", "end"),
    *("backspace", "ctrl+p", *["enter"] * 4, *["escape"] * 5),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", 1))))
async def test_random_keys_clicks_and_resizes_never_crash(
    small, tmp_path, monkeypatch, cached_mnist, seed
):
    monkeypatch.chdir(tmp_path)
    choose = random.Random(seed)
    screens = set()
    train(small)
    train(small.changed({"loss": "sigmoid"}), 20)
    async with running(small.changed({"batch_size": 2, "lr": 0.01})) as ui:
        monkeypatch.setattr(ui.app, "action_quit", lambda: None)
        for _ in range(300):
            luck = choose.random()
            if luck < 0.04:
                await ui.pilot.resize_terminal(
                    *choose.choice([(80, 24), (120, 36), (180, 56), (81, 50), (130, 24)])
                )
            elif luck < 0.05:
                await ui.pilot.resize_terminal(choose.randint(1, 79), choose.randint(1, 40))
                await ui.pilot.resize_terminal(80, 24)
            elif luck < 0.1:
                await ui.pilot.click(offset=tuple(choose.randrange(side) for side in ui.app.size))
            else:
                await ui.pilot.press(choose.choice(KEYS))
            screens.add(ui.app.screen.name)
            await ui.until(lambda: ui.text().strip(), seconds=5)
        assert len(screens) >= 7
        assert "crashed" not in ui.session.live.problem
    assert all(run.state != "damaged" for run in store.summaries())


async def test_two_hundred_restarts_leak_no_process_descriptor_or_memory(slow):
    async with running(slow) as ui:

        async def restart(rounds):
            for _ in range(rounds):
                before = ui.run
                await ui.app.run_action("new_run")
                await ui.until(lambda before=before: ui.run is not before)
                await ui.app.run_action("train")
                await ui.until(lambda: ui.run.state == "paused")
            await ui.until(lambda: ui.run.preview)
            family = [psutil.Process(), psutil.Process(ui.session.worker.process.pid)]
            children = [child.pid for child in family[0].children(recursive=True)]
            return (
                children,
                sum(p.num_fds() for p in family),
                sum(p.memory_info().rss for p in family),
            )

        children, descriptors, memory = await restart(20)
        after = await restart(200)
    assert after[0] == children and after[1] <= descriptors + 8
    assert after[2] - memory < 30e6

"""How few keys there are to learn, and where each one works."""

import re
from collections import defaultdict

import pytest
from textual import events
from textual.binding import Binding

from mnist_tui.ui.keys import GROUPS
from mnist_tui.ui.session.advice import in_fields
from mnist_tui.ui.views.registry import VIEWS
from tests.support import train
from tests.ui.driving import running

# The views' own names for what one letter means.
SAME_MEANING = {"worst": "browse", "load": "edit", "resume": "continue", "sort": "filter"}
SAME_MEANING |= {"point": "browse"}


def footer(ui):
    return ui.text().splitlines()[-1]


async def test_each_letter_has_one_meaning_and_every_help_fits_the_smallest_screen(stored_run):
    meanings = defaultdict(set)
    async with running(folder=stored_run, size=(80, 24)) as ui:
        ui.session.worker.send = lambda request: None
        for _ in range(len(VIEWS) + 1):
            screen = ui.app.screen
            for owner in (ui.app, screen, getattr(screen, "body", screen)):
                for each in Binding.make_bindings(owner.BINDINGS):
                    action = each.action.partition("(")[0]
                    meanings[each.key].add(SAME_MEANING.get(action, action))
            await ui.press("question_mark")
            assert len(ui.app.screen.body.lines) <= ui.app.screen.body.size.height
            shared = [each.tooltip for group in GROUPS.values() for each in group]
            assert all(tooltip in ui.text() for tooltip in shared) and not re.search(
                "… *│", ui.text()
            )
            await ui.press("escape", "shift+right")
        assert ui.app.screen is ui.app.main
    letters = {key: found for key, found in meanings.items() if len(key) == 1 and key.isalpha()}
    assert all(key.islower() and len(found) == 1 for key, found in letters.items()), letters
    assert len(letters) <= 22


async def test_the_footer_has_only_keys_that_work_here(small):
    async with running(small, size=(200, 40)) as ui:
        assert "Next" in footer(ui) and not re.search(
            "Mistakes|Evidence|Y axis|Clear|Back", footer(ui)
        )
        for view in ("matrix", "units", "step", "runs", "compare", "sweep"):
            await ui.go(view)
            assert not re.search("[←↑⏎]|Delete|Y axis", footer(ui))
    async with running(folder=train(small).folder, size=(200, 40)) as ui:
        assert all(word in footer(ui) for word in ("Mistakes", "Evidence", "Y axis"))
        assert not re.search("space|Step", footer(ui))
        await ui.press("5")
        assert "Delete" in footer(ui) and not re.search("Mistakes|Evidence|Y axis", footer(ui))


async def test_the_mistakes_tab_opens_on_mistakes(stored_run):
    async with running(folder=stored_run, size=(80, 24)) as ui:
        await ui.press("2")
        assert ui.text().count("✗") == 10 and "✓" not in ui.text()
        await ui.press("n", "escape")
        assert " all " in ui.text() and "✗" in ui.text()
        await ui.press("2", "enter")
        assert "mistakes 2/" in ui.text()


async def test_the_form_folds_away_all_but_a_few_fields(small):
    async with running(small, size=(80, 24)) as ui:
        assert (
            "Rate" in ui.text() and "more… (3 changed)" in ui.text() and "Hidden" not in ui.text()
        )
        await ui.press("e", *["down"] * 7, "end", "ctrl+u", "8")
        await ui.until("Hidden")
        await ui.press("escape")
        await ui.until("Preset")
        assert ui.session.form.settings.hidden == (8,) and "Hidden" not in ui.text()
        await ui.click("more…")
        assert ui.app.focused.name == "hidden"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Try --augment.", "Try Augment on."),
        ("try --preset photos, or --augment 2", "try Preset photos, or Augment 2"),
        (
            "such as --validation 0.1; a--lr.png --force",
            "such as Validation 0.1; a--lr.png --force",
        ),
    ],
)
def test_a_hint_names_a_field(written, shown):
    assert in_fields(written) == shown


async def test_a_hint_on_screen_has_no_flag(small):
    run = train(small.changed({"train_size": 100, "epochs": 30}))
    async with running(folder=run.folder, size=(80, 24)) as ui:
        assert "Overfitting" in ui.text() and "--" not in ui.text()


async def test_a_burst_of_keys_does_what_the_same_keys_would_do_slowly(small):
    async with running(folder=train(small).folder, size=(80, 24)) as ui:
        await ui.burst("g", "3", "enter", "d", "f", *"number", "enter", *"77", "enter", "k")
        decided = {("test", 0): "relabelled 3", ("test", 1): "dropped", ("test", 77): "kept"}
        assert ui.session.browser.findings.decided == decided
        await ui.burst("e", *["down"] * 3, *"0.05", "enter", "r")
        await ui.until(lambda: ui.run.name == "tutorial-2")
        assert ui.run.settings.lr == 0.05


async def test_a_held_key_is_not_waited_for_each_time_and_a_paste_keeps_its_turn(
    small, monkeypatch
):
    async with running(small, size=(80, 24)) as ui:
        waits = []
        settle = ui.app._settle
        monkeypatch.setattr(ui.app, "_settle", lambda: waits.append(1) or settle())
        await ui.burst(*"n" * 50)
        assert ui.session.browser.sample == 50 and len(waits) < 5

        await ui.press("e", *["down"] * 3)
        for event in (events.Key("1", "1"), events.Key("2", "2"), events.Paste("34")):
            ui.app.post_message(event)
        await ui.burst("5", "enter")
        assert ui.session.form.settings.lr == 12345

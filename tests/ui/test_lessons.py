"""The classroom page, played key by key as it is written."""

import re
import shlex
from pathlib import Path

import pytest

from mnist_tui.cli.parser import parse_arguments
from mnist_tui.settings.config import resolve
from mnist_tui.settings.definition import SPECS
from tests.ui.driving import running

PAGE = (Path(__file__).parents[2] / "docs" / "classroom.md").read_text(encoding="utf-8")
LESSONS = {lesson.partition(".")[0]: lesson for lesson in PAGE.split("\n## ")[1:]}
KEYS = {"Esc": "escape", "Enter": "enter", "space": "space", ".": "full_stop"}
KEYS |= {"↓": "down", "→": "right", "←": "left"}


@pytest.mark.parametrize("number", LESSONS)
async def test_a_lesson_shows_what_the_page_says(cached_mnist, number):
    _, arguments = parse_arguments(shlex.split(re.search("mnist-tui (.*)", LESSONS[number])[1]))
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", LESSONS[number], re.M)
    assert len(rows) >= 2
    async with running(resolve(arguments.settings | {"threads": 1}), size=(80, 24)) as ui:
        for presses, watch in rows:
            before = ui.run
            for key, label in re.findall(r"`(.+?)`(?: to (\w+))?", presses):
                for _ in SPECS if label else "1":
                    await ui.press(*([KEYS[key]] if key in KEYS else key))
                    if label and SPECS[ui.app.focused.name].label == label:
                        break
            if presses.endswith("`r`"):
                await ui.until(lambda before=before: ui.run is not before)
            wanted = re.findall(r"\*\*(.+?)\*\*", watch)
            assert wanted
            for text in wanted:
                await ui.until(text)

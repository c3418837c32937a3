"""Driving the app in this process."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from mnist_tui.runs.history import open_history
from mnist_tui.ui.app import MnistApp
from mnist_tui.ui.panes.settings import SettingsPane
from mnist_tui.ui.session.session import Session
from mnist_tui.ui.views.registry import TABS, VIEWS
from mnist_tui.worker.client import Worker


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.session = pilot.app.session

    @property
    def run(self):
        return self.session.shown.viewed

    def text(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.until(lambda: not self.app.waiting_keys)
        await self.pilot.pause()

    async def burst(self, *keys):
        """With no wait between them, as they come over a slow connection."""
        for key in keys:
            name = {".": "full_stop"}.get(key, key)
            self.app.post_message(events.Key(name, key if len(key) == 1 else None))
        await self.pilot.pause()
        await self.press()

    async def until(self, wanted, seconds=60):
        """Wait for some text on screen, or for a function to return true."""
        end = time.monotonic() + seconds
        while not (wanted() if callable(wanted) else wanted in self.text()):
            assert time.monotonic() < end, f"never saw {wanted!r} in:\n{self.text()}"
            await asyncio.sleep(0.03)

    async def go(self, view):
        """Press its tab's number until it is open."""
        number = str(list(TABS).index(VIEWS[view].tab) + 1)
        for _ in VIEWS:
            if self.app.screen.name != view:
                await self.press(number)
        assert self.app.screen.name == view

    async def show(self, *choices):
        """Go through the filter's dialogs."""
        await self.press("f")
        for typed in choices:
            await self.press(*typed, "enter")

    async def click(self, text, offset=1):
        """On the last line that has this text."""
        row, line = [each for each in enumerate(self.text().splitlines()) if text in each[1]][-1]
        await self.pilot.click(offset=(line.index(text) + offset, row))
        await self.pilot.pause()

    async def fill(self, name, text):
        """Type into one of the form's fields."""
        self.app.main.query_one(SettingsPane).enter(name)
        assert self.app.focused.name == name
        await self.press("end", "ctrl+u", *text, "escape")


@asynccontextmanager
async def running(settings=None, folder=None, size=(120, 36), chosen=None):
    run = open_history(folder) if folder else None
    session = Session(Worker(), settings or run.settings, run, chosen)
    session.browser.loader.wait(30)
    try:
        async with MnistApp(session).run_test(size=size, notifications=True) as pilot:
            await pilot.pause()
            yield Driver(pilot)
    finally:
        session.close()

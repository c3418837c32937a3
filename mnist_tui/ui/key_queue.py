"""Keys that come in a burst, as over a slow connection, handled strictly one after another.

Textual hands each key to the widget that has the focus when it arrives. But the key before it may
still be on its way to opening a dialog, or to leaving a field.
"""

import asyncio
from collections import deque
from contextlib import suppress

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

ROUNDS = 3  # a key, the message that its action posts, and the screen that this opens or closes
PATIENCE_SECONDS = 0.5  # for a widget that is removed before it answers


class KeyQueueApp(App[None]):
    def __init__(self, *, ansi_color: bool | None = None) -> None:
        super().__init__(ansi_color=ansi_color)
        self.waiting_keys: deque[events.Key] = deque()
        self._released: events.Key | None = None  # the key whose turn it is
        self._feeder: asyncio.Task[None] | None = None

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key) and not event.is_forwarded
        if isinstance(event, events.Key) and is_typed and event is not self._released:
            if self._feeder and not self._feeder.done():
                self.waiting_keys.append(event)
                return
            self._feeder = asyncio.create_task(self._feed())
        await super().on_event(event)

    async def _feed(self) -> None:
        await self._settle()
        while self.waiting_keys and self.is_running:
            self._released = self.waiting_keys[0]
            self.post_message(self._released)
            await self._settle()
            self.waiting_keys.popleft()

    async def _settle(self) -> None:
        """Wait until all that the last key has set off is handled, from the focus up to the app."""
        await _reached(self)
        for _ in range(ROUNDS):
            if self.is_running and self.screen_stack:
                for node in (self.focused or self.screen).ancestors_with_self:
                    await _reached(node)


async def _reached(node: MessagePump) -> None:
    """Wait until `node` has handled the messages that it has now."""
    done = asyncio.Event()
    if node.call_later(done.set):
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), PATIENCE_SECONDS)

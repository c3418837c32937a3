"""Keys that come in a burst, as over a slow connection, handled strictly one after another.

Textual hands each key to the widget that has the focus when it arrives. But the key before it may
still be on its way to opening a dialog, or to leaving a field.
"""

import asyncio
from collections import deque
from contextlib import suppress
from functools import partial
from itertools import takewhile

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

ROUNDS = 3  # a key, the message that its action posts, and the screen that this opens or closes
PATIENCE_SECONDS = 0.5  # for a widget that is removed before it answers


def _is_repeat(event: events.Event, of: events.Event) -> bool:
    return isinstance(event, events.Key) and isinstance(of, events.Key) and event.key == of.key


class KeyQueueApp(App[None]):
    def __init__(self, *, ansi_color: bool | None = None) -> None:
        super().__init__(ansi_color=ansi_color)
        self.waiting_keys: deque[events.Event] = deque()  # and pasted text
        self._released: set[int] = set()  # the ids of those whose turn it is
        self._feeder: asyncio.Task[None] | None = None

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        is_urgent = isinstance(event, events.Key) and event.key == "ctrl+c"
        if is_typed and not is_urgent and id(event) not in self._released:
            if self._feeder and not self._feeder.done():
                self.waiting_keys.append(event)
                return
            self._feeder = asyncio.create_task(self._feed(event, self._focus))
        await super().on_event(event)

    @property
    def _focus(self) -> object:
        return (self.screen, self.focused) if self.screen_stack else None

    async def _feed(self, last: events.Event, focus: object) -> None:
        """A held key that leaves the focus where it is needs no waiting between its repeats."""
        await self._settle()
        while self.waiting_keys and self.is_running:
            turn = [self.waiting_keys[0]]
            if self._focus == focus:
                turn = list(takewhile(partial(_is_repeat, of=last), self.waiting_keys)) or turn
            last = turn[-1]
            focus = self._focus
            self._released = set(map(id, turn))
            for event in turn:
                self.post_message(event)
            await self._settle()
            self._released = set()
            for _ in turn:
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

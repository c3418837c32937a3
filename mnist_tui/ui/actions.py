"""What the training and browsing keys in keys.py do."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mnist_tui.analysis.selection import Selection
from mnist_tui.ui.browsing import PICKERS, require_evaluation
from mnist_tui.ui.dialogs import Dialog, Prompt
from mnist_tui.ui.state.bench import Bench

T = TypeVar("T")


class Actions:
    """Mixed into the app, which provides `bench` and `ask`."""

    bench: Bench

    def ask(self, dialog: Dialog[T], then: Callable[[T], object]) -> None:
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        trainer = self.bench.trainer
        return action != "one_batch" or (trainer.is_busy and not trainer.wants_training)

    # Training

    def action_train(self) -> None:
        self.bench.toggle()

    def action_one_batch(self) -> None:
        self.bench.go_on(one_batch=True)

    def action_new_run(self) -> None:
        self.bench.start()

    def action_resume(self) -> None:
        self.bench.resume()

    def action_log_axis(self) -> None:
        self.bench.is_log = not self.bench.is_log

    def action_unpin(self) -> None:
        self.bench.pins.clear()

    # Browsing

    def action_browse(self, by: int) -> None:
        self.bench.browser.move(by)

    def action_mistakes(self) -> None:
        require_evaluation(self.bench)
        self.bench.browser.toggle_mistakes()

    def action_pick(self, what: str) -> None:
        picker, labels = PICKERS[what](self.bench), self.bench.browser.labels

        def select(position: int) -> None:
            if np.array_equal(labels, self.bench.browser.labels):  # the data may have changed since
                self.bench.browser.select(picker.selection(position))

        self.ask(picker.dialog, select)

    def action_jump(self) -> None:
        def jump(typed: str) -> None:
            digits = typed.lstrip("#").replace(",", "")
            self.bench.browser.jump(int(digits) if digits.isdecimal() and len(digits) < 10 else -1)

        self.ask(Prompt("Jump to test image number"), jump)

    def action_show_all(self) -> None:
        self.bench.browser.select(Selection())

    def action_evidence(self) -> None:
        if not self.bench.shows_evidence and self.bench.run:
            self.bench.agreed_model(self.bench.run.settings)
        if not self.bench.shows_evidence:
            require_evaluation(self.bench)
        self.bench.shows_evidence = not self.bench.shows_evidence

    def action_epoch(self, by: int) -> None:
        browser, run = self.bench.browser, self.bench.run
        if run and run.epochs:
            wanted = browser.shown_epoch + by + (browser.epoch is None and run.preview is not None)
            browser.show_epoch(max(1, wanted) if wanted <= len(run.epochs) else None)

    def action_live(self) -> None:
        self.bench.back_to_live()

"""Exporting the run in view. The command does it, in a process of its own, as it may need torch."""

import os
import subprocess
import sys
from pathlib import Path

from textual.app import App

from mnist_tui.errors import InputError
from mnist_tui.export.formats import FORMATS
from mnist_tui.text.escaping import plain
from mnist_tui.ui.session.session import Session
from mnist_tui.ui.widgets.dialogs import Choose, Confirm, Prompt
from mnist_tui.ui.widgets.messages import OpenDialog, send


def _words(session: Session, output: Path) -> list[str]:
    run = session.shown.viewed
    chosen = FORMATS.get(output.suffix.lower())
    assert run
    words = ["export", str(run.folder.path), str(output), "--force"]
    if chosen and chosen.module == "report":
        words += [f"--beside={pin.folder.path}" for pin in session.shown.other_pins]
    if chosen and chosen.has_weights and session.browser.epoch:
        words.append(f"--epoch={session.browser.shown_epoch}")
    if chosen and chosen.has_weights and run.settings.own_model:
        words.append(f"--model={session.consent.model_of(run.settings)}")
    return words


def export_dialog(app: App[None], session: Session) -> OpenDialog:
    if session.shown.viewed is None:
        raise InputError("there is no run to export yet")

    def write(output: Path) -> None:
        command = [sys.executable, "-P", "-m", "mnist_tui", *_words(session, output)]

        def work() -> None:
            done = subprocess.run(
                command, capture_output=True, stdin=subprocess.DEVNULL, text=True, errors="replace"
            )
            said = plain(" ".join(done.stderr.replace("mnist-tui: ", "").split()))
            severity = "error" if done.returncode else "information"
            app.call_from_thread(app.notify, said, severity=severity, markup=False, timeout=10)

        app.notify(f"Writing {plain(output.name)}.", markup=False, timeout=2)
        app.run_worker(work, thread=True, exit_on_error=False)

    def named(typed: str) -> None:
        # Unlike Path's methods, these two never raise, whatever was typed.
        output = Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111
        if not os.path.isfile(output):  # noqa: PTH113
            return write(output)
        dialog = Confirm("Replace it?", f"{output} exists.")
        return ask(OpenDialog(dialog, lambda _: write(output)))

    def chosen(position: int) -> None:
        suggested_name = list(FORMATS.values())[position].name
        ask(OpenDialog(Prompt("Save as", suggested_name), named))

    def ask(dialog: OpenDialog) -> None:
        send(app.screen, dialog)

    options = {each.name: each.about for each in FORMATS.values()}
    return OpenDialog(Choose("Export", options, None), chosen)

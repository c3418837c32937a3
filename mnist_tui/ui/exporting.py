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


def _words(session: Session, output: Path, *, is_of_sweep: bool) -> list[str]:
    run = session.shown.viewed
    chosen = FORMATS.get(output.suffix.lower())
    assert run
    sweep = session.sweep.shown if is_of_sweep else None
    words = ["export", str((sweep or run).folder.path), str(output), "--force"]
    if chosen and chosen.has_others and not sweep:
        words += [f"--beside={pin.folder.path}" for pin in session.shown.other_pins]
    if chosen and chosen.has_weights and session.browser.epoch and not sweep:
        words.append(f"--epoch={session.browser.shown_epoch}")
    if chosen and chosen.has_weights and run.settings.own_model:
        words.append(f"--model={session.consent.model_of(run.settings)}")
    elif run.settings.own_model and (model := session.consent.given_for(run.settings)):
        words.append(f"--model={model}")  # for a report's evidence
    return words


def export_dialog(app: App[None], session: Session) -> OpenDialog:
    if session.shown.viewed is None:
        raise InputError("there is no run to export yet")

    # While a sweep's runs are on the chart it is exported whole, unless one of them was opened.
    is_of_sweep = session.sweep.is_charted or app.screen.name == "sweep"

    def write(output: Path) -> None:
        command = [
            sys.executable,
            "-P",
            "-m",
            "mnist_tui",
            *_words(session, output, is_of_sweep=is_of_sweep),
        ]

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

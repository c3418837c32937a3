"""The one thing most worth saying on the message line."""

from typing import Literal

from mnist_tui.analysis.findings import summary
from mnist_tui.analysis.step import StepReport
from mnist_tui.runs.hints import hint
from mnist_tui.runs.wording import lineage
from mnist_tui.settings.definition import DATASETS, SPECS, Settings
from mnist_tui.settings.presets import PRESETS
from mnist_tui.text.figures import number
from mnist_tui.ui.session.session import Session

GO_BACK = "u goes back to the last good state."
Tone = Literal["muted", "accent", "warning", "bad"]


def _labels(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(SPECS[name].label for name in names[:3]) + more


def _edits(session: Session) -> str:
    """When the form's edits will take effect."""
    run = session.shown.viewed
    form = session.form
    if run is None or session.live.phase.is_starting:
        return ""
    live = list(form.live_changes(run.settings))
    if live and session.browser.epoch is not None:
        return f"F forks from epoch {session.browser.shown_epoch} with the new {_labels(live)}."
    if not session.live.is_writing(run.folder):
        if live == ["epochs"] and form.settings.epochs > run.settings.epochs:
            return "u extends this run to the new number of epochs; r starts a new run."
        live = []
    later = [name for name in form.differences(run.settings) if name not in live]
    when = "when you continue" if run.state == "paused" else "if you pause and continue"
    parts = [f"{_labels(live)}: for this run, {when}."] if live else []
    if later and (run is session.live.history or form.typed):
        parts.append(f"{_labels(later)}: for the next run (r).")
    return " ".join(parts)


def _step(report: StepReport) -> str:
    losses = f"{number(report.loss, 4)} → {number(report.loss_after, 4)}"
    return f"Step {report.step:,} took its batch's loss {losses}. S shows how."


def _about_field(settings: Settings, name: str) -> str:
    if name == "preset":
        return PRESETS[settings.preset].about
    if name in ("dataset", "model") and "/" in getattr(settings, name):
        return str(getattr(settings, name))
    return SPECS[name].help


def advice(session: Session, field: str | None = None) -> tuple[str, Tone]:
    """`field` is the one that has the focus, if any has."""
    form = session.form
    live = session.live
    browser = session.browser
    run = session.shown.viewed
    if errors := form.errors():
        name = field if field in errors and field else next(iter(errors))
        return f"✗ {SPECS[name].label}: {errors[name]}", "bad"
    if field:
        is_edited = run is not None and field in form.differences(run.settings)
        edits = _edits(session) if is_edited and field != "preset" else ""
        return (edits, "warning") if edits else (_about_field(form.settings, field), "muted")

    offer = session.offer
    loader = browser.loader
    data = browser.data if not run and form.settings.dataset not in DATASETS else None
    elsewhere = "Another process is training this run. It is shown read-only."
    candidates: list[tuple[object, Tone]] = [
        (live.problem or browser.problem, "bad"),
        ((form.loader and form.loader.progress) or (loader and loader.progress), "accent"),
        (live.progress or browser.news, "accent"),
        (browser.findings and f"{summary(browser.findings)} T shows the next split.", "accent"),
        (live.phase.is_starting and "Starting: PyTorch takes a moment to load.", "muted"),
        (
            next((f"{why} Saving is tried until it works." for why in live.unsaved.values()), ""),
            "bad",
        ),
        (run and run.state == "diverged" and f"{run.message} {GO_BACK}", "bad"),
        (run and run.state == "failed" and run.message, "bad"),
        (live.notice or (run and loader and loader.problem) or _edits(session), "warning"),
        (run and run.stepped and run.stepped.step == run.step and _step(run.stepped), "accent"),
        (run and hint(run), "warning"),
        (run and (run.message or " ".join([lineage(run), *run.info.notes]).strip()), "accent"),
        (run and not run.epochs and " ".join(run.info.data.notes), "warning"),
        (offer and f"{offer.name} is unfinished: u resumes it, space starts a new run.", "accent"),
        (session.shown.is_following and elsewhere, "muted"),
        (data and data.describe_with_notes(), "accent"),
        (not run and PRESETS[form.settings.preset].about, "muted"),
    ]
    return next(((str(text), tone) for text, tone in candidates if text), ("", "muted"))

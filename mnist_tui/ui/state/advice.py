"""The one thing most worth saying on the message line."""

from typing import Literal

from mnist_tui.presets import PRESETS
from mnist_tui.settings import DATASETS, SPECS
from mnist_tui.ui.state.bench import Bench

Tone = Literal["muted", "accent", "warning", "bad"]


def _labels(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(SPECS[name].label for name in names[:3]) + more


def _edits(bench: Bench) -> str:
    """When the form's edits will take effect."""
    run = bench.run
    if run is None or bench.is_starting:
        return ""
    live = list(bench.draft.live_changes(run.settings))
    if run is not bench.live or not bench.trainer.is_busy:
        if live == ["epochs"] and bench.draft.settings.epochs > run.settings.epochs:
            return "u extends this run to the new number of epochs; r starts a new run."
        live = []
    later = [name for name in bench.draft.differences(run.settings) if name not in live]
    when = "when you continue" if run.state == "paused" else "if you pause and continue"
    parts = [f"{_labels(live)}: for this run, {when}."] if live else []
    if later and (run is bench.live or bench.draft.typed):
        parts.append(f"{_labels(later)}: for the next run (r).")
    return " ".join(parts)


def _about_field(bench: Bench, name: str) -> str:
    settings, spec = bench.draft.settings, SPECS[name]
    if name == "preset":
        return PRESETS[settings.preset].about
    if name in ("dataset", "model") and "/" in getattr(settings, name):
        return str(getattr(settings, name))
    return spec.help


def advice(bench: Bench, field: str | None = None) -> tuple[str, Tone]:
    """`field` is the one that has the focus, if any has."""
    errors, run = bench.form_errors, bench.run
    if errors:
        name = field if field in errors and field else next(iter(errors))
        return f"✗ {SPECS[name].label}: {errors[name]}", "bad"
    if field:
        is_edited = run is not None and field in bench.draft.differences(run.settings)
        edits = _edits(bench) if is_edited and field != "preset" else ""
        return (edits, "warning") if edits else (_about_field(bench, field), "muted")

    reading = next(
        (each.progress for each in (bench.form_data, bench.run_data) if each and each.progress), ""
    )
    offer = bench.offer.result if bench.offer and not run else None
    data = bench.data if not run and bench.draft.settings.dataset not in DATASETS else None
    candidates: list[tuple[str, Tone]] = [
        (bench.trainer.problem or bench.browser.problem, "bad"),
        (reading, "accent"),
        ("Starting: PyTorch takes a moment to load." if bench.is_starting else "", "muted"),
        (run.message if run else "", "bad"),
        (bench.trainer.notice, "warning"),
        (bench.run_data.problem if run and bench.run_data else "", "warning"),
        (_edits(bench), "warning"),
        (run.hint() if run else "", "warning"),
        (
            f"{offer.folder.name} is unfinished: u resumes it, space starts a new run."
            if offer
            else "",
            "accent",
        ),
        (
            "Another process is training this run. It is shown read-only."
            if bench.is_following
            else "",
            "muted",
        ),
        (" ".join([f"{data.describe()}.", *data.about.notes]) if data else "", "accent"),
        ("" if run else PRESETS[bench.draft.settings.preset].about, "muted"),
    ]
    return next((each for each in candidates if each[0]), ("", "muted"))

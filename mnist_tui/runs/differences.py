"""A few words on what sets a run apart, for a legend or a list."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mnist_tui.data.recipe import SUITED, SUITED_PRESETS
from mnist_tui.runs.history import History
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.definition import SPECS, Settings, from_preset
from mnist_tui.settings.rules import ChoiceOrPath
from mnist_tui.text.figures import as_text, dashed

SPEAK_FOR_THEMSELVES = ("dataset", "model", "activation", "optimizer", "loss", "schedule")


def short_text(settings: Settings, name: str) -> str:
    """A path goes by its last part, written so that it can't be taken for a built-in name."""
    text = settings.text(name)
    rule = SPECS[name].rule
    if name == "corrections":
        return Path(text).name
    if not isinstance(rule, ChoiceOrPath) or text in rule.options:
        return text
    last = Path(text).name
    is_mistakable = last.lower() in rule.options or last.startswith(("-", "~"))
    return f"./{last}" if is_mistakable else last


def hardware_settings(info: RunInfo) -> dict[str, str]:
    """What the machine chose where the settings said auto. Each of these changes the result."""
    threads = max(info.hardware.threads, info.hardware.shards)
    return {
        "device": info.hardware.device,
        "precision": info.hardware.precision,
        "threads": str(threads),
    }


def _phrase(name: str, text: str) -> str:
    if not text:
        return f"no {name}"
    is_clear = name in SPEAK_FOR_THEMSELVES and text != "none"
    return text if is_clear else f"{dashed(name)} {text}"


def corrections_text(info: RunInfo) -> str:
    """How many images they changed. The file's name says nothing, since the file grows."""
    if (counts := info.data.corrected) is None:
        return ""
    in_test = counts.test_relabelled + counts.test_dropped
    return f"{counts.relabelled + counts.dropped:,} ({in_test:,} in test)"


def _texts(info: RunInfo) -> dict[str, str]:
    texts = {name: short_text(info.settings, name) for name in info.settings.recipe()}
    return texts | {"corrections": corrections_text(info)}


@cache
def _usual(preset: str) -> dict[str, str]:
    return {name: short_text(from_preset(preset), name) for name in SPECS}


def _apart_from_preset(texts: dict[str, str], preset: str) -> list[str]:
    """A model's own widths go without saying."""
    names = [name for name, text in texts.items() if text != _usual(preset)[name]]
    return [name for name in names if name != "hidden" or "model" not in names]


def _varying(recipes: Sequence[dict[str, str]]) -> set[str]:
    return {name for name in SPECS if len({each[name] for each in recipes if name in each}) > 1}


def to_be_given(settings: Settings) -> list[str]:
    """The settings that a command must name to get these, since their preset alone would not."""
    usual = from_preset(settings.preset)
    names = ["preset"]
    for name in settings.recipe():
        is_suited = settings.preset in SUITED_PRESETS and name in SUITED
        is_reset = settings.model != usual.model and name in ("hidden", "dropout")
        if is_suited or is_reset or getattr(settings, name) != getattr(usual, name):
            names.append(name)
    return names


def repeatable(run: History) -> tuple[Settings, str]:
    """The settings that repeat a run, and the edits made on the way that they can't."""
    settings = run.info.settings
    only_longer = all(set(change.values) == {"epochs"} for change in run.changes)
    if only_longer and settings.schedule == "constant" and not settings.patience:
        return run.settings, ""  # the same as having asked for that many epochs at the start
    return settings, "; ".join(
        f"{name} = {value} at step {change.step:,}"
        for change in run.changes
        for name, value in change.values.items()
    )


def legends(runs: Sequence[History]) -> list[str]:
    """For each run, what differs among them. Where nothing does, its name."""
    recipes = [_texts_with_edits(run) for run in runs]
    varying = _varying(recipes)
    if "model" in varying:
        varying.discard("hidden")
    has_presets = len({run.settings.preset for run in runs}) > 1
    labels = []
    for run, texts in zip(runs, recipes, strict=True):
        names = _apart_from_preset(texts, run.settings.preset) if has_presets else list(texts)
        phrases = [_phrase(name, texts[name]) for name in names if name in varying]
        if has_presets:
            phrases.insert(0, run.settings.preset)
        labels.append(", ".join(phrases))

    def with_name(label: str, run: History) -> str:
        if not label:
            return run.name
        is_numbered = re.fullmatch(rf"({run.settings.preset}|.*-fork)-\d+", run.name)
        if (is_numbered or run.info.sweep_data) and labels.count(label) == 1:
            return label
        return f"{label} · {run.name}"

    return list(map(with_name, labels, runs, strict=True))


def _texts_with_edits(run: History) -> dict[str, str]:
    texts = _texts(run.info)
    last_values = {name: value for change in run.changes for name, value in change.values.items()}
    for name in last_values.keys() & texts.keys():
        texts[name] += f" → {as_text(last_values[name])}"
    return texts


def departures(infos: Sequence[RunInfo]) -> list[str]:
    """For each run, where it departs from its preset. What varies among them comes first."""
    recipes = [_texts(info) for info in infos]
    by_preset = defaultdict(list)
    for info, texts in zip(infos, recipes, strict=True):
        by_preset[info.settings.preset].append(texts)
    varying = {preset: _varying(alike) for preset, alike in by_preset.items()}

    found = []
    for info, texts in zip(infos, recipes, strict=True):
        preset = info.settings.preset
        if info.parent:
            texts["lr"] = as_text(info.parent.rate)
        names = _apart_from_preset(texts, preset)
        first = [name for name in names if name in varying[preset]]
        names = first + [name for name in names if name not in first]
        found.append(", ".join(_phrase(name, texts[name]) for name in names))
    return found

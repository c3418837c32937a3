"""A few words on what sets a run apart, for a legend or a list."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mnist_tui.runs.history import History
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.definition import SPECS, Settings, from_preset
from mnist_tui.text.figures import as_text, dashed

SPEAK_FOR_THEMSELVES = ("dataset", "model", "activation", "optimizer", "loss", "schedule")


def short_text(settings: Settings, name: str) -> str:
    is_path = name in ("dataset", "model", "weights")
    return Path(settings.text(name)).name if is_path else settings.text(name)


def _phrase(name: str, text: str) -> str:
    is_clear = name in SPEAK_FOR_THEMSELVES and text != "none"
    return text if is_clear else f"{dashed(name)} {text}"


def _texts(settings: Settings) -> dict[str, str]:
    return {name: short_text(settings, name) for name in settings.recipe()}


@cache
def _usual(preset: str) -> dict[str, str]:
    return {name: short_text(from_preset(preset), name) for name in SPECS}


def _apart_from_preset(texts: dict[str, str], preset: str) -> list[str]:
    """A model's own widths go without saying."""
    names = [name for name, text in texts.items() if text != _usual(preset)[name]]
    return [name for name in names if name != "hidden" or "model" not in names]


def _varying(recipes: Sequence[dict[str, str]]) -> set[str]:
    return {name for name in SPECS if len({each[name] for each in recipes if name in each}) > 1}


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


def can_share_loss_axis(a: History, b: History) -> bool:
    """Another loss, or other smoothing, has another floor: lower would not mean better."""
    first, second = (run.settings.in_use() for run in (a, b))
    return all(first.get(name) == second.get(name) for name in ("loss", "label_smoothing"))


def legends(runs: Sequence[History]) -> list[str]:
    """For each run, what differs among them. Where nothing does, its name."""
    recipes = [_texts(run.info.settings) for run in runs]
    for run, texts in zip(runs, recipes, strict=True):
        last = {name: value for change in run.changes for name, value in change.values.items()}
        texts |= {k: f"{texts[k]} → {as_text(value)}" for k, value in last.items() if k in texts}
    varying = _varying(recipes)
    has_presets = len({run.settings.preset for run in runs}) > 1
    varying -= {"hidden"} if "model" in varying else set()
    labels = []
    for run, texts in zip(runs, recipes, strict=True):
        names = _apart_from_preset(texts, run.settings.preset) if has_presets else list(texts)
        phrases = [_phrase(name, texts[name]) for name in names if name in varying]
        labels.append(", ".join([run.settings.preset] * has_presets + phrases))

    def with_name(label: str, run: History) -> str:
        is_numbered = re.fullmatch(rf"({run.settings.preset}|.*-fork)-\d+", run.name)
        needs_name = not is_numbered or not label or labels.count(label) > 1
        return " · ".join(filter(None, (label, run.name if needs_name else "")))

    return list(map(with_name, labels, runs))


def departures(infos: Sequence[RunInfo]) -> list[str]:
    """For each run, where it departs from its preset. What varies among them comes first."""
    recipes = [_texts(info.settings) for info in infos]
    varying = {
        preset: _varying(
            [r for r, info in zip(recipes, infos, strict=True) if info.settings.preset == preset]
        )
        for preset in {info.settings.preset for info in infos}
    }
    found = []
    for info, texts in zip(infos, recipes, strict=True):
        preset = info.settings.preset
        parent = info.parent
        texts |= {"lr": as_text(parent.rate)} if parent else {}
        names = _apart_from_preset(texts, preset)
        ordered = [n for n in names if n in varying[preset]] + names
        found.append(", ".join(_phrase(name, texts[name]) for name in dict.fromkeys(ordered)))
    return found

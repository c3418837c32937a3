"""A sweep's plan and its verdict: every combination of some settings, over several seeds."""

import math
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from mnist_tui.analysis.significance import LEVEL, p_text, welch
from mnist_tui.config import anchored
from mnist_tui.errors import InputError, SettingError
from mnist_tui.events import Epoch
from mnist_tui.rules import as_text
from mnist_tui.settings import Settings, setting_name

MAX_RUNS = 10_000
FIXED = {
    "seed": "use --seeds",
    "name": "it only names a run",
    "preset": "vary the settings in which the presets differ",
    "dataset": "runs are ranked on the same validation images",
    "validation": "runs are ranked on the same validation images",
}


@dataclass
class Combination:
    values: dict[str, Any]
    results: list[Epoch] = field(default_factory=list)  # the last row of each finished run
    diverged: int = 0
    failed: int = 0

    @property
    def label(self) -> str:
        pairs = (
            f"{name.replace('_', '-')}={as_text(value)}" for name, value in self.values.items()
        )
        return " ".join(pairs) or "as given"

    @property
    def validation(self) -> list[float]:
        return [row.validation_accuracy or 0.0 for row in self.results]

    @property
    def test(self) -> list[float]:
        return [row.test_accuracy for row in self.results]

    @property
    def is_sound(self) -> bool:
        return bool(self.results) and not self.diverged + self.failed


def mean_and_deviation(values: list[float]) -> tuple[float | None, float | None]:
    return fmean(values) if values else None, stdev(values) if len(values) > 1 else None


def plan(base: Settings, varied: list[str], seeds: int) -> list[Combination]:
    axes: dict[str, list[Any]] = {}
    for text in varied:
        spelling, _, listed = text.partition("=")
        name = setting_name(spelling)
        if name in FIXED:
            raise SettingError(name, f"can't be varied: {FIXED[name]}")
        if not listed:
            raise InputError(f"--vary takes a setting and values, like lr=0.01,0.1, not {text!r}")
        values = [anchored({name: value}, Path.cwd())[name] for value in listed.split(",")]
        axes[name] = list(dict.fromkeys(axes.get(name, []) + values))
    count = math.prod(map(len, axes.values())) * seeds
    if not 1 <= count <= MAX_RUNS:
        raise InputError(f"that makes {count:,} runs; a sweep takes 1 to {MAX_RUNS:,}")

    # Combinations that differ only in a setting that they don't use are the same recipe.
    distinct: dict[str, Combination] = {}
    for chosen in product(*axes.values()):
        recipe = base.changed(dict(zip(axes, chosen, strict=True))).recipe()
        distinct.setdefault(repr(recipe), Combination({k: recipe[k] for k in axes if k in recipe}))
    for name in axes:
        if not any(name in combination.values for combination in distinct.values()):
            raise SettingError(name, "has no effect with this model, loss and optimizer")
    return list(distinct.values())


def ranked(combinations: list[Combination]) -> list[Combination]:
    """Best validation accuracy first. Those that diverged for any seed come after the rest."""
    return sorted(
        combinations, key=lambda each: (not each.is_sound, -fmean(each.validation or [0]))
    )


def verdict(combinations: list[Combination]) -> str:
    sound = [each for each in ranked(combinations) if each.is_sound]
    if not sound:
        return "No combination finished with every seed."
    if len(sound) == 1:
        return f"{sound[0].label} is the only combination that finished with every seed."
    first, second = sound[:2]
    lead = 100 * (fmean(first.validation) - fmean(second.validation))
    opening = f"{first.label} leads {second.label} by {lead:.2f} points"
    if len(first.results) < 2:
        return f"{opening}. One seed can't tell that from noise: add --seeds 5."
    spread = 100 * math.hypot(stdev(first.validation), stdev(second.validation)) / math.sqrt(2)
    p = welch(first.validation, second.validation)
    size = "exceeds" if lead > spread else "is within"
    meaning = "likely real" if p < LEVEL and lead > spread else "not shown to be real"
    return (
        f"{opening}, which {size} the spread between seeds ({spread:.2f} points). "
        f"The lead is {meaning} (Welch's t-test, {p_text(p)})."
    )

"""The combinations of settings that a sweep tries."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from mnist_tui.errors import InputError, SettingError
from mnist_tui.runs.events import Epoch
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.config import Suited, anchored, resolve
from mnist_tui.settings.definition import SPECS, Settings, parse, setting_name
from mnist_tui.settings.rules import ChoiceOrPath, Text
from mnist_tui.text.figures import as_text, dashed

MAX_RUNS = 10_000
FIXED = {
    "seed": "use --seeds",
    "name": "it only names a run",
    "preset": "vary the settings in which the presets differ",
    "dataset": "runs are ranked on the same validation images",
    "group": "runs are ranked on the same validation images",
    "corrections": "runs are ranked on the same validation images",
    "validation": "runs are ranked on the same validation images",
}


@dataclass
class Combination:
    values: dict[str, Any]
    settings: Settings
    results: list[Epoch] = field(default_factory=list)  # the last row of each finished run
    runs: list[str] = field(default_factory=list)  # their names
    endings: Counter[str] = field(default_factory=Counter)  # how many runs ended in each state
    info: RunInfo | None = None  # of one of its finished runs

    @property
    def label(self) -> str:
        pairs = (f"{dashed(name)}={self.settings.text(name)}" for name in self.values)
        return " ".join(pairs) or "as given"

    @property
    def validation(self) -> list[float]:
        return [row.validation_accuracy or 0.0 for row in self.results]

    @property
    def test(self) -> list[float]:
        return [row.test_accuracy for row in self.results]

    @property
    def best_run(self) -> str | None:
        """The name of the run with the highest validation accuracy."""
        if not self.runs:
            return None
        _, name = max(zip(self.validation, self.runs, strict=True))
        return name

    @property
    def tally(self) -> str:
        """How its runs ended, such as "2 finished, 1 diverged"."""
        states = [state for state in ("finished", "diverged", "failed") if self.endings[state]]
        return ", ".join(f"{self.endings[state]} {state}" for state in states)

    @property
    def is_sound(self) -> bool:
        return bool(self.results) and set(self.endings) <= {"finished"}


def several_values(name: str, text: str) -> list[str]:
    """The values typed into one field of the form, checked, and as --vary takes them.

    Commas part them, unless they are widths, which hold commas of their own: then semicolons do.
    """
    rule = SPECS[name].rule
    is_path = isinstance(rule, ChoiceOrPath) and not all(
        each.strip().lower() in rule.options for each in text.split(",")
    )
    if isinstance(rule, Text) or is_path:
        return [text]
    parts = [each.strip() for each in re.split(";" if name == "hidden" else "[,;]", text)]
    if len(parts := list(filter(None, parts))) < 2:
        return parts or [text]
    if name in FIXED and name != "seed":
        raise SettingError(name, f"takes one value, since {FIXED[name]}")
    if any(re.fullmatch("0[0-9]+", each) for each in parts):
        raise SettingError(name, "commas part the values to try, so write 1000 or 0.01 without one")
    values = list(dict.fromkeys(parse(name, each) for each in parts))
    if name == "seed" and values != list(range(values[0], values[0] + len(values))):
        raise SettingError(name, "several seeds must count up, as in 0,1,2,3")
    return [as_text(value).replace(",", "x") for value in values]


def plan(
    chosen: dict[str, Any], varied: list[str], seeds: int, suited: Suited | None = None
) -> list[Combination]:
    """`chosen` holds the settings given beside those varied."""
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
    for point in product(*axes.values()):
        # Laid over the preset together, so that a model's own widths never replace chosen ones.
        settings = resolve(chosen | dict(zip(axes, point, strict=True)), suited=suited)
        recipe = settings.recipe()
        shown = {name: recipe[name] for name in axes if name in recipe}
        distinct.setdefault(repr(recipe), Combination(shown, settings))
    for name in axes:
        if not any(name in combination.values for combination in distinct.values()):
            raise SettingError(name, "has no effect with this model, loss and optimizer")
    return list(distinct.values())

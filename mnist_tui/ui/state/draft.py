"""The form's contents: text as typed, and the settings or the errors that it amounts to."""

from pathlib import Path
from typing import Any

from mnist_tui.config import anchored
from mnist_tui.errors import SettingError
from mnist_tui.settings import DATASETS, SPECS, Settings, from_preset

KEPT_ACROSS_PRESETS = ("seed", "device", "precision", "threads", "name")


class Draft:
    def __init__(self, settings: Settings) -> None:
        self.revision = 0  # counts the times that texts were replaced, other than by typing
        self.load(settings)

    def load(self, settings: Settings) -> None:
        self.revision += 1
        self.settings = settings  # a field with an error keeps its last good value here
        self.texts = {name: settings.text(name) for name in SPECS}
        self._errors: dict[str, str] = {}
        self.typed: set[str] = set()  # the fields edited by hand since a run began

    @property
    def errors(self) -> dict[str, str]:
        return {k: v for k, v in self._errors.items() if SPECS[k].applies(self.settings)}

    def edit(self, name: str, text: str) -> None:
        if name == "preset":
            kept = {each: getattr(self.settings, each) for each in KEPT_ACROSS_PRESETS}
            if self.settings.dataset not in DATASETS:
                kept["dataset"] = self.settings.dataset
            self.load(from_preset(text).changed(kept))
            return
        self.texts[name] = text
        self.typed.add(name)
        self._errors.pop(name, None)
        try:
            self.settings = self.settings.changed(anchored({name: text}, Path.cwd()))
        except SettingError as error:
            self._errors[name] = error.problem
        if name == "model":
            self.revision += 1
            self.texts["hidden"] = self.settings.text("hidden")
            self._errors.pop("hidden", None)

    def differences(self, running: Settings) -> list[str]:
        """The fields that differ from a run's."""
        return [k for k, v in self.settings.recipe().items() if v != getattr(running, k)]

    def live_changes(self, running: Settings) -> dict[str, Any]:
        """The edits that a paused run can go on with. Picking a preset makes none."""
        return {
            name: getattr(self.settings, name)
            for name in self.differences(running)
            if name in self.typed and SPECS[name].live and SPECS[name].applies(running)
        }

"""Settings from the outside world: a preset, then a TOML file, then flags."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mnist_tui.errors import InputError, SettingError, cause, did_you_mean
from mnist_tui.settings.architectures import TIMM, ModelFile
from mnist_tui.settings.definition import DATASETS, Settings, from_preset, parse, setting_name

MAX_CONFIG_BYTES = 1_000_000

Suited = Callable[[Settings], dict[str, Any]]


def chosen(flags: dict[str, Any], config: Path | None = None) -> dict[str, Any]:
    """The values that the user has set, as opposed to the preset."""
    in_file = read_config(config) if config else {}
    flags = anchored(flags, Path.cwd())
    models = in_file.get("model"), flags.get("model")
    if all(models) and models[0] != models[1] and not all(map(ModelFile.parse, map(str, models))):
        in_file.pop("hidden", None)  # those widths were for another model
    return in_file | flags


def resolve(
    flags: dict[str, Any], config: Path | None = None, suited: Suited | None = None
) -> Settings:
    """`suited` gives a preset's values that follow from the data, once that has been read."""
    values = chosen(flags, config)
    settings = from_preset(values.get("preset") or _usual_preset(values))
    if suited:
        settings = settings.changed(suited(settings.changed(values)))
    return settings.changed(values)


def _usual_preset(values: dict[str, Any]) -> str:
    if values.get("model", "").startswith(TIMM):
        return "photos"
    return Settings.preset if values.get("dataset", Settings.dataset) in DATASETS else "auto"


def read_config(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"a settings file may hold {MAX_CONFIG_BYTES:,} bytes at most")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return anchored({setting_name(key): value for key, value in table.items()}, path.parent)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {cause(error)}") from None


def anchored(values: dict[str, Any], base: Path) -> dict[str, Any]:
    """Checked values with absolute paths, so that a run can go on from any folder."""
    values = {name: parse(name, value) for name, value in values.items()}
    if values.get("dataset", Settings.dataset) not in DATASETS:
        typed = values["dataset"]
        path = _absolute("dataset", typed, base)
        if not path.exists():
            raise SettingError(
                "dataset",
                f"must be {', '.join(DATASETS)} or a path, and there is nothing at {path}"
                + did_you_mean(typed, DATASETS),
            )
        values["dataset"] = str(path)
    if values.get("weights", Settings.weights) != Settings.weights:
        values["weights"] = str(_absolute("weights", values["weights"], base))
    if values.get("corrections"):
        values["corrections"] = str(_absolute("corrections", values["corrections"], base))
    file = ModelFile.parse(values.get("model", Settings.model))
    if file and not file.is_object:
        values["model"] = str(ModelFile(_absolute("model", file.path, base), file.name))
    return values


def _absolute(name: str, typed: str | Path, base: Path) -> Path:
    try:
        path = base / Path(typed).expanduser()
        # In the hub's cache, a file is a link to a blob whose name says nothing.
        keeps_name = name == "dataset" and path.is_file()
        return path.parent.resolve() / path.name if keeps_name else path.resolve()
    except (OSError, RuntimeError) as error:
        raise SettingError(name, f"{typed}: {cause(error)}") from None


def no_file(model: ModelFile) -> str:
    return (
        "this run's model was an object in Python, so its code is not stored. Name a file that "
        f"defines it, as in --model net.py:{model.name}; or give open_run model={model.name}()"
    )


def with_consent(settings: Settings, named: str | None) -> Settings:
    """Settings whose model may be run. A file that only mentions code is no reason to run it."""
    if named is None:
        if settings.own_model and settings.own_model.is_object:
            raise InputError(no_file(settings.own_model))
        if settings.own_model:
            raise InputError(
                f"this model is code in a file. If you trust it, add: --model {settings.model}"
            )
        return settings
    chosen = settings.changed(anchored({"model": named}, Path.cwd()))
    if chosen.model != settings.model and not (chosen.own_model and settings.own_model):
        raise SettingError("model", f"this run's model is {settings.model}, not {named}")
    return chosen

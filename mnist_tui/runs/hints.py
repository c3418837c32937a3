"""A one-line hint for a run that is going badly. Each gives a change that is known to help."""

from collections.abc import Sequence

from mnist_tui.data.recipe import SUITED_PRESETS
from mnist_tui.runs.events import Epoch
from mnist_tui.runs.info import RunInfo
from mnist_tui.settings.definition import DATASETS, Settings

FEW_PHOTOS = 10_000
FEW_STEPS = 300


def hint(
    epochs: Sequence[Epoch], info: RunInfo, settings: Settings, chance: float, has_blown_up: bool
) -> str:
    """`chance` is the accuracy of always guessing the commonest class."""
    if not epochs:
        return ""
    last = epochs[-1]
    is_over = len(epochs) >= settings.epochs
    balanced = last.balanced_accuracy
    if balanced is None:
        is_stalled = max(last.test_accuracy, last.train_accuracy) <= chance + 0.03
    else:
        is_stalled = (
            balanced <= 1 / len(info.data.classes) + 0.03 and last.train_accuracy <= chance + 0.03
        )
    score = f"{last.test_accuracy:.1%}" if balanced is None else f"{balanced:.1%} balanced"
    is_poor = (last.test_accuracy if balanced is None else balanced) < 0.85
    other = _other_recipe(info, settings) if is_poor else ""
    if is_stalled and (
        advice := _cause_of_stall(settings, has_blown_up)
        or other
        or _last_resort(info, settings, is_over)
    ):
        return f"Stalled at chance ({score}): {advice}."
    if overfitting := _overfitting(epochs, settings, other):
        return overfitting
    if is_over and other:
        return f"Only {score}: {other}."
    if (
        is_over
        and balanced is not None
        and balanced < last.test_accuracy - 0.05
        and not settings.balance
    ):
        return f"The rare classes do worse ({score}): try --balance."
    return ""


def _other_recipe(info: RunInfo, settings: Settings) -> str:
    if info.data.is_photographic and info.train_size < FEW_PHOTOS and not settings.is_transfer:
        return "too few photos to learn from scratch; try --preset transfer"
    is_short = settings.epochs * info.steps_per_epoch < FEW_STEPS or info.data.is_photographic
    if settings.dataset not in DATASETS and settings.preset not in SUITED_PRESETS and is_short:
        return "this recipe was made for other data; try --preset auto"
    return ""


def _cause_of_stall(settings: Settings, has_blown_up: bool) -> str:
    in_use = settings.in_use()
    if settings.init == "zeros":
        return "zero weights keep all units alike; try the default init"
    if settings.init == "normal" and settings.model != "linear":
        return "weights this small fade out in deep layers; try the default init"
    if in_use.get("activation") == "sigmoid":
        return "gradients vanish through sigmoids; try relu"
    if in_use.get("scaling") == "raw":
        return "raw pixels make huge steps; try standard scaling"
    if has_blown_up or settings.lr > 10 * _usual_rate(settings):
        lower = min(settings.lr / 10, _usual_rate(settings))
        return f"try a lower rate than {settings.lr:g}, such as {lower:g}"
    return ""


def _usual_rate(settings: Settings) -> float:
    return 0.05 if settings.optimizer == "sgd" else 0.001


def _last_resort(info: RunInfo, settings: Settings, is_over: bool) -> str:
    if settings.lr < _usual_rate(settings):
        return f"try a higher rate than {settings.lr:g}, such as {_usual_rate(settings):g}"
    is_short = settings.epochs * info.steps_per_epoch < FEW_STEPS
    return ("try more epochs" if is_short else "check that the labels match the images") * is_over


def _overfitting(epochs: Sequence[Epoch], settings: Settings, other: str) -> str:
    last = epochs[-1]
    split = "test" if last.validation_loss is None else "validation"
    remedy = " Try --augment." * (settings.in_use().get("augment") == 0)
    remedy = f" {other.capitalize()}." if other else remedy

    def loss(row: Epoch) -> float:
        return row.test_loss if row.validation_loss is None else row.validation_loss

    best = min(epochs, key=loss)
    has_turned = last.epoch >= best.epoch + 2 and min(map(loss, epochs[-2:])) > 1.1 * loss(best)
    if has_turned and last.mistakes and last.train_loss < best.train_loss:
        return (
            f"Overfitting: {split} loss is up {loss(last) / max(loss(best), 1e-9) - 1:.0%} since "
            f"epoch {best.epoch}, as train loss falls.{remedy}"
        )
    unseen = last.test_accuracy if last.validation_accuracy is None else last.validation_accuracy
    if last.epoch >= 3 and last.train_accuracy - unseen > 0.08:
        gap = f"{last.train_accuracy:.1%} on train but {unseen:.1%} on {split}"
        return f"Overfitting: {gap}.{remedy or ' More images would help.'}"
    return ""

"""A one-line hint for a run that has stalled at chance, or is overfitting."""

from collections.abc import Sequence

from mnist_tui.runs.events import Epoch
from mnist_tui.settings.definition import Settings


def hint(
    epochs: Sequence[Epoch], settings: Settings, chance: float, has_blown_up: bool = False
) -> str:
    """`chance` is the accuracy of always guessing the commonest class."""
    if not epochs:
        return ""
    return _stalled(epochs, settings, chance, has_blown_up) or _overfitting(epochs)


def _stalled(epochs: Sequence[Epoch], settings: Settings, chance: float, has_blown_up: bool) -> str:
    last = epochs[-1]
    if max(last.test_accuracy, last.train_accuracy) > chance + 0.03:
        return ""
    if settings.init == "zeros":
        advice = "zero weights keep all units alike; try another init"
    elif settings.init == "normal" and settings.model != "linear":
        advice = "weights this small fade out in deep layers; try the default init"
    elif settings.activation == "sigmoid":
        advice = "gradients vanish through sigmoids; try relu"
    elif settings.scaling == "raw":
        advice = "raw pixels make huge steps; try standard scaling"
    else:
        is_high = has_blown_up or settings.lr > (0.1 if settings.optimizer == "sgd" else 0.01)
        direction = "lower" if is_high else "higher"
        advice = f"try a {direction} rate than {settings.lr:g}"
    return f"Stalled at chance ({last.test_accuracy:.1%}): {advice}."


def _overfitting(epochs: Sequence[Epoch]) -> str:
    last = epochs[-1]
    split = "test" if last.validation_loss is None else "validation"

    def loss(row: Epoch) -> float:
        return row.test_loss if row.validation_loss is None else row.validation_loss

    best = min(epochs, key=loss)
    has_turned = last.epoch >= best.epoch + 2 and min(map(loss, epochs[-2:])) > 1.1 * loss(best)
    if has_turned and last.train_loss < best.train_loss:
        return (
            f"Overfitting: {split} loss is up {loss(last) / max(loss(best), 1e-9) - 1:.0%} since "
            f"epoch {best.epoch}, as train loss falls."
        )
    unseen = last.test_accuracy if last.validation_accuracy is None else last.validation_accuracy
    if last.epoch >= 3 and last.train_accuracy - unseen > 0.08:
        return (
            f"Overfitting: {last.train_accuracy:.1%} on train but {unseen:.1%} on {split}; "
            "try more images or augment."
        )
    return ""

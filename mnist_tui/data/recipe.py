"""The values of the `auto` and `transfer` presets that follow from the data.

docs/presets.md says how the rule was chosen.
"""

from typing import Any

from mnist_tui.data.dataset import Dataset
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.presets import PRESETS

SUITED_PRESETS = ("auto", "transfer")
SUITED = ("batch_size", "balance", "epochs", "mirror", "hidden", "weight_decay", "augment")
LEAST_IMAGES_SEEN = 30_000
WORTH_BALANCING = 3  # times as many images in the commonest class as in the rarest


def _batch_size(images: int) -> int:
    if images <= 500:
        return 32
    if images <= 5000:
        return 64
    if images <= 100_000:
        return 128
    return 256


def suited(data: Dataset, settings: Settings) -> dict[str, Any]:
    if settings.preset not in SUITED_PRESETS:
        return {}
    about = data.about
    count = settings.train_size or len(data.train)
    values: dict[str, Any] = {
        "batch_size": _batch_size(count),
        "balance": about.imbalance >= WORTH_BALANCING,
    }
    if settings.preset == "transfer":
        return values | {"epochs": 20 if count <= 5000 else 10}
    values["epochs"] = max(10, min(100, round(LEAST_IMAGES_SEEN / count)))
    values["mirror"] = about.is_symmetric
    if about.is_photographic and count > 10_000:
        # A large set of photos gains more from a wider network than from distortion.
        values |= {"epochs": 12, "weight_decay": 0.2}
        if settings.model == PRESETS["auto"].values["model"]:  # another brings its own widths
            values["hidden"] = (32, 64, 64, 128, 128)
        values["augment"] = 0 if about.is_symmetric else 0.5
    return values

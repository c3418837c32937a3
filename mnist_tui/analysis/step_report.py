"""What one step of training did, and its arithmetic for a single weight."""

import math

from msgspec import Struct

from mnist_tui.data.arrays import Floats, Ints, Pixels
from mnist_tui.settings.definition import Settings

EPSILON = 1e-8  # Adam's guard against dividing by zero


class LayerStep(Struct, frozen=True):
    """A layer's part in a step, and that of the weight in it with the steepest gradient."""

    name: str
    weight_norm: float
    gradient_norm: float
    update_norm: float
    weight: str  # as Python would index it
    before: float
    gradient: float
    state: dict[str, float]  # what the optimizer remembered about the weight
    after: float


class StepReport(Struct, frozen=True, eq=False):
    step: int  # counted from 1
    rate: float  # after the schedule
    settings: Settings
    batch_size: int
    images: Pixels  # the batch's first few, as augmented
    labels: Ints
    logits: Floats
    loss: float
    loss_after: float  # on the same batch, with the same dropout
    layers: list[LayerStep]


def update_in_numbers(
    layer: LayerStep, rate: float, settings: Settings, digits: int = 6
) -> tuple[list[str], float]:
    """The optimizer's rule with the weight's numbers filled in, and the new weight it gives."""
    w = layer.before
    g = layer.gradient
    decay = settings.weight_decay
    lines: list[str] = []
    known = {"w": w, "g": g, "rate": rate, "decay": decay}  # the numbers that a line may name

    def written(value: float) -> str:
        return f"{value + 0.0:.{digits}g}".replace("e-0", "e-")

    def line(rule: str, numbers: str, result: float) -> float:
        terms = {k: f"({written(v)})" if v < 0 else written(v) for k, v in known.items()}
        lines.append(f"{rule} = {numbers.format(**terms)} = {written(result)}")
        return result

    if decay and settings.optimizer == "adamw":
        shrunk = w * (1 - rate * decay)
        w = line("w ← w × (1 − rate × decay)", "{w} × (1 − {rate} × {decay})", shrunk)
        known["w"] = w
    elif decay:
        g = line("g ← g + decay × w", "{g} + {decay} × {w}", g + decay * w)
        known["g"] = g

    name = "g"
    direction = g
    if settings.optimizer != "sgd":
        b1, b2 = settings.beta1, settings.beta2
        count = round(layer.state["steps"]) + 1
        known |= {"m": layer.state["mean"], "v": layer.state["square"], "b1": b1, "b2": b2}
        known |= {"c1": 1 - b1, "c2": 1 - b2, "t1": 1 - b1**count, "t2": 1 - b2**count}
        mean = b1 * known["m"] + (1 - b1) * g
        square = b2 * known["v"] + (1 - b2) * g * g
        known["m"] = line("m ← β₁m + (1−β₁)g", "{b1} × {m} + {c1} × {g}", mean)
        known["v"] = line("v ← β₂v + (1−β₂)g²", "{b2} × {v} + {c2} × {g}²", square)
        ratio = mean / known["t1"] / (math.sqrt(square / known["t2"]) + EPSILON)
        numbers = "({m} / {t1}) / (√({v} / {t2}) + ε)"
        name = "d"
        direction = line("d = m′ / (√v′ + ε)", numbers, ratio)
    elif settings.momentum:
        known |= {"momentum": settings.momentum, "v": layer.state["momentum"]}
        speed = settings.momentum * known["v"] + g
        name = "v"
        direction = line("v ← momentum × v + g", "{momentum} × {v} + {g}", speed)
    known["d"] = direction
    after = line(f"w ← w − rate × {name}", "{w} − {rate} × {d}", w - rate * direction)
    return lines, after

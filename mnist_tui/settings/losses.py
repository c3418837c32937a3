"""The losses. Each is one entry: what torch trains on, and what its logits mean on screen.

numpy is reached through the arrays themselves, so that `--help` doesn't have to load it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Array = Any  # a numpy array, with the classes along its last axis


def log_softmax(z: Array) -> Array:
    np = z.__array_namespace__()
    shifted = z - z.max(-1, keepdims=True)  # so that exp can't overflow
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def log_sigmoid(z: Array) -> Array:
    return -z.__array_namespace__().logaddexp(0, -z)


def exp(z: Array) -> Array:
    return z.__array_namespace__().exp(z)


def sigmoid(z: Array) -> Array:
    return exp(log_sigmoid(z))


@dataclass(frozen=True)
class Loss:
    criterion: str  # its function in torch.nn.functional
    scoring_layer: tuple[str, tuple[int, ...]]  # `score` as a torch.nn class and its arguments
    score: Callable[[Array], Array]  # from logits z to the numbers shown as bars
    costs: Callable[[Array, Array], Array]  # from z and targets y to each class's part of the loss
    titles: tuple[str, str]  # of the scores: in full, and for a narrow pane
    columns: Callable[[Array, Array], dict[str, Array]]  # the way from z to the costs; Σ to sum
    steps: tuple[str, ...]  # the same in words, with the blanks that `derive` fills in
    slope: str  # of the loss along z, in words
    error: str = "p − y"  # what to call a score less its target
    is_probability: bool = True
    is_joint: bool = False  # one question with a label for its answer, not one for each class

    def format(self, score: float) -> str:
        if self.is_probability:
            return f"{score:.1%}".replace("100.0", "100")
        return f"{score:.3f}" if abs(score) < 10 else f"{score:.0e}"


LOSSES = {
    "cross-entropy": Loss(
        criterion="cross_entropy",
        scoring_layer=("Softmax", (1,)),
        score=lambda z: exp(log_softmax(z)),
        costs=lambda z, y: -y * log_softmax(z),
        titles=("softmax probabilities", "probabilities"),
        columns=lambda z, y: {
            "z − max": z - z.max(),
            "Σexp": exp(z - z.max()),
            "Σsoftmax": exp(log_softmax(z)),
            "log p": log_softmax(z),
        },
        steps=(
            "softmax: p = exp(z − max) / {total[exp]}. Taking off the max keeps exp in range.",
            "log-softmax: log p = (z − max) − log {total[exp]}, so log p(true) = {true[log p]}.",
            "cross-entropy is log-softmax followed by negative log-likelihood{of_what}:",
            "loss = {likelihood}",
        ),
        slope="p − y",
        is_joint=True,
    ),
    "squared-error": Loss(
        criterion="mse_loss",
        scoring_layer=("Identity", ()),
        score=lambda z: z,
        costs=lambda z, y: (z - y) ** 2,
        titles=("scores, not probabilities", "scores, not probs"),
        columns=lambda z, y: {},
        steps=(
            "The outputs z are scores, not probabilities: they can be below 0 or above 1.",
            "Each is compared with its one-hot target y, and costs (z − y)².",
            "mean squared error = the mean of the {classes} costs",
        ),
        slope="2 (z − y) / {classes}",
        error="z − y",
        is_probability=False,
    ),
    "sigmoid": Loss(
        criterion="binary_cross_entropy_with_logits",
        scoring_layer=("Sigmoid", ()),
        score=sigmoid,
        costs=lambda z, y: -log_sigmoid(-z) - y * z,
        titles=("sigmoids, which need not sum to 1", "sigmoids, sum ≠ 1"),
        columns=lambda z, y: {
            "Σsigmoid": sigmoid(z),
            "log p": log_sigmoid(z),
            "log(1−p)": log_sigmoid(-z),
        },
        steps=(
            "sigmoid: p = 1 / (1 + exp(−z)), for each class alone, so they need not sum to 1.",
            "Each class is a yes-or-no question, which costs −y·log p − (1−y)·log(1−p).",
            "binary cross-entropy = the mean of the {classes} costs",
        ),
        slope="(p − y) / {classes}",
    ),
}

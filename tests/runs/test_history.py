"""What follows from a run's events, on events with round numbers."""

import numpy as np
import pytest

from mnist_tui.inference.comparison import Comparison, Score, compare
from mnist_tui.runs.events import Epoch, Preview, Steps
from mnist_tui.runs.hints import hint
from mnist_tui.runs.history import History, open_history
from tests.support import train


def test_the_time_left_counts_training_and_evaluation(stored_run):
    run = History(stored_run, log_length=0)  # four epochs of 2,000 images, in 32 steps each
    run.apply(Steps(32, (1.0,) * 32, 2000, 4.0))
    run.apply(Epoch(1, 0, 0, 0, 0, 0, seconds=4.0, eval_seconds=1.0))
    assert (run.images_per_second, run.seconds_left) == (500, 15)


def test_an_epoch_replaces_the_preview_made_in_it(stored_run):
    run = History(stored_run, log_length=0)
    run.apply(Preview(5, 0, 0, np.zeros(0)))
    run.apply(Epoch(1, 0, 0, 0, 0, 0, 0, 0))
    assert run.preview is None


def test_overfitting_is_judged_on_validation_where_there_is_any(stored_run):
    rows = [
        Epoch(epoch, 1 / epoch, 0.9, 1 / epoch, 0.9, 30, 0, 0, validation_loss, 0.9)
        for epoch, validation_loss in enumerate([0.6, 0.4, 0.5, 0.6], start=1)
    ]
    run = History(stored_run, log_length=0)
    for event in (Steps(1, (2.3,), 64, 0.1), *rows):
        run.apply(event)
    assert "validation loss is up 50% since epoch 2" in hint(run)


@pytest.mark.parametrize("ending", [[0.25, 0.37, 0.31], [0.22, 0.28, 0.27, 0.29, 0.27]])
def test_a_lucky_or_a_noisy_epoch_is_not_overfitting(stored_run, ending):
    run = History(stored_run, log_length=0)
    run.apply(Steps(1, (2.3,), 64, 0.1))
    for epoch, loss in enumerate([*np.geomspace(2, 0.27, 35), *ending], start=1):
        run.apply(Epoch(epoch, 2 / epoch, 0.94, loss, 0.91, 900, 0, 0))
    assert hint(run) == ""


@pytest.mark.parametrize(
    ("fixed", "broken", "p", "verdict"),
    [(40, 12, 0.01, "B is the better"), (12, 40, 0.01, "A is the better"), (9, 3, 0.06, "neither")],
)
def test_the_verdict_names_a_winner_only_beyond_chance(fixed, broken, p, verdict):
    score = Score("run", 1, 0.5, 0.4, 0.6)
    assert verdict in Comparison(score, score, {}, fixed, broken, p, 100, 0, True).verdict()


def test_a_comparison_lists_edits_made_on_the_way(stored_run):
    edited = open_history(stored_run)
    plain = train(edited.info.settings.changed({"name": ""}), 32)
    assert compare(plain, edited).differences == {"lr": ("0.05", "0.05 → 0.02 at step 45")}


@pytest.mark.parametrize(
    ("train_losses", "test_losses", "opening"),
    [
        ([1.0, 0.5, 0.2, 0.1], [0.6, 0.4, 0.5, 0.6], "Overfitting"),
        ([2.31, 2.30, 2.30, 2.29], [2.0, 3.0, 4.0, 5.0], "The training loss has not fallen"),
        ([900, 800, 700, 600], [50, 400, 500, 600], "The loss has blown up"),
        ([1.0, 0.5, 0.2, 0.1], [0.6, 0.4, 90, 600], "The loss has blown up"),
    ],
)
def test_only_a_run_that_has_learned_is_said_to_overfit(
    stored_run, train_losses, test_losses, opening
):
    run = History(stored_run, log_length=0)
    run.apply(Steps(2, (2.3, train_losses[0]), 64, 0.1))
    for epoch, losses in enumerate(zip(train_losses, test_losses, strict=True), start=1):
        run.apply(Epoch(epoch, losses[0], 0.6, losses[1], 0.4, 30, 0, 0))
    assert hint(run).startswith(opening)

"""Every number belongs to weights that can be got back."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from scipy.special import softmax

from mnist_tui.runs import checkpoint, kept, store
from mnist_tui.runs.events import Epoch
from mnist_tui.runs.history import open_history
from mnist_tui.runs.wording import way_on
from tests.support import (
    EVERYTHING,
    advance,
    begun,
    closed,
    flags,
    json_lines,
    outcome,
    predicted,
    resume,
    run_command,
    train,
)


@pytest.fixture
def gives(capsys, mnist):
    """Whether `predict` answers as the run's table did after an epoch."""

    def gives(folder, epoch, *words):
        scores, said = predicted(capsys, folder.path, mnist.test.images[:40], *words)
        expected = softmax(folder.logits(epoch)[:40], 1)
        return np.abs(scores - expected).max() < 1e-3 and f"those of epoch {epoch}:" in said

    return gives


@pytest.fixture
def thinned(small, monkeypatch):
    """Twelve epochs, with an edit in the fifth, and room for six of their states."""
    monkeypatch.setattr(kept, "BUDGET_BYTES", 2_400_000)
    advance(run := begun(small.changed(EVERYTHING | {"epochs": 12})), 67)
    advance(run, lr=0.003)
    return closed(run)


@pytest.fixture
def diverged(small):
    advance(run := begun(small.changed({"hidden": "64,64,64,64"})), 20)
    advance(run, lr=1e6)
    return closed(run)


def forked(capsys, *words, status=0):
    found, out, err = run_command(capsys, "fork", *words, "--json")
    assert found == status, err
    return open_history(store.find(json_lines(out)[-1]["run"]))


def test_a_run_stopped_in_an_epoch_or_extended_still_gives_each_rows_answers(small, gives):
    folder = train(small, 40).folder
    assert gives(folder, 2) and gives(folder, 1, "--epoch=1")
    resume(resume(folder).folder, epochs=5)
    assert gives(folder, 5) and gives(folder, 3, "--epoch=3")


def test_export_takes_the_chosen_epoch(small, capsys, tmp_path):
    short, whole = train(small.changed({"epochs": 2})), train(small)
    run_command(capsys, "export", whole.name, tmp_path / "w.safetensors", "--epoch=2")
    exported = safetensors.numpy.load_file(tmp_path / "w.safetensors")
    assert np.array_equal(
        exported["1.weight"], checkpoint.read(short.folder).part("model")["1.weight"]
    )


def test_best_is_chosen_on_validation_alone(small, capsys, gives, tmp_path):
    run = train(small.changed({"validation": 0.1, "lr": 0.4, "epochs": 12}))
    merits = [(row.validation_accuracy, -row.validation_loss) for row in run.epochs]
    assert run.info.train_size == 900 and gives(
        run.folder, merits.index(max(merits)) + 1, "--epoch=best"
    )
    run.apply(Epoch(13, 0, 1, 0, 1.0, 0, 0, 0, validation_loss=9, validation_accuracy=0.1))
    assert run.best.epoch < 13
    words = "export", train(small).name, tmp_path / "w.safetensors"
    assert "no validation split" in run_command(capsys, *words, "--epoch=best")[2]
    assert "has 3 epochs: not 4" in run_command(capsys, *words, "--epoch=4")[2]


def test_thinning_keeps_to_the_budget_and_spares_the_last_the_best_and_edits(thinned):
    folder = thinned.folder
    assert sum(file.stat().st_size for file in folder.path.rglob("*.safetensors")) <= 2_400_000
    steps = folder.kept_steps()
    assert {67, 180, 15 * thinned.best.epoch} <= set(steps) and 4 <= len(steps) < 8
    assert max(np.diff([0, *steps])) <= 75


def test_every_thinned_epoch_is_replayed(thinned, gives):
    assert all(gives(thinned.folder, epoch, f"--epoch={epoch}") for epoch in range(1, 13))


def test_a_replay_that_gives_other_numbers_is_refused_by_name(thinned, capsys, tmp_path):
    epoch = next(each for each in range(1, 13) if 15 * each not in thinned.folder.kept_steps())
    np.save(thinned.folder.logits_file(epoch), thinned.logits(epoch) + 0.1)
    status, _, err = run_command(
        capsys, "export", "latest", tmp_path / "w.safetensors", f"--epoch={epoch}"
    )
    assert status == 2 and f"weights of epoch {epoch} were not kept" in err


def test_a_fork_that_changes_nothing_ends_as_its_parent(thinned, capsys):
    resume(thinned.folder, epochs=14)
    for words in (["--epoch=1"], ["--epoch=4"], ["--step=67"], ["--epoch=12"], []):
        fork = forked(capsys, thinned.name, *words)
        assert outcome(fork.folder) == outcome(thinned.folder)
    again = forked(capsys, "tutorial-1-fork-1", "--epoch=3")
    assert outcome(again.folder) == outcome(thinned.folder)


def test_a_fork_is_the_run_edited_at_that_epoch_and_outlives_its_parent(small, capsys, gives):
    settings = small.changed({"schedule": "cosine"})
    advance(parent := begun(settings), 40)
    advance(parent, lr=0.5)  # which the fork's own rate overrules
    before = outcome(closed(parent).folder)
    fork = forked(
        capsys, "latest", "--epoch=2", "--lr=0.02", "--momentum=0.9", "--epochs=4", "--name=b"
    )
    assert outcome(parent.history.folder) == before
    store.delete(parent.history.folder)
    advance(edited := begun(settings), 32)
    advance(edited, lr=0.02, momentum=0.9, epochs=4)
    assert fork.name == "b" and outcome(fork.folder) == outcome(closed(edited).folder)
    assert gives(fork.folder, 1, "--epoch=1") and gives(fork.folder, 2, "--epoch=2")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--lr=0.5", "ends at epoch 3"),
        ("--epoch=2 --epochs=1", "begins in epoch 2"),
        ("--epoch=1 --beta1=0.5", "no effect"),
        ("--epoch=1 --patience=2", "needs a validation split"),
        ("--step=7", "at which tutorial-1 was edited"),
        ("--hidden=3", "unknown argument"),
    ],
)
def test_an_impossible_fork_is_refused_and_leaves_nothing(small, capsys, words, message):
    status, _, err = run_command(capsys, "fork", train(small).name, *words.split())
    assert status == 2 and message in err and len(store.summaries()) == 1


def test_a_mistyped_rate_costs_nothing(small, diverged, capsys, gives):
    assert (
        "Go back to step 20 with: mnist-tui fork tutorial-1"
        in run_command(capsys, "resume", "latest")[2]
    )
    assert gives(diverged.folder, 1)
    unedited = train(diverged.info.settings)
    assert outcome(forked(capsys, diverged.name).folder) == outcome(unedited.folder)


def test_going_back_lowers_a_rate_that_was_too_high_from_the_start(small, capsys, tmp_path):
    run = train(small.changed({"hidden": "64,64,64,64", "lr": 50}))
    status, _, err = run_command(capsys, "export", "latest", tmp_path / "w.safetensors")
    assert status == 2 and "diverged before" in err
    assert (run.state, forked(capsys, "latest").settings.lr) == ("diverged", 0.01)


def test_a_run_that_blew_up_without_diverging_says_how_to_go_back(small, capsys):
    advance(run := begun(small.changed({"optimizer": "adam", "lr": 0.003})), 20)
    advance(run, lr=1000)
    words = way_on(closed(run)).partition("mnist-tui fork ")[2].split()
    assert run.history.state == "finished" and forked(capsys, *words).last.test_accuracy > 0.8


def test_going_back_never_returns_to_a_higher_rate(small, capsys):
    train(small.changed({"hidden": "64,64,64,64", "lr": 50}))
    forked(capsys, "latest", "--lr=40", status=1)
    assert forked(capsys, "latest").settings.lr == 0.01


def test_on_a_tight_disk_kept_epochs_make_way_for_the_run(small, home, monkeypatch, gives):
    write = Path.write_bytes

    def write_bytes(path, content):
        used = sum(file.stat().st_size for file in (home / "runs").rglob("*.safetensors"))
        if used + len(content) > 900_000:  # room for four states
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    run = train(small.changed({"epochs": 8}))
    assert run.state == "finished" and gives(run.folder, 8) and gives(run.folder, 2, "--epoch=2")


def test_a_damaged_kept_state_is_replayed(small, gives):
    folder = train(small).folder
    for step in (16, 32, 48):
        os.truncate(folder.kept_file(step), 999)
    assert gives(folder, 3) and gives(folder, 2, "--epoch=2")


def test_patience_stops_that_many_epochs_after_the_best(small, capsys):
    settings = small.changed({"validation": "20%", "train_size": 100, "epochs": 300})
    rows = train(settings.changed({"epochs": 80})).epochs
    merits = [(row.validation_accuracy, -row.validation_loss) for row in rows]
    end = next(n for n in range(1, 81) if n - 1 - merits.index(max(merits[:n])) == 3)
    _, out, err = run_command(capsys, "train", *flags(settings), "--patience=3", "--json")
    *epochs, last = json_lines(out)
    assert (epochs[-1]["epoch"], last["event"], last["best_epoch"]) == (end, "finished", end - 3)
    assert f"not improved since epoch {end - 3}" in err

    stopped = store.find("latest")
    pieces = train(settings.changed({"patience": 3}), 2 * end - 3).folder
    assert outcome(resume(pieces).folder) == outcome(stopped)
    assert outcome(forked(capsys, stopped.name, "--epoch=2").folder) == outcome(stopped)
    assert len(resume(stopped, epochs=300).epochs) >= end + 3


@pytest.mark.parametrize(
    "name", ["format-1", "format-1-finished", "format-1-own-model", "format-2"]
)
def test_runs_of_every_format_predict_compare_export_fork_and_resume(
    released_run, cached_mnist, capsys, gives, tmp_path, name
):
    folder = released_run(name)
    run = open_history(folder)
    model = ["--model", run.settings.model] if run.settings.own_model else []
    count = len(run.epochs)
    assert gives(folder, count, *model) and gives(folder, 1, "--epoch=1", *model)
    assert run_command(capsys, "export", name, tmp_path / "w.safetensors")[0] == 0
    fork = forked(capsys, name, "--epoch=1", *model)
    assert run_command(capsys, "compare", name, fork.name)[0] == 0
    assert run_command(capsys, "resume", name, "--epochs=5", *model)[0] == 0
    assert open_history(folder).epochs[:count] == run.epochs and folder.info().format == 5
    assert gives(folder, count, f"--epoch={count}", *model) and gives(folder, 5, *model)


def test_a_format_1_run_that_cannot_be_replayed_says_which_weights_it_has(
    stored_run, capsys, mnist
):
    np.save(stored_run.logits_file(2), stored_run.logits(2) + 0.1)
    assert (
        "those of step 80: not in the table"
        in predicted(capsys, "stored", mnist.test.images[:9])[1]
    )


def test_an_edited_model_of_format_1_is_noticed_by_its_answers(released_run, tmp_path, capsys):
    released_run("format-1-own-model")
    file = tmp_path / "net.py"
    file.write_text(file.read_text().replace("relu", "tanh"))
    for words in (["resume", "latest", "--epochs=3"], ["export", "latest", tmp_path / "m.onnx"]):
        status, _, err = run_command(capsys, *words, f"--model={file}:Net")
        assert status == 2 and "its code has changed" in err

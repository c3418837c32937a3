import json
import os
import shutil

import numpy as np
import pytest
import torch

from mnist_tui.errors import InputError
from mnist_tui.inference.answers import answer
from mnist_tui.inference.questions import Classify, Examine, Explain
from mnist_tui.runs import checkpoint, store
from mnist_tui.runs.events import Saving, completed
from mnist_tui.runs.history import open_history
from mnist_tui.system.storage import cache_folder
from mnist_tui.training import loop
from mnist_tui.training.optimizers import Optimizer
from tests.support import (
    EVERYTHING,
    advance,
    begun,
    closed,
    flags,
    json_lines,
    new_run,
    outcome,
    resume,
    run_command,
    train,
)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["plain", "everything"])
def test_a_run_stopped_again_and_again_ends_bit_for_bit_the_same(small, values, precision):
    settings = small.changed(values | {"precision": precision})
    folder = train(settings, 0).folder
    for steps in (7, 8, 1, 13):
        assert resume(folder, steps).state == "stopped"
    assert resume(folder).state == "finished"
    assert outcome(folder) == outcome(train(settings).folder)


def test_pausing_and_looking_never_change_a_run(small, mnist):
    settings = small.changed(EVERYTHING)
    watched = begun(settings)
    images, labels = mnist.test.images[:8], mnist.test.labels[:8]
    while watched.history.state == "training":
        list(watched.recorded(watched.loop.preview()))
        for question in (Classify(images), Explain(images[0], 7), Examine(images, labels)):
            assert (
                completed(
                    answer(question, watched.history.folder, "cnn", None, watched.loop), print
                )[1]
                == watched.loop.step
            )
        advance(watched, 11)
    closed(watched)
    assert outcome(watched.history.folder) == outcome(train(settings).folder)


def test_edits_made_while_paused_are_kept_through_a_resume(small):
    def edited(stop):
        run = begun(small.changed({"schedule": "cosine"}))
        advance(run, 10)
        advance(run, stop, lr=0.02, momentum=0.9, weight_decay=0.01, epochs=4)
        closed(run)
        return run.history.folder

    interrupted, whole = edited(9), edited(10**9)
    assert len(resume(interrupted).epochs) == 4
    assert outcome(interrupted) == outcome(whole)
    unedited = outcome(train(small.changed({"schedule": "cosine"})).folder)["losses"]
    assert outcome(whole)["losses"][:11] == unedited[:11]
    assert outcome(whole)["losses"][11] != unedited[11]


def test_a_finished_run_can_be_extended(small):
    folder = train(small).folder
    with pytest.raises(InputError, match="give --epochs"):
        resume(folder)
    resume(folder, epochs=5)
    assert outcome(folder) == outcome(train(small.changed({"epochs": 5})).folder)


def test_a_long_epoch_is_saved_on_the_way(small, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    run = begun(small)
    advance(run, 5)
    assert checkpoint.read(run.history.folder).header.position.step == 5


def test_what_follows_the_checkpoint_in_the_log_is_cut_off(small):
    folder = train(small, 20).folder
    with folder.log_file.open("a") as log:
        log.write('{"event":"steps","step":21,"losses":[9.0],"images":64,"seconds":1.0}\n{"eve')
    follower = open_history(folder)
    assert follower.step == 21
    resume(folder)
    assert outcome(folder) == outcome(train(small).folder)
    assert follower.follow() and (follower.step, follower.state) == (48, "finished")


def test_a_resume_leaves_nothing_of_a_longer_log_behind(small):
    folder = train(small, 20).folder
    with folder.log_file.open("a") as log:
        log.write('{"event":"status","state":"training"}\n' * 500)
    assert open_history(folder).state == "stopped"  # since no process holds it
    resume(folder, 1)
    assert folder.log_file.read_text().count('"training"') == 2


def test_a_full_disk_fails_a_headless_run_but_keeps_its_checkpoint(small, full_disk):
    folder = train(small, 20).folder
    full_disk(True)
    failed = resume(folder)
    assert failed.state == "failed" and "No space left" in failed.message
    assert checkpoint.read(folder).header.position.step == 20
    full_disk(False)
    resume(folder)
    assert outcome(folder) == outcome(train(small).folder)


def test_in_the_app_a_run_outlasts_a_full_disk_and_loses_nothing(small, full_disk):
    run = begun(small, outlasts_disk=True)
    full_disk(True)
    events = advance(run, 40)
    assert run.history.evaluation(2).logits.shape == (300, 10)
    full_disk(False)
    events += advance(run, 40)
    closed(run)
    first, second = (event.problem for event in events if isinstance(event, Saving))
    assert "No space left" in first and not second
    assert outcome(run.history.folder) == outcome(train(small).folder)


def test_two_processes_never_write_one_run(small):
    running = new_run(small)
    folder = running.history.folder
    for change in (resume, store.delete, lambda folder: store.rename(folder, "other")):
        with pytest.raises(InputError, match="in use by another process"):
            change(folder)


def test_a_reused_name_never_overwrites(small):
    runs = [train(small.changed({"name": "mine", "seed": seed}), 1) for seed in (1, 2)]
    assert [run.name for run in runs] == ["mine", "mine-2"]
    assert store.find("mine").info().settings.seed == 1
    with pytest.raises(InputError, match="already called"):
        store.rename(runs[1].folder, "mine")


@pytest.mark.parametrize("name", ["../../up", ".hidden", "..", "a/b%2F", "[/] =1+1 数字"])
def test_any_name_stays_one_folder_among_the_runs(small, home, name):
    folder = train(small.changed({"name": name}), 1).folder
    assert folder.path.parent == home / "runs"
    assert store.find(name) == folder and [run.folder.name for run in store.summaries()] == [name]


def test_resuming_on_changed_data_with_no_cache_is_refused(small, tmp_path):
    data = shutil.copy(small.dataset, tmp_path / "data.npz")
    folder = train(small.changed({"dataset": str(data)}), 5).folder
    arrays = dict(np.load(data))
    arrays["x_train"][500, 14, 14] ^= 1
    np.savez(data, **arrays)
    shutil.rmtree(cache_folder())
    log = folder.log_file.read_bytes()
    with pytest.raises(InputError, match="has changed"):
        resume(folder)
    assert folder.log_file.read_bytes() == log and not folder.in_use()


@pytest.mark.parametrize("file", ["run.json", "events.jsonl", "checkpoint.safetensors"])
def test_a_damaged_run_is_named_and_hides_no_other(small, file):
    damaged, sound = train(small, 20).folder, train(small, 20).folder
    os.truncate(damaged.path / file, 100)
    states = {run.folder: (run.state, file in run.problem) for run in store.summaries()}
    assert states == {damaged: ("damaged", True), sound: ("stopped", False)}
    with pytest.raises(InputError, match=f"{damaged.name} is damaged: {file}"):
        resume(damaged)


def test_a_line_missing_from_the_log_is_noticed(stored_run):
    lines = stored_run.log_file.read_text().splitlines(keepends=True)
    lines.remove(next(line for line in lines if '"event":"epoch"' in line))
    stored_run.log_file.write_text("".join(lines))
    with pytest.raises(InputError, match="missing or doubled"):
        open_history(stored_run)


def test_a_flipped_bit_in_the_weights_is_noticed(small):
    folder = train(small, 20).folder
    content = bytearray(folder.checkpoint_file.read_bytes())
    content[-5] ^= 1
    folder.checkpoint_file.write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        resume(folder)


def test_a_newer_format_is_refused(stored_run):
    stored_run.info_file.write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        open_history(stored_run)
    assert store.summaries()[0].state == "newer"


def test_a_run_stored_in_format_1_opens_whole_and_resumes(stored_run):
    run = open_history(stored_run)
    assert (run.state, run.step, run.settings.lr, run.info.settings.lr) == (
        "stopped",
        80,
        0.02,
        0.05,
    )
    assert [(change.step, change.values) for change in run.changes] == [(45, {"lr": 0.02})]
    assert len(run.epochs) == 2
    for row in run.epochs:
        assert run.evaluation(row.epoch).losses.mean() == pytest.approx(row.test_loss)
    resumed = resume(stored_run)
    assert resumed.epochs[:2] == run.epochs
    assert resumed.state == "finished" and resumed.epochs[-1].test_accuracy > 0.85


@pytest.mark.parametrize("steps", [5, 20, 10**9])
def test_a_run_without_its_checkpoint_is_damaged_to_every_command(small, capsys, steps):
    sound, folder = train(small), train(small, steps).folder
    folder.checkpoint_file.unlink()
    log = folder.log_file.read_bytes()
    assert store.summarise(folder).state == "damaged"
    for words in (["compare", sound.name, folder.name], ["resume", folder.name, "--epochs=4"]):
        status, _, err = run_command(capsys, *words)
        assert status == 2 and "damaged: checkpoint.safetensors" in err
    assert folder.log_file.read_bytes() == log
    if steps > 16:
        assert run_command(capsys, *err.rpartition("mnist-tui ")[2].split())[0] == 0
        assert outcome(store.find("latest")) == outcome(sound.folder)


def test_the_state_before_the_first_batch_is_not_offered_as_an_epoch(small, capsys):
    run = begun(small)
    advance(run, 5, lr=0.02)
    folder = closed(run).folder
    assert folder.kept_steps()[0] == 0
    folder.checkpoint_file.unlink()
    status, _, err = run_command(capsys, "resume", folder.name)
    assert status == 2 and "damaged: checkpoint.safetensors" in err and "--epoch" not in err


def test_a_run_killed_before_its_first_checkpoint_begins_again(small):
    advance(run := begun(small), 5)
    run._writer.close()
    assert outcome(resume(run.history.folder).folder) == outcome(train(small).folder)


def test_a_moved_dataset_is_checked_and_remembered(small, tmp_path, capsys):
    data = shutil.copy(small.dataset, tmp_path / "a.npz")
    folder = train(small.changed({"dataset": str(data)}), 20).folder
    moved = shutil.move(data, tmp_path / "b.npz")
    shutil.rmtree(cache_folder())
    assert "add: --dataset PATH" in run_command(capsys, "resume")[2]
    assert "is not the data of" in run_command(capsys, "resume", "--dataset=mnist")[2]
    assert run_command(capsys, "resume", "--dataset", moved)[0] == 0
    assert outcome(resume(folder, epochs=4).folder) == outcome(
        train(small.changed({"epochs": 4})).folder
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_run_begun_on_a_gpu_goes_on_on_the_cpu(small, capsys):
    folder = train(small, 20).folder
    folder.info_file.write_text(folder.info_file.read_text().replace('"cpu"', '"cuda"'))
    assert "add: --device cpu" in run_command(capsys, "resume")[2]
    status, _, err = run_command(capsys, "resume", "--device=cpu")
    assert status == 0 and "began on cuda" in err and folder.info().hardware.device == "cpu"
    assert outcome(folder) == outcome(train(small).folder)


def test_compare_lists_a_change_of_training_data(small, tmp_path, capsys):
    data = shutil.copy(small.dataset, tmp_path / "data.npz")
    first = train(small.changed({"dataset": str(data)}))
    arrays = dict(np.load(data))
    np.savez(data, **arrays | {"y_train": np.roll(arrays["y_train"], 1)})
    out = run_command(capsys, "compare", first.name, train(first.settings).name, "--json")[1]
    assert list(json_lines(out)[0]["differences"]) == ["training_data"]


@pytest.mark.parametrize("when", ["__init__", "update"])
def test_running_out_of_memory_is_one_line(small, capsys, monkeypatch, when):
    monkeypatch.setattr(Optimizer, when, lambda *_: torch.empty(2**50))
    status, _, err = run_command(capsys, "train", *flags(small))
    assert status == 1 and err.splitlines()[-1].endswith("a smaller batch or a smaller model.")

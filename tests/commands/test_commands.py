import csv
import re
import struct
import zlib

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from PIL import Image
from scipy.special import expit, softmax
from torch import nn

from mnist_tui.runs import store
from mnist_tui.runs.events import Epoch, Status, Steps
from mnist_tui.runs.hints import hint
from mnist_tui.settings.definition import Settings
from mnist_tui.sweeps import plan, ranking
from tests.support import (
    OWN_MODEL,
    advance,
    begun,
    flags,
    json_lines,
    outcome,
    photos,
    run_command,
    train,
)


def test_json_output_is_json_lines_and_nothing_else(small, capsys):
    status, out, _ = run_command(capsys, "train", *flags(small), "--json")
    data, *epochs, last = json_lines(out)
    counts = {"train": 1000, "validation": 0, "test": 300, "notes": []}
    assert data == {"event": "data", "classes": [*"0123456789"], "shape": [1, 28, 28], **counts}
    assert status == 0 and [row["epoch"] for row in epochs] == [1, 2, 3]
    names = "train_loss train_accuracy test_loss test_accuracy seconds eval_seconds"
    assert set(names.split()) <= set(epochs[0]) and epochs[0]["event"] == "epoch"
    assert (last["event"], last["run"], last["test_accuracy"]) == (
        "finished",
        "tutorial-1",
        epochs[-1]["test_accuracy"],
    )


def test_a_pipe_gets_plain_lines(small, capsys):
    _, out, err = run_command(capsys, "train", *flags(small), "--validation=100")
    assert len(out.splitlines()) == 4 and "val acc" in out
    assert "\x1b" not in out + err and "finished" in err


def test_a_diverged_run_exits_with_1(small, capsys):
    status, out, err = run_command(
        capsys, "train", "--preset=tutorial", "--dataset", small.dataset, "--lr", 1000, "--json"
    )
    assert status == 1 and json_lines(out)[-1]["event"] == "diverged" and "at step" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "did you mean train"),
        ("train --epoch 3", "did you mean --epochs"),
        ("train --lr fast", "lr: must be a number"),
        ("--config missing.toml", "missing.toml: No such file"),
        ("resume", "no run is unfinished"),
        ("open latest", "no stored runs"),
        ("compare a b", "no run is called 'a'"),
        ("sweep --vary rate=1,2", "rate: no such setting"),
        ("sweep --vary beta1=0.1,0.2", "has no effect"),
        ("sweep --seeds 99999", "a sweep takes 1 to 10,000"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(capsys, words, message):
    status, out, err = run_command(capsys, *words.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_hints_are_in_the_json_and_never_contradict_a_divergence(small, capsys):
    out = run_command(capsys, "train", *flags(small), "--init=zeros", "--json")[1]
    assert "Stalled at chance" in json_lines(out)[-1]["hint"]
    advance(run := begun(small.changed({"hidden": "64,64,64,64", "lr": 1e-6})), 20)
    run.history.apply(Steps(22, (2.3, 1e9), 1, 1.0))
    assert "try a lower rate" in hint(run.history)
    run.history.apply(Status("diverged"))
    assert hint(run.history) == ""


def test_resume_takes_the_latest_unfinished_run(small, capsys):
    train(small, 5), train(small, 20), train(small)
    status, out, _ = run_command(capsys, "resume", "--json")
    assert status == 0 and [row.get("epoch", row.get("run")) for row in json_lines(out)] == [
        2,
        3,
        "tutorial-2",
    ]
    listed = json_lines(run_command(capsys, "runs", "--json")[1])
    assert [run["state"] for run in listed] == ["finished", "finished", "stopped"]
    assert "tutorial-3  finished" in run_command(capsys, "runs")[1]


def test_code_runs_only_when_it_is_named_in_this_invocation(small, tmp_path, capsys, mnist):
    (tmp_path / "net.py").write_text(OWN_MODEL)
    model, ran = f"{tmp_path}/net.py:Net", tmp_path / "net.ran"
    train(small.changed({"model": model}), 20)
    Image.fromarray(mnist.test.images[0]).save(tmp_path / "7.png")
    assert run_command(capsys, "export", "latest", tmp_path / "run.toml")[0] == 0
    for words in (
        ["resume", "--json"],
        ["predict", "latest", tmp_path / "7.png", "--json"],
        ["export", "latest", tmp_path / "net.onnx"],
        ["train", "--config", tmp_path / "run.toml", "--json"],
    ):
        ran.unlink()
        status, _, err = run_command(capsys, *words)
        assert status == 2 and f"--model {model}" in err and not ran.exists()
        status, out, _ = run_command(capsys, *words, "--model", model)
        assert status == 0 and ran.exists() and "hello" not in out
    ran.unlink()
    assert (
        run_command(capsys, "sweep", "--config", tmp_path / "run.toml")[0] == 2 and not ran.exists()
    )


def test_compare_counts_what_was_fixed_and_broken(small, capsys):
    a, b = train(small.changed({"lr": 0.002})), train(small)
    right_a, right_b = (
        np.load(run.folder.logits_file(3)).argmax(1) == run.labels for run in (a, b)
    )
    (result,) = json_lines(run_command(capsys, "compare", a.name, b.name, "--json")[1])
    assert (result["fixed"], result["broken"]) == (
        (right_b > right_a).sum(),
        (right_b < right_a).sum(),
    )
    assert result["differences"] == {"lr": ["0.002", "0.1"]}
    assert result["b"]["low"] < result["b"]["accuracy"] == right_b.mean() < result["b"]["high"]
    assert "B is the better" in result["verdict"]
    assert "exactly the same" in run_command(capsys, "compare", a.name, a.folder.path)[1]


def test_runs_are_compared_only_on_images_that_they_share(small, stored_run, capsys, tmp_path):
    assert "the 300 test images" in run_command(capsys, "compare", "stored", train(small).name)[1]
    np.savez(tmp_path / "d.npz", **dict(zip("xy", photos(40), strict=True)))
    other = train(small.changed({"dataset": str(tmp_path / "d.npz")}))
    status, _, err = run_command(capsys, "compare", "stored", other.name)
    assert status == 2 and "different images" in err


def test_a_sweep_ranks_on_validation_keeps_diverged_rows_and_skips_what_is_done(small, capsys):
    words = [
        "sweep",
        *flags(small),
        "--hidden=32,32,32",
        "--vary=lr=0.0001,0.1,1000000",
        "--seeds=2",
    ]
    status, out, _ = run_command(capsys, *words, "--json")
    rows = [row for row in json_lines(out) if row["event"] == "combination"]
    assert status == 0
    assert [(row["settings"]["lr"], row["diverged"]) for row in rows] == [
        (0.1, 0),
        (0.0001, 0),
        (1e6, 2),
    ]
    best = [run for run in store.summaries() if run.info.settings.lr == 0.1]
    assert best[0].info.settings.validation == 100
    accuracies = [run.last.validation_accuracy for run in best]
    assert rows[0]["validation_mean"] == pytest.approx(np.mean(accuracies))
    assert rows[0]["validation_deviation"] == pytest.approx(np.std(accuracies, ddof=1))
    status, out, err = run_command(capsys, *words)
    assert "6 done already" in err and "2 diverged" in out and len(store.summaries()) == 6


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ([0.95, 0.951, 0.952], [0.9, 0.901, 0.902], "exceeds the spread.*likely real"),
        ([0.95, 0.9, 0.93], [0.94, 0.91, 0.92], "within the spread.*not shown"),
        ([0.95], [0.9], "One seed can't tell"),
    ],
)
def test_a_sweep_says_whether_the_lead_exceeds_the_spread(first, second, verdict):
    combinations = [
        plan.Combination(
            {"lr": lr},
            Settings(lr=lr),
            [Epoch(1, 0, 0, 0, 1 - each, 0, 0, 0, 0, each) for each in scores],
        )
        for lr, scores in ((2, second), (1, first))
    ]
    assert re.search(f"lr=1 leads lr=2.*{verdict}", ranking.verdict(combinations))


def test_exported_settings_give_the_same_run(small, tmp_path, capsys):
    run = train(small.changed({"model": "cnn", "hidden": "4,4", "augment": 1, "seed": 5}))
    run_command(capsys, "export", run.name, tmp_path / "run.toml")
    run_command(capsys, "train", "--config", tmp_path / "run.toml")
    assert store.find("latest") != run.folder
    assert outcome(store.find("latest")) == outcome(run.folder)


def test_export_says_when_edits_cannot_be_carried(stored_run, tmp_path, capsys):
    assert (
        "lr = 0.02 at step 45" in run_command(capsys, "export", "stored", tmp_path / "run.toml")[2]
    )


def test_export_writes_the_table_and_overwrites_only_by_force(small, tmp_path, capsys):
    run, output = train(small), tmp_path / "table.csv"
    output.write_text("precious")
    assert (
        run_command(capsys, "export", "latest", output)[0] == 2 and output.read_text() == "precious"
    )
    assert run_command(capsys, "export", "latest", output, "--force")[0] == 0
    rows = csv.DictReader(output.read_text().splitlines())
    assert [float(row["test_loss"]) for row in rows] == [row.test_loss for row in run.epochs]


def test_exported_weights_load_into_plain_pytorch(small, tmp_path, capsys, mnist):
    run = train(small.changed({"scaling": "unit"}))
    run_command(capsys, "export", "latest", tmp_path / "w.safetensors")
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10))
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "w.safetensors"))
    logits = model(torch.tensor(mnist.test.images[:300]) / 255).detach().numpy()
    assert logits == pytest.approx(run.logits(3), abs=1e-4)


@pytest.mark.parametrize(
    ("values", "score"),
    [({"model": "cnn", "dropout": 0.2}, lambda z: softmax(z, 1)), ({"loss": "sigmoid"}, expit)],
)
def test_onnxruntime_gives_the_same_probabilities(small, tmp_path, capsys, mnist, values, score):
    run = train(small.changed(values))
    assert run_command(capsys, "export", "latest", tmp_path / "m.onnx")[:2] == (0, "")
    pixels = mnist.test.images[:300, None].astype(np.float32)
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"pixels": pixels})
    assert np.abs(found - score(run.logits(3))).max() < 1e-4
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()


def huge_png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")


def test_predict_agrees_with_the_inspector_and_goes_on_past_bad_files(
    small, cached_mnist, tmp_path, capsys, mnist
):
    run, folder = (
        train(small.changed({"dataset": "mnist", "train_size": 1000})),
        tmp_path / "pictures",
    )
    folder.mkdir()
    (folder / "a.png").write_text("not a picture")
    Image.new("L", (90, 90), 255).save(folder / "b.png")
    Image.fromarray(mnist.test.images[0]).save(folder / "c.png")
    (folder / "d.png").write_bytes(huge_png())
    status, out, err = run_command(
        capsys, "predict", "latest", folder, tmp_path / "gone.png", "--json"
    )
    unreadable, blank, seven, huge, missing = json_lines(out)
    assert status == 2 and all(name in err for name in ("a.png", "d.png", "gone.png"))
    assert (
        "error" in unreadable
        and "megapixels" in huge["error"]
        and "No such file" in missing["error"]
    )
    assert blank["blank"] and blank["label"] is None
    assert list(seven["probabilities"].values()) == pytest.approx(
        softmax(run.logits(3)[0]), abs=1e-5
    )
    status, out, _ = run_command(capsys, "predict", "latest", folder / "c.png", folder / "b.png")
    assert status == 0 and "c.png: 7" in out and "b.png: blank" in out and "▓" in out


def test_predict_writes_a_kaggle_submission_that_is_safe_in_a_spreadsheet(
    small, tmp_path, capsys, mnist
):
    names = np.array(["=evil()", *"123456789"])
    np.savez(
        tmp_path / "d.npz",
        x_train=mnist.train.images[:900],
        y_train=names[mnist.train.labels[:900]],
    )
    train(small.changed({"dataset": str(tmp_path / "d.npz")}))
    header = ",".join(f"pixel{number}" for number in range(784))
    np.savetxt(
        tmp_path / "test.csv",
        mnist.test.images[:4].reshape(4, -1),
        "%d",
        ",",
        header=header,
        comments="",
    )
    assert (
        run_command(
            capsys, "predict", "latest", tmp_path / "test.csv", "--output", tmp_path / "out.csv"
        )[0]
        == 0
    )
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert (lines[0], lines[1], lines[4]) == ("ImageId,Label", "1,7", "4,'=evil()")

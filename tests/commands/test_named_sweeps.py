"""A sweep as one thing: its name, its row, its chart, its exports, and running it from the form."""

import csv
import re

import psutil
import pytest
from PIL import Image

from mnist_tui.errors import SettingError
from mnist_tui.runs import store
from mnist_tui.runs.events import Epoch
from mnist_tui.sweeps.picture import picture_of
from mnist_tui.sweeps.plan import plan, several_values
from mnist_tui.sweeps.record import Sweep, delete_sweep, find
from tests.support import OWN_MODEL, flags, lines, run_command, survivors
from tests.ui.driving import running


@pytest.mark.parametrize(
    ("name", "typed", "values"),
    [
        ("lr", "0.01, 1e-1,", ["0.01", "0.1"]),
        ("hidden", "256,64", ["256,64"]),
        ("hidden", "256,64; 32", ["256x64", "32"]),
        ("activation", "relu,Tanh", ["relu", "tanh"]),
        ("name", "a,b", ["a,b"]),
        ("dataset", "cats,dogs", ["cats,dogs"]),
    ],
)
def test_several_values_are_told_from_one(name, typed, values):
    assert several_values(name, typed) == values


@pytest.mark.parametrize(
    ("name", "typed"),
    [("train_size", "1,000"), ("dropout", "0,05"), ("seed", "1,7"), ("lr", "1,x")],
)
def test_a_comma_within_a_number_starts_no_sweep(name, typed):
    with pytest.raises(SettingError):
        several_values(name, typed)


@pytest.mark.parametrize(
    ("varied", "is_log", "names", "labels"),
    [
        (["lr=0.001,0.01,0.1"], True, [], [""]),
        (["train-size=100,1000,3000"], True, [], [""]),
        (["epochs=1,4,7,10"], False, [], [""]),
        (["weight-decay=0.01,0,0.0001,0.001"], False, ["0", "0.0001", "0.001", "0.01"], [""]),
        (["activation=relu,tanh", "lr=1,2"], False, [], ["activation=relu", "activation=tanh"]),
        (["activation=relu,tanh"], False, ["relu", "tanh"], [""]),
    ],
)
def test_the_bottom_axis_suits_the_values(varied, is_log, names, labels):
    combinations = plan({}, varied, 2)
    for each in combinations:
        each.results += [Epoch(1, 0, 0, 0, 0, 0, 0, 0, 0, share) for share in (0.5, 0.7)]
    picture = picture_of(combinations)
    assert (picture.is_log, picture.names) == (is_log, names)
    assert [line.label for line in picture.lines] == labels
    assert all(mean == pytest.approx(0.6) for line in picture.lines for _, mean in line.means)


async def test_a_sweep_is_named_listed_once_charted_exported_and_opened(small, tmp_path, capsys):
    words = ["sweep", *flags(small.changed({"batch_size": 16})), "--vary=train-size=16,160,all"]
    words += ["--seeds=2", "--jobs=1"]
    _, out, _ = run_command(capsys, *words)
    assert "Validation accuracy against train-size" in out and re.search(
        "(30|50) +100 +(200|300)", out
    )
    assert "train-size=16 had 3 steps" in out and "train-size=all had" not in out

    events = lines(capsys, *words)
    assert events[-1]["sweep"] == "train-size-sweep-1"
    assert len(run_command(capsys, "runs")[1].splitlines()) == 2
    assert [each["sweeps"] for each in lines(capsys, "runs")] == [["train-size-sweep-1"]] * 6

    best = store.rename(store.find(events[-1]["run"]), "renamed")
    scores = sorted(each["test_accuracy"] for each in events if each["event"] == "run")
    run_command(capsys, "resume", "renamed", "--epochs=4")  # which must not change the sweep
    for ending in ("csv", "png", "svg", "html"):
        assert run_command(capsys, "export", "train-size-sweep-1", tmp_path / f"s.{ending}")[0] == 0
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert sorted(float(row["test_accuracy"]) for row in rows) == scores
    assert Image.open(tmp_path / "s.png").width > 1000
    assert "against train-size" in (tmp_path / "s.svg").read_text(encoding="utf-8")
    assert "Too few steps" in (tmp_path / "s.html").read_text(encoding="utf-8")

    async with running(small, size=(80, 24)) as ui:
        await ui.press("5")
        assert "train-size: 6 runs" in ui.text() and "-seed" not in ui.text()
        await ui.press("down", "enter")
        assert "accuracy against train-size" in ui.text() and "Too few steps" in ui.text()
        await ui.press(*["down"] * (4 + best.info().settings.seed), "enter")
        assert ui.app.screen is ui.app.main and ui.run.name == "renamed"
        await ui.press("5", "down", "delete", "y")
        assert [run.folder for run in store.summaries()] == [best] and "sweep" not in ui.text()


async def test_values_typed_in_the_form_are_the_commands_sweep_though_paused_and_left(
    small, capsys
):
    settings = small.changed({"batch_size": 4, "epochs": 6})
    async with running(settings, size=(80, 24)) as ui:
        await ui.fill("lr", "0.001,0.01")
        await ui.fill("seed", "0,1")
        assert "space sweeps 2 recipes, with 2 seeds each" in ui.text()
        await ui.press("space")
        await ui.until(lambda: ui.session.sweep.shown)
        await ui.burst("space", "space")  # before it has a run
        await ui.until(lambda: ui.run and ui.run.step)
        await ui.press("space")
        await ui.until(lambda: not ui.session.sweep.is_writing(find("lr-sweep-1")))
        assert "PAUSED" in ui.text()
    assert Sweep.open(find("lr-sweep-1")).state == "stopped"

    async with running(small, size=(80, 24)) as ui:
        await ui.until("lr-sweep-1 is unfinished")
        await ui.press("c")
        await ui.until("FINISHED  4/4")
        assert "lr 0.01 (best)" in ui.text() and "lr 0.001" in ui.text()
    words = ["sweep", *flags(settings), "--vary=lr=0.001,0.01", "--seeds=2"]
    assert "lr-sweep-1: 4 runs, of which 4 done already" in run_command(capsys, *words)[2]
    assert len(store.summaries()) == 4


async def test_a_sweep_that_is_refused_says_why_and_leaves_nothing(small, capsys):
    async with running(small, size=(80, 24)) as ui:
        await ui.fill("train_size", "100,5000")
        await ui.press("space")
        await ui.until("must be at most the 900 images")
        assert ui.session.space == "Sweep"
    assert "No runs yet" in run_command(capsys, "runs")[2]


def test_a_sweep_keeps_its_results_through_new_code_and_further_training(small, tmp_path, capsys):
    (net := tmp_path / "net.py").write_text(OWN_MODEL)
    model = f"--model={net}:Net"
    words = ["sweep", f"--dataset={small.dataset}", model, "--preset=tutorial", "--epochs=1"]
    words += ["--vary=lr=0.01,1e6", "--label-smoothing=0.1", "--seeds=1", "--jobs=1"]
    _, out, _ = run_command(capsys, *words)
    assert "✗ diverged" in out and "lr=1000000 had" not in out
    first = Sweep.open(find("lr-sweep-1")).best

    run_command(capsys, "resume", first.folder.name, model, "--epochs=2")
    assert "of which 2 done" in run_command(capsys, "resume", "lr-sweep-1", model)[2]
    assert first.folder.name in run_command(capsys, "runs")[1]

    net.write_text(OWN_MODEL.replace("relu", "tanh"))
    assert "other images, labels or code" in run_command(capsys, "resume", "lr-sweep-1", model)[2]
    assert lines(capsys, *words)[-1]["sweep"] == "lr-sweep-2"
    assert Sweep.open(find("lr-sweep-1")).best.last == first.last
    assert len(delete_sweep(find("lr-sweep-1"))) == 1 and first.folder.path.exists()

    store.delete(Sweep.open(find("lr-sweep-2")).runs[1].folder)
    run_command(capsys, "export", "lr-sweep-2", tmp_path / "s.html")
    page = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert "has not finished" in page and "every seed" not in page


async def test_looking_at_a_sweep_stops_nothing_and_a_sweep_ends_with_its_app(small, capsys):
    lines(capsys, "sweep", *flags(small), "--vary=lr=0.01,0.1", "--seeds=1", "--jobs=1")
    async with running(small.changed({"epochs": 10_000, "lr": 0.001})) as ui:
        await ui.press("space")
        await ui.until("TRAINING")
        await ui.press("5", "down", "enter")
        assert ui.app.screen.name == "sweep" and "TRAINING" in ui.text()
        assert ui.session.space == "Pause"

        await ui.press("escape")
        await ui.fill("momentum", "0,0.1")
        await ui.press("r")
        await ui.until(lambda: ui.run and ui.run.info.sweep_data and ui.run.step)
        await ui.press("5", "end", "enter")
        assert ui.app.screen.name == "runs" and ui.session.sweep.is_training
        command = ui.session.sweep._command.process
        family = [psutil.Process(command.pid), *psutil.Process(command.pid).children()]
        command.stdin.close()  # as the system does for an app that is killed
        assert survivors(family, seconds=30) == []
    assert Sweep.open(find("momentum-sweep-1")).state == "stopped"

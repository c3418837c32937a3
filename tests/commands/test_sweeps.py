import subprocess
import sys
from pathlib import Path

import pytest

from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.sweeps.jobs import check_code, list_jobs
from mnist_tui.sweeps.plan import plan
from tests.support import OWN_MODEL, flags, json_lines, run_command, train

SCRIPT = Path(sys.executable).with_name("mnist-tui")


def test_chosen_widths_hold_for_every_model_and_others_are_each_models_own():
    def widths(chosen):
        return [each.settings.hidden for each in plan(chosen, ["model=mlp,cnn"], 1)]

    assert widths({"hidden": (8, 8)}) == [(8, 8), (8, 8)]
    assert widths({}) == [(512, 256, 128, 64), (16, 32)]


@pytest.mark.parametrize(
    ("varied", "first"),
    [
        (["lr=0.1,0.2"], "sweep-lr=0.1-seed0"),
        (["label-smoothing=0,0.1", "weight-decay=0,0.01"], "sweep-0-0-seed0"),
        (["loss=cross-entropy", "schedule=one-cycle", "scaling=standard", "lr=1,2"], "~1-seed0"),
    ],
)
def test_every_run_gets_a_name_of_its_own(cached_mnist, varied, first):
    names = [job.settings.name for job in list_jobs(plan({}, varied, 2), 2)]
    assert len(set(names)) == len(names) and names[0].endswith(first)


def test_two_sweeps_at_once_share_the_work_and_run_no_file_that_lies_about(small, tmp_path):
    (tmp_path / "signal.py").write_text("open('ran', 'w')")
    words = [
        SCRIPT,
        "sweep",
        *flags(small),
        "--vary=lr=0.01,0.1",
        "--seeds=2",
        "--epochs=9",
        "--json",
        "--jobs=1",
    ]
    sweeps = [subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json_lines(each.communicate()[0])[-1] for each in sweeps)
    runs = store.summaries()
    assert first == second and len(runs) == 4 and not (tmp_path / "ran").exists()
    winners = [run for run in runs if run.info.settings.lr == 0.1]
    named = store.summarise(store.find(first["run"]))
    assert named.last.validation_accuracy == max(run.last.validation_accuracy for run in winners)
    assert all(run.folder.kept_steps()[-1] == 9 * 15 for run in runs)
    assert all(len(run.folder.kept_steps()) <= 2 for run in runs)


def test_runs_of_two_versions_of_a_model_are_never_ranked_together(small, tmp_path):
    (file := tmp_path / "net.py").write_text(OWN_MODEL)
    settings, seen = small.changed({"model": f"{file}:Net"}), {}
    check_code(store.summarise(train(settings, 1).folder), seen)
    file.write_text(OWN_MODEL.replace("relu", "tanh"))
    with pytest.raises(InputError, match="edited during the sweep"):
        check_code(store.summarise(train(settings, 1).folder), seen)


def test_a_users_dropout_is_swept_and_an_edited_import_is_trained_again(small, tmp_path, capsys):
    (tmp_path / "parts.py").write_text("WIDTH = 16")
    (tmp_path / "net.py").write_text(
        "from torch.nn import *\nfrom parts import WIDTH\n"
        "def Net(dropout=0.5):\n"
        "    return Sequential(Flatten(), Linear(784, WIDTH), Dropout(dropout), Linear(WIDTH, 10))"
    )
    words = ["sweep", f"--dataset={small.dataset}", f"--model={tmp_path}/net.py:Net", "--epochs=1"]
    words += ["--seeds=1", "--jobs=1"]
    run_command(capsys, *words, "--vary=dropout=0,0.9")
    none, most = sorted(store.summaries(), key=lambda run: run.info.settings.dropout)
    assert none.last.train_loss < most.last.train_loss
    assert "2 done already" in run_command(capsys, *words, "--vary=dropout=0,0.9")[2]
    (tmp_path / "parts.py").write_text("WIDTH = 17")
    assert "0 done already" in run_command(capsys, *words, "--vary=dropout=0")[2]
    status, _, err = run_command(capsys, *words, "--vary=hidden=8,9")
    assert status == 2 and "has no such parameter" in err and len(store.summaries()) == 3

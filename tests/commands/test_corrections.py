"""A file of corrections: how it finds its images, what it does to a run, and making one by keys."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import mnist_tui
from mnist_tui.analysis.selection import Selection
from mnist_tui.data.catalogue import load_dataset
from mnist_tui.data.corrections import Place, corrected, decision
from mnist_tui.data.corrections_file import read_table, write_corrections
from mnist_tui.data.dataset import Correction
from mnist_tui.data.splits import parts_of
from mnist_tui.errors import InputError
from mnist_tui.runs import store
from mnist_tui.settings.definition import Settings
from mnist_tui.system.storage import cache_folder
from tests.support import flags, lines, outcome, run_command, stored, write_folders
from tests.ui.driving import running

RECIPE = {"preset": "tutorial", "hidden": "16", "lr": 0.05, "epochs": 3, "threads": 1}


@pytest.fixture
def root(tmp_path, mnist):
    """Zeros, ones and twos. train/0/0000.png is the first of each split."""
    for name, split, count in (("train", mnist.train, 150), ("test", mnist.test, 45)):
        chosen = np.flatnonzero(split.labels < 3)[:count]
        chosen = chosen[np.argsort(split.labels[chosen], kind="stable")]
        write_folders(tmp_path / "digits" / name, split.images[chosen], split.labels[chosen])
    return tmp_path / "digits"


def labels_by_file(data):
    return {
        record["file"].decode(): data.about.classes[label]
        for split in (data.train, data.test)
        for record, label in zip(split.sources, split.labels, strict=True)
    }


def applied(root, table):
    return labels_by_file(corrected(load_dataset(str(root)), table))


def test_a_file_written_by_hand_gives_the_run_that_moving_the_files_would(root, tmp_path):
    (table := tmp_path / "fixes.csv").write_text(
        "Action;File;Label;why\r\n"
        "relabel;train/0/0000.png;2.0;it is a two\r\n"
        f"DROP;{root}/train/0/0001.png\r\n"
        "drop;digits\\test\\0\\0000.png\r\n"
        ";train/0/0002.png;1;not decided\r\n"
        "drop;train/0/0003.png\r\n"
        "keep;train/0/0003.png\r\n\r\n",
        encoding="utf-8-sig",
    )
    expected = labels_by_file(load_dataset(str(root))) | {"train/0/0000.png": "2"}
    del expected["train/0/0001.png"], expected["test/0/0000.png"]
    run = mnist_tui.train(dataset=root, corrections=table, **RECIPE)
    assert labels_by_file(stored(run.history.folder).data()) == expected
    assert run.history.info.train_size == 149 and len(run.history.labels) == 44


def test_mnist_is_corrected_by_row(cached_mnist, mnist, tmp_path):
    file = mnist.test.sources["file"][0].decode()
    (table := tmp_path / "fixes.csv").write_text(f"file,row,action,label\n{file},948,relabel,9\n")
    fixed = corrected(mnist, table)
    assert np.flatnonzero(fixed.test.labels != mnist.test.labels).tolist() == [947]
    assert (mnist.test.labels[947], fixed.test.labels[947]) == (8, 9)


def test_a_decision_follows_its_image_and_never_lands_on_a_twin(root, tmp_path):
    shutil.copy(root / "train/0/0001.png", root / "train/1/twin.png")
    data = load_dataset(str(root))
    at = {record["file"].decode(): n for n, record in enumerate(data.train.sources)}
    write_corrections(
        table := tmp_path / "fixes.csv",
        [
            decision(data, Place("train", at["train/0/0000.png"]), "relabel", "2"),
            decision(data, Place("train", at["train/1/twin.png"]), "drop"),
        ],
    )
    (root / "train/0/0000.png").rename(root / "test/0/moved.png")
    (root / "train/0/0002.png").rename(root / "train/0/0000.png")
    (root / "train/1/twin.png").rename(root / "train/1/renamed.png")
    found = applied(root, table)
    assert (found["test/0/moved.png"], found["train/0/0000.png"]) == ("2", "0")
    assert "train/0/0001.png" in found and "train/1/renamed.png" not in found

    (root / "train/1/renamed.png").unlink()
    data = corrected(load_dataset(str(root)), table)
    assert "train/0/0001.png" in labels_by_file(data)
    assert "No image matches 1 correction: train/1/twin.png" in data.notes[-1]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("file,label\na.png,1", "must name a column action"),
        ("file,action\na.png,relable", r"row 2: .*did you mean relabel"),
        ("file,action\na.png,relabel", "needs a label"),
        ("file,row,action\na.png,first,drop", "row must be a whole number"),
        ("file,action,label\ntrain/0/0000.png,relabel,cat", "no class 'cat'"),
        ('file,action\n"a.png,drop\nb.png,drop', "unexpected end"),
        ("file,action,key\na.png,drop,1.2E+19", "key has been changed"),
        ("", "empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(root, tmp_path, text, problem):
    (tmp_path / "fixes.csv").write_text(text)
    with pytest.raises(InputError, match=problem):
        applied(root, tmp_path / "fixes.csv")


def test_a_run_keeps_its_corrections_and_every_result_counts_the_test_labels(
    root, tmp_path, capsys
):
    (table := tmp_path / "fixes.csv").write_text(
        "file,action,label\ntest/0/0000.png,relabel,1\ntrain/0/0000.png,drop\ngone.png,drop\n"
    )
    mnist_tui.train(dataset=root, name="before", **RECIPE)
    run = mnist_tui.train(dataset=root, corrections=table, name="after", **RECIPE)
    mnist_tui.train(dataset=root, corrections=table, name="twin", **RECIPE)
    table.write_text("file,action\ntrain/0/0005.png,drop\n")
    (root / "train/0/0000.png").rename(root / "train/0/later.png")
    shutil.rmtree(cache_folder())
    fork = run.fork(epoch=1)
    assert outcome(fork.history.folder) == outcome(run.history.folder)

    said = "Corrections changed 1 test label"
    assert said in repr(fork.resume(4)) and "No image matches 1 correction" in repr(run)
    assert said in run_command(capsys, "evaluate", "after")[2]
    assert said in " ".join(run_command(capsys, "compare", "after", "twin")[1].split())
    assert "(1 changed)" in " ".join(run_command(capsys, "compare", "before", "after")[1].split())
    assert "corrections 2 (1 in test)" in run_command(capsys, "runs")[1]
    assert lines(capsys, "runs")[0]["corrections"]["test_relabelled"] == 1
    run.export(tmp_path / "report.html")
    assert said in (tmp_path / "report.html").read_text(encoding="utf-8")


async def test_the_whole_loop_takes_a_key_for_each_suspect(root, home):
    wrong = ["train/0/0003.png", "train/0/0004.png", "train/0/0005.png", "test/0/0001.png"]
    for name in wrong:
        (root / name).rename(root / name.replace("/0/", "/1/"))
    Image.new("L", (28, 28)).save(root / "train/2/blank.png")
    files = {file: file.read_bytes() for file in root.rglob("*.png")}
    run = mnist_tui.train(dataset=root, **RECIPE | {"epochs": 8})
    suspects = [each for each in run.audit() if each.finding == "label"]
    count = len(suspects)

    async with running(folder=run.history.folder, size=(80, 24)) as ui:
        browser = ui.session.browser
        await ui.press("s")
        await ui.until(f" {count} left")
        first = browser.split, browser.sample
        await ui.press("d", "d", "u", "u")
        assert (browser.split, browser.sample) == first and f" {count} left" in ui.text()
        await ui.press("2")
        assert len({each.split for each in suspects}) == 2
        for left, suspect in zip(range(count, 0, -1), suspects, strict=True):
            assert (browser.split, browser.sample) == (suspect.split, suspect.index)
            assert f" {left} left" in ui.text() and f"→ {suspect.suggested}?" in ui.text()
            await ui.press(
                "l" if browser.source(browser.sample).replace("/1/", "/0/") in wrong else "k"
            )
        assert "Nothing is left" in ui.text()

    async with running(folder=run.history.folder, size=(80, 24)) as ui:
        await ui.press("s")
        await ui.until("Nothing is left")
        await ui.show("odd")
        await ui.until("1 left")
        await ui.press("d", "t")
        await ui.until("under the newer run's labels (1")
        assert ui.app.screen.name == "compare" and ui.session.shown.pair[0].name == run.name
        after = labels_by_file(stored(ui.run.folder).data())

    assert [after[name.replace("/0/", "/1/")] for name in wrong] == ["0"] * 4
    assert "train/2/blank.png" not in after
    assert files == {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
    (table,) = (home / "corrections").iterdir()
    rows = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))
    assert len(rows) == count + 1
    kept = {str(root / row["file"]) for row in rows}
    assert not kept & {str(each.source.file) for each in mnist_tui.open_run("latest").audit()}


async def test_decisions_join_the_users_own_file_and_keep_its_columns(root, tmp_path):
    (table := tmp_path / "mine.csv").write_text(
        "why;file;action;label\nsure;test/0/0000.png;relabel;2\n"
    )
    run = mnist_tui.train(dataset=root, corrections=table, **RECIPE)
    async with running(folder=run.history.folder) as ui:
        await ui.until("relabelled 2")
        await ui.press("e", "d", "escape")  # which is no decision, within the form
        await ui.press("k", "g", "1", "enter")
    assert table.read_text(encoding="utf-8-sig").splitlines()[1] == "sure;test/0/0000.png;relabel;2"
    found = applied(root, table)
    assert (found["test/0/0000.png"], found["test/0/0001.png"]) == ("2", "1")


def test_a_renamed_copy_does_not_overrule_its_twin(root, tmp_path):
    shutil.copy(root / "train/0/0000.png", root / "train/0/copy.png")
    data = load_dataset(str(root))
    at = {record["file"].decode(): n for n, record in enumerate(data.train.sources)}
    choices = {"train/0/copy.png": "drop", "train/0/0000.png": "keep"}
    table = tmp_path / "fixes.csv"
    write_corrections(table, [decision(data, Place("train", at[k]), v) for k, v in choices.items()])
    (root / "train/0/copy.png").rename(root / "train/0/zcopy.png")
    found = applied(root, table)
    assert "train/0/0000.png" in found and "train/0/zcopy.png" not in found


def test_a_drop_leaves_the_rest_of_a_subset_as_it_was(mnist, tmp_path):
    settings = Settings(train_size=1000, validation=0.1)
    before = parts_of(mnist, settings)
    gone = int(before["train"].positions[5])
    write_corrections(tmp_path / "f.csv", [decision(mnist, Place("train", gone), "drop")])
    after = parts_of(corrected(mnist, tmp_path / "f.csv"), settings)
    for name, shared in (("train", 999), ("validation", 6000)):
        rows = [each[name].split.sources["row"][each[name].positions] for each in (before, after)]
        assert len(np.intersect1d(*rows)) == shared


def test_a_run_and_a_sweep_outlast_a_renamed_class_and_later_decisions(root, tmp_path, capsys):
    (table := tmp_path / "fixes.csv").write_text("file,action,label\ntrain/0/0000.png,relabel,2\n")
    run = mnist_tui.train(dataset=root, corrections=table, **RECIPE)
    words = flags(run.settings.changed({"name": "sw", "epochs": 1}))
    lines(capsys, "sweep", *words, "--vary=lr=0.1,0.2", "--seeds=1", "--jobs=1")
    table.write_text("file,action\ntrain/0/0005.png,drop\n")
    store.delete(store.find("sw-lr=0.2-seed0"))
    assert "sw: 2 runs, of which 1 done" in run_command(capsys, "resume", "sw")[2]
    assert store.find("latest").info().data.corrected.relabelled == 1
    assert store.find("latest").info().settings.corrections == str(table)

    for split in ("train", "test"):
        (root / split / "2").rename(root / split / "two")
    shutil.rmtree(cache_folder())
    assert outcome(run.fork(epoch=1).history.folder) == outcome(run.history.folder)


async def test_a_second_round_keeps_the_first_though_its_file_has_gone(root, tmp_path):
    for name in ("0000a.png", "0000b.png"):
        shutil.copy(root / "test/0/0000.png", root / "test/0" / name)
    table = tmp_path / "fixes.csv"
    table.write_text("file;action\ntest/0/0000a.png;drop;a stray cell\n")
    extended = read_table(table)
    extended.add(Correction("x.png", 1, "keep"))
    assert len(extended.corrections(table)) == 2
    run = mnist_tui.train(dataset=root, corrections=table, **RECIPE)
    table.unlink()
    async with running(folder=run.history.folder) as ui:
        await ui.show("right")
        await ui.press("n", "d")
        assert f"right: {len(ui.session.browser.indices) - 1} left" in ui.text()
    assert [name for name in applied(root, table) if "test/0/0000" in name] == ["test/0/0000.png"]
    (root / "test/0/0000b.png").unlink()
    assert "test/0/0000.png" in applied(root, table)


def test_a_change_of_mind_on_a_moved_copy_leaves_its_twin_alone(root, tmp_path):
    shutil.copy(root / "train/0/0000.png", root / "train/1/copy.png")
    decisions = []
    for name, action in (("copy.png", "drop"), ("z.png", "keep")):
        (root / "train/1/copy.png").rename(root / "train/1" / name)
        data = load_dataset(str(root))
        position = data.train.sources["file"].tolist().index(f"train/1/{name}".encode())
        decisions.append(decision(data, Place("train", position), action))
    write_corrections(tmp_path / "fixes.csv", decisions)
    assert {"train/0/0000.png", "train/1/z.png"} <= applied(root, tmp_path / "fixes.csv").keys()


async def test_after_a_skip_the_suspects_still_come_worst_first_from_every_split(root, home):
    for name in ("train/0/0003", "train/0/0004", "train/0/0005", "test/0/0001", "test/0/0002"):
        (root / f"{name}.png").rename(root / f"{name.replace('/0/', '/1/')}.png")
    run = mnist_tui.train(dataset=root, **RECIPE | {"epochs": 8})
    ranked = [(each.split, each.index) for each in run.audit() if each.finding == "label"]
    skipped, second, *_ = (each for each in ranked if each[0] == ranked[0][0])
    others = [each for each in ranked if each not in (skipped, second)]

    async with running(folder=run.history.folder) as ui:
        await ui.press("s")
        await ui.until(f" {len(ranked)} left")
        await ui.press("n")
        offered = []
        for _ in ranked:
            offered.append((ui.session.browser.split, ui.session.browser.sample))
            await ui.press("k")
    assert offered == [second, *others, skipped]

    shutil.rmtree(home / "corrections")
    async with running(folder=run.history.folder, size=(80, 24)) as ui:
        browser = ui.session.browser
        await ui.press("s")
        await ui.until(f" {len(ranked)} left")
        seen = set()
        for _ in ranked:
            seen.add((browser.split, browser.sample))
            await ui.press("n")
        assert seen == set(ranked)

        await ui.press("s", "p", "k")  # Deciding further down skips nothing.
        assert (browser.split, browser.sample) == ranked[0]

        browser.select(Selection("suspect", true=1))
        misfiled = browser.undecided
        assert {each.label for each in misfiled} == {"1"}
        assert {each.split for each in misfiled} == {"train", "test"}
        await ui.press(*"k" * len(misfiled))
        assert {(each.split, each.index) for each in misfiled} <= browser.findings.decided.keys()


async def test_each_lap_of_skips_takes_in_three_splits_and_the_count_is_of_them_all(root, mnist):
    chosen = np.flatnonzero(mnist.test.labels < 3)[-30:]
    write_folders(root / "val", mnist.test.images[chosen], mnist.test.labels[chosen])
    for split in ("train", "val", "test"):
        min((root / split / "0").iterdir()).rename(root / split / "1" / "misfiled.png")
    run = mnist_tui.train(dataset=root, **RECIPE | {"epochs": 8})
    suspects = {(each.split, each.index) for each in run.audit() if each.finding == "label"}
    assert {split for split, _ in suspects} == {"train", "validation", "test"}

    async with running(folder=run.history.folder) as ui:
        browser = ui.session.browser
        await ui.press("s")
        await ui.until(f" {len(suspects)} left")
        for _ in range(3):
            seen = set()
            for _ in suspects:
                seen.add((browser.split, browser.sample))
                split = "" if browser.split == "test" else f"{browser.split}: "
                assert f" {split}{browser.finding.remark} · {len(suspects)} left " in ui.text()
                await ui.press("n")
            assert seen == suspects


async def test_a_small_screen_keeps_the_suggestion_and_the_count_of_suspects(root):
    for split in ("train", "test"):
        (root / split / "0").rename(root / split / "zero, or a round letter")
    misfiled = root / "train" / "1" / f"{'long ' * 12}name.png"
    min((root / "train" / "zero, or a round letter").iterdir()).rename(misfiled)
    run = mnist_tui.train(dataset=root, **RECIPE | {"epochs": 8})
    suspects = [each for each in run.audit() if each.finding == "label"]
    assert suspects[0].source.file == misfiled

    async with running(folder=run.history.folder, size=(80, 24)) as ui:
        await ui.press("s")
        await ui.until(" left ")
        (border,) = (line for line in ui.text().splitlines() if " left " in line)
        assert "→ zero" in border and f"er · {len(suspects)} left " in border

        await ui.press("2")
        await ui.until(f".png · {suspects[0].remark} · {len(suspects)} left, ")

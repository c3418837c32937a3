"""A run's recipe as a page of plain PyTorch, which has no need of this package."""

import ast
import os
import re
import textwrap
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from mnist_tui.data.built_in.recognition import FASHION
from mnist_tui.data.catalogue import read_again
from mnist_tui.data.splits import TEST_SHARE
from mnist_tui.errors import InputError
from mnist_tui.export.request import Request
from mnist_tui.runs.differences import repeatable
from mnist_tui.runs.history import History
from mnist_tui.settings.architectures import FEATURES, PRETRAINED, ModelFile
from mnist_tui.settings.definition import Settings
from mnist_tui.settings.losses import LOSSES
from mnist_tui.settings.schedules import WARM_UP
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import percent

UNREAD_BY_TORCHVISION = {b"jfif", b"heic", b"heif", b"gif"}
TORCHVISION_SETS = {"mnist": "MNIST", "fashion-mnist": "FashionMNIST"}


def _folders(run: History, gaps: list[str]) -> tuple[dict[str, str], list[str]] | None:
    """If ImageFolder can read the run's data as it lies: each split's folder, and each class's."""
    homes: dict[str, set[str]] = defaultdict(set)
    names: dict[int, set[str]] = defaultdict(set)
    with suppress(InputError):
        data = read_again(run.info.data, run.settings.dataset)
        is_alike = data.has_sources and data.about.classes == run.info.data.classes
        for kind in ("train", "test") if is_alike else ():
            labels = data.splits[kind].labels.tolist()
            table = data.splits[kind].sources
            assert table is not None
            folders = np.char.rpartition(table["file"], os.fsencode(os.sep))[:, 0].tolist()
            for file, label in set(zip(folders, labels, strict=True)):
                place = Path(os.fsdecode(file))
                homes[kind].add(place.parent.as_posix())
                names[label].add(place.name)
            endings = {name.rpartition(b".")[2].lower() for name in table["file"].tolist()}
            if odd := sorted(map(os.fsdecode, endings & UNREAD_BY_TORCHVISION)):
                gaps.append(f"the {kind} pictures that end in {', '.join(odd)}. It skips them")
    classes = [name for label in sorted(names) for name in names[label]]
    if (
        len(set(classes)) != len(run.info.data.classes)
        or len(classes) != len(names)
        or "" in classes
    ):
        return None
    if any(len(each) > 1 for each in homes.values()):
        return None
    return {kind: each.pop() for kind, each in homes.items()}, classes


def _constructor(run: History, settings: Settings, file: ModelFile) -> str:
    """The call that made a user's model, read from its stored source without running it."""
    shape = run.info.data.input.shape
    count = len(run.info.data.classes)
    known: dict[str, object] = {"classes": count, "num_classes": count, "shape": shape}
    known |= {"in_channels": shape[0], "dropout": settings.dropout}
    known["hidden"] = (
        list(settings.hidden) if settings.hidden[1:] else next(iter(settings.hidden), None)
    )
    wanted: set[str] = set()
    with suppress(OSError, SyntaxError, StopIteration):
        tree = ast.parse((run.folder.code_folder / next(iter(run.info.code))).read_bytes())
        node = next(each for each in tree.body if getattr(each, "name", "") == file.name)
        makers = (n for n in ast.walk(node) if isinstance(n, ast.FunctionDef))
        maker = next(each for each in makers if each.name in (file.name, "__init__"))
        wanted = {each.arg for each in (*maker.args.args, *maker.args.kwonlyargs)}
        hidden = [each for each in maker.args.args if each.arg == "hidden"]
        defaults = dict(zip(maker.args.args[::-1], maker.args.defaults[::-1], strict=False))
        hints = " ".join(ast.dump(n) for each in hidden for n in (each, defaults.get(each)) if n)
        if settings.hidden and re.search("list|tuple|sequence", hints.lower()):
            known["hidden"] = list(settings.hidden)
    given = (f"{k}={v!r}" for k, v in known.items() if k in wanted and v is not None)
    return f"{file.name}({', '.join(given)})"


def content(request: Request) -> bytes:
    run = request.run
    (settings, edits) = repeatable(request.run)
    about = run.info.data
    own = settings.own_model
    gaps: list[str] = []
    built_in = TORCHVISION_SETS.get(settings.dataset)
    homes = {"train": "train", "test": "test"}
    classes = list(about.classes)
    if not built_in and (found := _folders(run, gaps)):
        homes, classes = found
        if Path(settings.dataset).is_file():
            gaps.append(f"an archive. Unpack {Path(settings.dataset).name}, and give its folder")
        if homes["train"] == homes["test"]:
            gaps.append(f"the run's own test split. It holds out a random {TEST_SHARE:.0%}")
    elif not built_in:
        classes = list("0123456789") if about.classes == FASHION.classes else classes
        gaps.append(
            f"the form of {Path(settings.dataset).name}. Give it a folder with train/ and test/, "
            "each holding a folder of pictures for every class"
        )
    if not built_in and about.input.levels not in (None, (0, 255)):
        gaps.append("pixels that are not bytes. It reads 8-bit pictures")
    if any("unreadable picture" in note for note in about.notes):
        gaps.append("the skipping of pictures that can't be read. Remove those first")
    if edits:
        gaps.append(f"the edits made on the way: {edits}")
    if settings.patience:
        gaps.append("early stopping. It trains for as many epochs as the run did")
        settings = settings.changed({"epochs": max(1, len(run.epochs))})
    if own:
        where = "a net.py that defines Net" if own.is_object else own.path.name
        own = ModelFile(Path("net.py"), "Net") if own.is_object else own
        gaps.append(f"the model's code. Put {where} beside it, and see that it returns logits")
    if settings.is_transfer and settings.weights != "hub":
        gaps.append(f"{Path(settings.weights).name}. It takes the pretrained weights from the hub")
    for gap in gaps:
        request.note(f"The script can't carry {gap}.")

    result = f", which scored {percent(run.last.test_accuracy)}" if run.last else ""
    remarks = [
        f"The recipe of run {run.name}{result}.",
        *(f"It can't carry {gap}." for gap in gaps),
    ]
    plan = settings.plan(len(classes), about.input.shape)
    environment = Environment(
        loader=PackageLoader("mnist_tui.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["repr"] = repr  # users' text goes in through this, or as a comment
    module = own.path.stem if own else ""
    text = environment.get_template("train.py.jinja").render(
        remarks=[line for remark in remarks for line in textwrap.wrap(plain(remark), 86)],
        s=settings,
        used=settings.in_use(),
        info=run.info,
        input=about.input,
        built_in=built_in,
        homes=homes,
        classes=classes,
        layers=plan and plan.code(),
        own=own
        and (
            module if module.isidentifier() else "net",
            own.name,
            _constructor(run, settings, own),
        ),
        loss=LOSSES[settings.loss],
        constants={"warm_up": WARM_UP, "test": TEST_SHARE, "hub": PRETRAINED, "features": FEATURES},
    )
    return text.encode()

"""A run's recipe as a page of plain PyTorch, which has no need of this package."""

import os
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mnist_tui.data.built_in.recognition import FASHION
from mnist_tui.data.features import hub
from mnist_tui.data.pictures.opening import is_picture
from mnist_tui.data.splits import TEST_SHARE, has_repeats
from mnist_tui.errors import InputError
from mnist_tui.export.request import Request
from mnist_tui.models.constructor import arguments_for, written_out
from mnist_tui.runs import older_formats
from mnist_tui.runs.differences import repeatable
from mnist_tui.settings.architectures import ModelFile
from mnist_tui.settings.losses import LOSSES
from mnist_tui.settings.schedules import WARM_UP
from mnist_tui.stored import StoredRun
from mnist_tui.text.escaping import plain
from mnist_tui.text.figures import percent

READ_BY_TORCHVISION = {"jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff", "webp"}
# What turns a batch of images into the input of a user's model.
LAYOUTS = {"images": "", "rgb": ".repeat(1, 3, 1, 1)", "rows": ".flatten(1)", "planes": "[:, 0]"}
TORCHVISION_SETS = {"mnist": "MNIST", "fashion-mnist": "FashionMNIST"}


@dataclass(frozen=True)
class _Folders:
    """Where the script looks for pictures."""

    homes: dict[str, str]  # the folder of "train", and that of "test"
    classes: list[str]  # as their folders are called


def _folders_as_they_lie(run: StoredRun, gaps: list[str]) -> _Folders | None:
    """None if ImageFolder can't read the run's data as it is."""
    try:
        data = run.with_todays_names(run.data(allow_gaps=True))
    except InputError:
        return None
    homes: dict[str, Counter[str]] = defaultdict(Counter)
    names: dict[int, Counter[str]] = defaultdict(Counter)
    for kind, split in (("train", data.train), ("test", data.test)):
        if split.sources is None:
            return None
        files = [os.fsdecode(file) for file in split.sources["file"].tolist()]
        folders = [file.rpartition(os.sep)[0] for file in files]
        for (folder, label), count in Counter(
            zip(folders, split.labels.tolist(), strict=True)
        ).items():
            if folder:
                homes[kind][Path(folder).parent.as_posix()] += count
                names[label][Path(folder).name] += count
        endings = {file.rpartition(".")[2].lower() for file in files if is_picture(file)}
        if odd := sorted(endings - READ_BY_TORCHVISION):
            gaps.append(f"the {kind} pictures that end in {', '.join(odd)}. It skips them")

    classes = _usual_folders([names[label] for label in sorted(names)])
    splits = _usual_folders([homes["train"], homes["test"]])
    if not (classes and splits) or len(set(classes)) != len(run.info.data.classes):
        return None
    return _Folders({"train": splits[0], "test": splits[1]}, classes)


def _usual_folders(groups: list[Counter[str]]) -> list[str] | None:
    """The folder that most of each group's pictures are in. A few may have moved to another's."""
    if not all(groups):
        return None
    usual = [group.most_common(1)[0][0] for group in groups]
    has_others = any(folder not in usual for group in groups for folder in group)
    return None if has_others else usual


def _folders(run: StoredRun, gaps: list[str]) -> _Folders:
    about = run.info.data
    source = Path(run.source)
    usual = _Folders({"train": "train", "test": "test"}, list(about.classes))
    if run.source in TORCHVISION_SETS:
        return usual
    if found := _folders_as_they_lie(run, gaps):
        if source.is_file():
            gaps.append(f"an archive. Unpack {source.name}, and give its folder")
        if found.homes["train"] == found.homes["test"]:
            gaps.append(f"the run's own test split. It holds out a random {TEST_SHARE:.0%}")
    else:
        gaps.append(
            f"the form of {source.name}. Give it a folder with train/ and test/, "
            "each holding a folder of pictures for every class"
        )
        if about.classes == FASHION.classes:  # whose files number them
            found = _Folders(usual.homes, list("0123456789"))
    if any(" masks (" in note for note in about.notes):
        gaps.append("the skipping of masks. Remove those first")
    identity = run.folder.identity(about)
    groups = [each.groups for each in identity.splits.values()] if identity else []
    if any(map(has_repeats, groups)):
        gaps.append("the keeping of repeats together, in any split that it holds out")
    elif run.info.settings.validation and any(each is not None for each in groups):
        gaps.append("the run's own validation split. It holds out as many other images")
    if about.input.levels not in (None, (0, 255)):
        gaps.append("pixels that are not bytes. It reads 8-bit pictures")
    if any("unreadable picture" in note for note in about.notes):
        gaps.append("the skipping of pictures that can't be read. Remove those first")
    return found or usual


def _own_model(run: StoredRun, file: ModelFile, gaps: list[str]) -> dict[str, str]:
    """How the script imports and makes a user's model."""
    info = run.info
    arguments = info.fit.arguments
    if arguments is None:
        parameters = older_formats.constructor_parameters(run.folder.code_folder, info, file.name)
        classes = len(info.data.classes)
        found = arguments_for(parameters, info.settings, classes, info.data.input.shape)
        arguments = written_out(found)

    where = file.path.name
    if file.is_object:
        where = "a net.py that defines Net"
        file = ModelFile(Path("net.py"), "Net")
    module = file.path.stem if file.path.stem.isidentifier() else "net"
    if info.fit.is_script or info.fit.arguments is None:  # older formats didn't note it
        # Importing a script would run its own training loop, and save over its user's weights.
        module = "model_only"
        where = f"{file.name}'s definition, with no training code, in a model_only.py"
    returns = "a logit for each class" if info.fit.has_one_output else "logits"
    gaps.append(f"the model's code. Put {where} beside it, and see that it returns {returns}")
    return {
        "module": module,
        "name": file.name,
        "call": f"{file.name}({arguments})",
        "layout": LAYOUTS[info.fit.layout],
    }


def content(request: Request) -> bytes:
    run = request.run.history
    settings, edits = repeatable(run)
    gaps: list[str] = []
    folders = _folders(request.run, gaps)
    if edits:
        gaps.append(f"the edits made on the way: {edits}")
    if settings.corrections:
        gaps.append("the corrections. It takes every image, with the label that its folder gives")
    if settings.patience:
        gaps.append("early stopping. It trains for as many epochs as the run did")
        settings = settings.changed({"epochs": max(1, len(run.epochs))})
    own = _own_model(request.run, settings.own_model, gaps) if settings.own_model else None
    if settings.in_use().get("weights", "hub") != "hub":
        gaps.append(f"{Path(settings.weights).name}. It takes the pretrained weights from the hub")
    for gap in gaps:
        request.note(f"The script can't carry {gap}.")

    result = f", which scored {percent(run.last.test_accuracy)}" if run.last else ""
    remarks = [f"The recipe of run {run.name}{result}."]
    remarks += [f"It can't carry {gap}." for gap in gaps]
    network = run.info.network
    plan = run.info.plan()
    environment = Environment(
        loader=PackageLoader("mnist_tui.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["repr"] = repr  # users' text goes in through this, or as a comment
    text = environment.get_template("train.py.jinja").render(
        remarks=[line for remark in remarks for line in textwrap.wrap(plain(remark), 86)],
        s=settings,
        used=settings.in_use(),
        info=run.info,
        input=run.info.data.input,
        network=run.info.network,
        revision=network and (network.revision or hub.REVISIONS.get(network.name, "main")),
        built_in=TORCHVISION_SETS.get(settings.dataset),
        homes=folders.homes,
        classes=folders.classes,
        layers=plan.code() if plan else None,
        own=own,
        loss=LOSSES[settings.loss],
        constants={"warm_up": WARM_UP, "test": TEST_SHARE},
    )
    return text.encode()

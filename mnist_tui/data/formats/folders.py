"""Picture files in a folder for each class, under any wrappers and any splits."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mnist_tui.data.dataset import MAX_CLASSES
from mnist_tui.data.formats.source import Kind, Pictures, Split, split_named
from mnist_tui.errors import InputError

MOSTLY = 0.9


@dataclass
class Folder:
    name: str
    own: list[str] = field(default_factory=list)  # pictures
    folders: dict[str, "Folder"] = field(default_factory=dict)  # those that hold any

    @property
    def pictures(self) -> list[str]:
        return self.own + [each for folder in self.folders.values() for each in folder.pictures]

    @property
    def unwrapped(self) -> "Folder":
        """Past any folders that hold just one other, short of a class's own."""
        inner = list(self.folders.values())
        return inner[0].unwrapped if len(inner) == 1 and inner[0].folders else self

    @property
    def holds_classes(self) -> bool:
        inner = self.unwrapped
        return len(inner.folders) > 1 and len(inner.own) <= (1 - MOSTLY) * len(inner.pictures)


def _tree(path: Path, pictures: list[str]) -> Folder:
    root, found = Folder(path.name), dict[str, Folder]()
    for picture in pictures:
        if (place := picture.rpartition(os.sep)[0]) not in found:
            folder = root
            for name in Path(place).parts[len(path.parts) :]:
                folder = folder.folders.setdefault(name, Folder(name))
            found[place] = folder
        found[place].own.append(picture)
    return root


def listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def _class_holders(folder: Folder, path: Path) -> dict[Kind, list[Folder]]:
    """For each split, the folders whose own folders are the classes."""
    folder = folder.unwrapped
    inner = list(folder.folders.values())
    if len(inner) < 2:
        raise InputError(f"{path}: a single class; put each class's pictures in its own folder")
    kinds = [split_named(each.name) for each in inner]
    if any(kind and each.holds_classes for each, kind in zip(inner, kinds, strict=True)):
        splits: dict[Kind, list[Folder]] = {}
        for each, kind in zip(inner, kinds, strict=True):
            if kind and each.folders:
                splits.setdefault(kind, []).append(each.unwrapped)
        others = [
            each for each, kind in zip(inner, kinds, strict=True) if not kind and each.holds_classes
        ]
        if "train" not in splits and len(others) == 1:  # as in images/ beside test/
            splits["train"] = [others[0].unwrapped]
        if "train" in splits or not others:
            return splits
    if all(kinds) or {"train", "test"} <= set(kinds):
        names = listed([each.name for each in inner])
        raise InputError(f"{path}: {names} hold no folder for each class")

    deep = [each for each in inner if each.holds_classes]
    if len(deep) == 1 and len(deep[0].pictures) >= MOSTLY * len(folder.pictures):
        return _class_holders(deep[0], path)
    lower = list(dict.fromkeys(name for each in deep for name in each.unwrapped.folders))
    if 2 * len(deep) >= len(inner) and len(lower) <= MAX_CLASSES:
        raise InputError(
            f"{path}: the classes could be {listed([each.name for each in inner])}; or "
            f"{listed(lower)}. For the first, move those folders into one called train. For the "
            f"second, name the folder that holds them, such as {deep[0].name}"
        )
    return {"train": [folder]}


def read_folders(path: Path, pictures: list[str]) -> dict[Kind, Split]:
    root = _tree(path, pictures)
    inner = root.unwrapped
    has_splits = any(split_named(name) and each.folders for name, each in inner.folders.items())
    is_train = inner.name.lower() == "train" and inner.holds_classes and not has_splits
    holders: dict[Kind, list[Folder]] = (
        {"train": [inner]} if is_train else _class_holders(root, path)
    )
    splits = {}
    for kind, folders in holders.items():
        classes = [
            (each.name, each.pictures) for folder in folders for each in folder.folders.values()
        ]
        images: Pictures = [picture for _, found in classes for picture in found]
        names = np.array([name for name, _ in classes])
        splits[kind] = Split(images, names.repeat([len(found) for _, found in classes]))
    return splits

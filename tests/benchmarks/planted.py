"""What `audit` finds of the copies and wrong labels planted among real photos.

Run it as `python -m tests.benchmarks.planted FOLDER`, which has a folder of .jpg files for each
class.
"""

import random
import shutil
import sys

from PIL import Image, ImageEnhance, ImageOps

import mnist_tui
from tests.benchmarks.harness import scratch_home

COPIES = 20  # of each kind
WRONG_LABELS = 30
choose = random.Random(0)


def cropped(photo):
    share = choose.uniform(0.75, 0.92)
    width, height = (round(share * side) for side in photo.size)
    left, top = choose.randint(0, photo.width - width), choose.randint(0, photo.height - height)
    return photo.crop((left, top, left + width, top + height))


def mirrored(photo):
    return ImageOps.mirror(photo)


def relit(photo):
    return ImageEnhance.Brightness(photo).enhance(choose.choice((0.7, 0.8, 1.2, 1.3)))


def plant_copies(photos, change):
    """Each photo with its new copy, whose name doesn't give it away."""
    pairs = []
    for original in photos:
        copy = original.with_name(f"{choose.getrandbits(48):x}.jpg")
        with Image.open(original) as photo:
            change(photo.convert("RGB")).save(copy)
        pairs.append((original, copy))
    return pairs


def plant_wrong_labels(photos, classes):
    moved = []
    for photo in photos:
        other = choose.choice([each for each in classes if each != photo.parent])
        moved.append(photo.rename(other / f"{choose.getrandbits(48):x}.jpg"))
    return moved


def measure(root):
    photos = sorted(root.glob("*/*.jpg"))
    classes = sorted({photo.parent for photo in photos})
    choose.shuffle(photos)
    copies = {
        change.__name__: plant_copies([photos.pop() for _ in range(COPIES)], change)
        for change in (cropped, mirrored, relit)
    }
    wrong = plant_wrong_labels(photos[:WRONG_LABELS], classes)

    findings = mnist_tui.train(dataset=root).audit()
    found = [{each.source.file, each.twin.file} for each in findings if each.twin]
    for kind, pairs in copies.items():
        print(f"{kind}: {sum(set(pair) in found for pair in pairs)} of {len(pairs)}")

    suspects = [each for each in findings if each.finding == "label"]
    ranks = [rank for rank, each in enumerate(suspects, 1) if each.source.file in wrong]
    print(f"wrong labels: {len(ranks)} of {len(wrong)}, at {ranks} among {len(suspects)} suspects")


if __name__ == "__main__":
    with scratch_home() as home:
        measure(shutil.copytree(sys.argv[1], home / "photos"))

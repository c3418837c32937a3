"""What one layer makes of some test images, in few enough numbers to lay out as a map."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mnist_tui.data.splits import Part
from mnist_tui.inference.features import frozen_features, logits_from
from mnist_tui.inference.questions import Described
from mnist_tui.inference.stages import as_maps, stage_outputs
from mnist_tui.inference.surveys import Survey, chunks
from mnist_tui.models.inputs import as_floats
from mnist_tui.models.trained import TrainedModel
from mnist_tui.runs.events import Progress

MOST_IMAGES = 1000
MOST_NUMBERS = 4096  # for each image; larger maps are averaged down to about this
COMPONENTS = 30
TASK = "Reading the test images"


def _rows(output: Tensor) -> Tensor:
    maps = as_maps(output.float())
    side = max(1, math.isqrt(MOST_NUMBERS // maps.shape[1]))
    if maps[0].numel() > MOST_NUMBERS:
        maps = F.adaptive_avg_pool2d(maps, (min(side, maps.shape[2]), min(side, maps.shape[3])))
    return maps.flatten(1)


def describe(model: TrainedModel, test: Part, layer: int) -> Survey[Described]:
    """`layer` counts from the pixels, or back from the logits if it is negative."""
    samples = np.linspace(0, len(test) - 1, min(MOST_IMAGES, len(test))).round().astype(int)
    few = Part(test.split, test.positions[samples], test.folder)
    frozen = yield from frozen_features(model, few.split.images, few.positions, TASK)

    rows = []
    logits = []
    for chunk, images in chunks(few):
        outputs = {"pixels": as_floats(images, torch.device("cpu"))}
        if frozen is None:
            for calls in stage_outputs(model, images):
                name = calls[0].name
                outputs[f"{name} #{len(outputs)}" if name in outputs else name] = calls[-1].output
        else:  # whose own layers would take as long as they did for the whole set
            outputs["frozen network"] = torch.tensor(frozen[chunk])
            outputs["logits"] = torch.from_numpy(logits_from(model, frozen[chunk]))
        values = list(outputs.values())
        layer %= len(values)
        rows.append(_rows(values[layer]))
        logits.append(values[-1])
        yield Progress(TASK, (chunk[-1] + 1) / len(few))

    features = torch.cat(rows).nan_to_num(0, 0, 0).double()
    torch.manual_seed(0)
    left, strengths, _ = torch.pca_lowrank(features, min(COMPONENTS, *features.shape))
    predicted = torch.cat(logits).argmax(1).numpy()
    return Described(tuple(outputs), layer, samples, (left * strengths).numpy(), predicted)

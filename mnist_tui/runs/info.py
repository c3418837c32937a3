"""What is fixed when a run starts: the contents of its run.json."""

import math
from datetime import datetime
from typing import Literal

from msgspec import Struct

from mnist_tui.data.dataset import DatasetInfo
from mnist_tui.data.features.network import Network
from mnist_tui.errors import SettingError
from mnist_tui.runs.events import Changed
from mnist_tui.settings.architectures import Plan
from mnist_tui.settings.definition import Settings

FORMAT = 5


class Hardware(Struct, frozen=True):
    """Chosen once and reused on resume, because each of these changes the rounding."""

    device: str
    precision: str
    threads: int  # within each of PyTorch's operations
    shards: int = 1  # of each batch, trained side by side


class Scaling(Struct, frozen=True):
    """The model sees (pixel − mean) / deviation, for pixels from 0 to 255."""

    mean: float
    deviation: float


class CodeFile(Struct, frozen=True):
    """One file of a user's model."""

    path: str  # where it was when the run began
    sha256: str


Layout = Literal["images", "rows", "planes", "rgb"]


class ModelFit(Struct, frozen=True, omit_defaults=True):
    """What was found out about a user's model as its run began, and is done for it ever after."""

    arguments: str | None = None  # of its constructor, as Python; None if they weren't noted
    is_script: bool = False  # whose file would do more than define it, if it were imported
    layout: Layout = "images"  # in which it is given a batch
    has_one_output: bool = False  # which serves two classes
    is_probability: bool = False  # that one output, as opposed to a logit
    drops_final_layer: bool = False  # a softmax or sigmoid, even if the loss could bear it
    stops_dropout: bool = False  # in eval mode, where the model itself leaves it on
    ends_in_relu: bool = False


class Parent(Struct, frozen=True):
    """The run that a fork left, and where."""

    name: str
    created: datetime
    step: int
    rate: float  # that the fork set out with
    planned: tuple[Changed, ...]  # the parent's later edits, which the fork repeats


class RunInfo(Struct, frozen=True):
    format: int
    created: datetime
    settings: Settings
    data: DatasetInfo
    train_size: int  # after any validation split or subset
    scaling: Scaling
    hardware: Hardware
    parameters: int
    versions: dict[str, str]
    code: dict[str, CodeFile] = {}  # by name in the run's folder; the model's own file is first
    adapts_model: bool = False  # leaves out a user's final softmax and spares frozen layers
    fit: ModelFit = ModelFit()
    warning: str = ""  # why its results can't be trusted
    notes: tuple[str, ...] = ()  # choices made at the start, which the user should know of
    parent: Parent | None = None
    sweep_data: str = ""  # in a sweep, the fingerprint of the data that it asked for
    pretrained: str = ""  # the SHA-256 of the frozen network's file, which is not stored
    network: Network | None = None  # that frozen network

    def plan(self) -> Plan | None:
        """The layers that are trained, unless the model is the user's own."""
        features = (self.network or Network()).features
        return self.settings.plan(len(self.data.classes), self.data.input.shape, features)

    @property
    def has_validation(self) -> bool:
        return bool(self.settings.validation or self.data.validation_fingerprint)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.train_size / self.settings.batch_size)

    def check_patience(self, patience: int) -> None:
        if patience and not self.has_validation:
            raise SettingError("patience", "needs a validation split, and this run has none")

    def epoch_of(self, step: int) -> int:
        """The epoch that batch number `step` belongs to."""
        return max(1, math.ceil(step / self.steps_per_epoch))

    def moment(self, step: int) -> str:
        """What to call the weights after `step` batches."""
        epoch, rest = divmod(step, self.steps_per_epoch)
        return f"step {step:,}" if rest or not epoch else f"epoch {epoch}"

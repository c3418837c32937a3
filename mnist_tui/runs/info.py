"""What is fixed when a run starts: the contents of its run.json."""

from datetime import datetime

from msgspec import Struct

from mnist_tui.data.dataset import DatasetInfo
from mnist_tui.settings.definition import Settings

FORMAT = 1


class Hardware(Struct, frozen=True):
    """Chosen once and reused on resume, because each of these changes the rounding."""

    device: str
    precision: str
    threads: int


class Scaling(Struct, frozen=True):
    """The model sees (pixel − mean) / deviation, for pixels from 0 to 255."""

    mean: float
    deviation: float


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

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.train_size // self.settings.batch_size)

    def epoch_of(self, step: int) -> int:
        """The epoch that batch number `step` belongs to."""
        return max(1, -(-step // self.steps_per_epoch))

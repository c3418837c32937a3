"""What the audit has found in the run in view, and what the user has decided."""

from dataclasses import dataclass, field

from mnist_tui.analysis.findings import Finding
from mnist_tui.analysis.selection import FILTERS
from mnist_tui.worker.protocol import Answer

Sample = tuple[str, int]  # a split, and an index in it


@dataclass(frozen=True)
class Findings:
    answer: Answer[list[Finding]] | None = None
    decided: dict[Sample, str] = field(default_factory=dict)  # each decision, in words

    @property
    def have_come(self) -> bool:
        return self.answer is not None and self.answer.value is not None

    @property
    def every(self) -> list[Finding]:
        return (self.answer.value or []) if self.answer else []

    def undecided(self, show: str) -> list[Finding]:
        """Those that this filter asks about, in every split."""
        kinds = FILTERS[show].kinds
        return [
            each
            for each in self.every
            if each.finding in kinds and (each.split, each.index) not in self.decided
        ]

    def about(self, sample: Sample, show: str) -> Finding | None:
        found = (each for each in self.undecided(show) if (each.split, each.index) == sample)
        return next(found, None)

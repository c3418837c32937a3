"""What an audit finds: labels that are likely wrong, and images that are copies."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mnist_tui.data.sources import Source
from mnist_tui.text.figures import counted

SURE = 0.9


@dataclass(frozen=True)
class Finding:
    finding: Literal["label", "leak", "duplicate"]
    split: str
    index: int  # in the split
    source: Source | None
    label: str
    suggested: str | None = None
    score: float | None = None  # from 0.5 to 1: how far the label has trailed
    twin: Source | None = None
    twin_split: str | None = None
    twin_index: int | None = None
    twin_label: str | None = None

    @property
    def remark(self) -> str:
        if self.finding == "label":
            return f"likely {self.suggested} ({self.score:.2f})"
        other = f", labelled {self.twin_label}" * (self.twin_label != self.label)
        is_file = self.twin and not self.twin.row
        twin = Path(*self.twin.file.parts[-2:]) if self.twin and is_file else f"#{self.twin_index}"
        return f"copy of {self.twin_split} {twin}{other}"


def summary(findings: list[Finding]) -> str:
    kinds = Counter(each.finding for each in findings)
    suspects = [each for each in findings if each.finding == "label"]
    splits = ", ".join(f"{n:,} {name}" for name, n in Counter(f.split for f in suspects).items())
    sure = sum((each.score or 0) > SURE for each in suspects)
    detail = f" ({splits}; {sure:,} score over {SURE})" * bool(suspects)
    return (
        f"{counted(kinds['label'], 'suspect label')}{detail}, "
        f"{counted(kinds['duplicate'], 'duplicate')} and {counted(kinds['leak'], 'leak')}."
    )

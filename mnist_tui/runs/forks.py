"""A fork: a new run that begins as a copy of another, up to some step."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from mnist_tui.errors import InputError, SettingError, safer_rate
from mnist_tui.runs import checkpoint, kept, store
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.events import Changed, Epoch, Steps, without
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.runs.info import Parent
from mnist_tui.settings.definition import SPECS, Settings
from mnist_tui.system.storage import write_whole

CHANGEABLE = tuple(name for name, spec in SPECS.items() if spec.live)


@dataclass(frozen=True)
class ForkPlan:
    step: int
    changes: dict[str, Any]  # made there
    planned: tuple[Changed, ...]  # the parent's later edits that the changes don't overrule
    settings: Settings  # in force as it sets out


def plan_fork(run: History, step: int | None, changes: dict[str, Any]) -> ForkPlan:
    """With no `step`: from the last evaluation or, after a divergence, the last good state."""
    is_rescue = step is None and run.state == "diverged"
    if step is None:
        step = run.last_good_step if is_rescue else kept.chosen_step(run)
    before = run.settings_at(step)
    later = [change for change in run.changes if change.step >= step] + run.planned
    if is_rescue:  # it must not repeat what went wrong
        suspects = set(CHANGEABLE) - {"epochs", "patience"}
        edits = [(k, v) for change in later for k, v in change.values.items() if k in suspects]
        if not suspects & set(changes) and not any(v > getattr(before, k) for k, v in edits):
            rates = [before.lr, *(value for name, value in edits if name == "lr")]
            changes = changes | {"lr": safer_rate(min(rates))}  # no edit is to blame
        later = without(later, suspects)
    later = without(later, changes)
    settings = before.changed(changes)

    for name in changes.keys() - settings.in_use().keys():
        raise SettingError(name, "has no effect with this run's optimizer")
    run.info.check_patience(settings.patience)
    epochs = [settings.epochs, *(c.values["epochs"] for c in later if "epochs" in c.values)][-1]
    if epochs < (epoch := run.info.epoch_of(step)):
        raise SettingError("epochs", f"counts the whole run, and this fork begins in epoch {epoch}")
    new = {k: v for k, v in changes.items() if v != getattr(before, k) or k == "epochs"}
    if new.keys() - {"epochs"} and step == epochs * run.info.steps_per_epoch:
        raise InputError(f"{run.name} ends at epoch {epochs}: fork earlier, or for more epochs")
    return ForkPlan(step, new, tuple(later), settings)


def create_fork(
    run: History, plan: ForkPlan, state: Checkpoint, name: str, root: Path
) -> RunFolder:
    """A stopped run, ready to resume. It holds all that it needs, so its parent may be deleted."""
    source = run.folder
    epochs = plan.step // run.info.steps_per_epoch
    records = [
        record
        for record in source.records(source.log())
        if (isinstance(record, Steps) and record.step <= plan.step and record.losses)
        or (isinstance(record, Epoch) and record.epoch <= epochs)
        or (isinstance(record, Changed) and record.step < plan.step)
    ]
    log = msgspec.json.Encoder().encode_lines(
        records + [Changed(plan.step, plan.changes)] * bool(plan.changes)
    )

    def fill(fork: RunFolder) -> None:
        write_whole(fork.log_file, log)
        content = checkpoint.encode(state.tensors, state.header.position, len(log))
        write_whole(fork.checkpoint_file, content)
        fork.kept_file(0).parent.mkdir()
        for epoch in range(1, epochs + 1):
            shutil.copyfile(source.logits_file(epoch), fork.logits_file(epoch))
        for step in source.kept_steps():
            if step < plan.step:
                shutil.copyfile(source.kept_file(step), fork.kept_file(step))
        fork.write_code({name: (source.code_folder / name).read_bytes() for name in run.info.code})

    info = msgspec.structs.replace(
        run.info,
        created=datetime.now(UTC),
        settings=run.info.settings.changed({"name": name}),
        parent=Parent(run.name, run.info.created, plan.step, plan.settings.lr, plan.planned),
        sweep_data="",
    )
    return store.create(info, run.labels, source.keys(), root, fill)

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
from mnist_tui.runs.events import Changed, Epoch, Record, Steps, without
from mnist_tui.runs.folder import RunFolder
from mnist_tui.runs.history import History
from mnist_tui.runs.info import Parent, RunInfo
from mnist_tui.settings.definition import SPECS, Settings
from mnist_tui.system.storage import write_whole

CHANGEABLE = tuple(name for name, spec in SPECS.items() if spec.live)
MAY_DIVERGE = set(CHANGEABLE) - {"epochs", "patience"}  # the settings that can make a run diverge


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
    if changes.get("epochs") == _last_epochs(before, later):  # which the parent comes to anyway
        changes = {name: value for name, value in changes.items() if name != "epochs"}
    if is_rescue:  # it must not repeat what went wrong
        changes = _with_a_safer_rate(changes, before, later)
        later = without(later, MAY_DIVERGE)
    later = without(later, changes)
    settings = before.changed(changes)

    if unused := [name for name in changes if name not in settings.in_use()]:
        raise SettingError(unused[0], "has no effect with this run's optimizer")
    run.info.check_patience(settings.patience)
    epochs = _last_epochs(settings, later)
    if epochs < (epoch := run.info.epoch_of(step)):
        raise SettingError("epochs", f"counts the whole run, and this fork begins in epoch {epoch}")
    new = {name: value for name, value in changes.items() if value != getattr(before, name)}
    if new.keys() - {"epochs"} and step == epochs * run.info.steps_per_epoch:
        raise InputError(f"{run.name} ends at epoch {epochs}: fork earlier, or for more epochs")
    return ForkPlan(step, new, tuple(later), settings)


def _last_epochs(settings: Settings, later: list[Changed]) -> int:
    """The number of epochs once the `later` edits have been made."""
    for change in later:
        settings = settings.changed(change.values)
    return settings.epochs


def _with_a_safer_rate(
    changes: dict[str, Any], before: Settings, later: list[Changed]
) -> dict[str, Any]:
    """Lower the rate, unless the user has a remedy of their own, or a later edit is to blame."""
    edits = [(k, v) for change in later for k, v in change.values.items() if k in MAY_DIVERGE]
    is_an_edit_to_blame = any(value > getattr(before, name) for name, value in edits)
    if is_an_edit_to_blame or MAY_DIVERGE & changes.keys():
        return changes
    rates = [before.lr, *(value for name, value in edits if name == "lr")]
    return changes | {"lr": safer_rate(min(rates))}


def create_fork(
    run: History, info: RunInfo, plan: ForkPlan, state: Checkpoint, name: str, root: Path
) -> RunFolder:
    """A stopped run, which is like `info` and ready to be taken up. Its parent may be deleted."""
    source = run.folder
    epochs = plan.step // run.info.steps_per_epoch
    records: list[Record] = [
        record
        for record in source.records(source.log())
        if (isinstance(record, Steps) and record.step <= plan.step and record.losses)
        or (isinstance(record, Epoch) and record.epoch <= epochs)
        or (isinstance(record, Changed) and record.step < plan.step)
    ]
    if plan.changes:
        records.append(Changed(plan.step, plan.changes))
    log = msgspec.json.Encoder().encode_lines(records)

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
        if run.info.data.corrected:
            shutil.copyfile(source.corrections_file, fork.corrections_file)
        fork.write_code({name: (source.code_folder / name).read_bytes() for name in run.info.code})

    info = msgspec.structs.replace(
        info,
        created=datetime.now(UTC),
        settings=info.settings.changed({"name": name}),
        parent=Parent(run.name, run.info.created, plan.step, plan.settings.lr, plan.planned),
        sweep_data="",
    )
    return store.create(info, run.labels, root, fill)

"""The arguments of every command."""

import argparse
import re
from pathlib import Path
from typing import NoReturn

from mnist_tui import __version__
from mnist_tui.errors import InputError, did_you_mean
from mnist_tui.settings.definition import SEEDS, SPECS
from mnist_tui.settings.presets import PRESETS
from mnist_tui.text.figures import dashed

COMMANDS = {
    "train": "train with no screen",
    "resume": "go on with a run or a sweep (default: the latest unfinished)",
    "fork": "go on from one of a run's epochs as a new run, with other settings",
    "open": "show a run or a sweep in the app, even while it trains",
    "runs": "list the stored runs",
    "compare": "tell whether run B is better than run A",
    "sweep": "train every combination of some settings over several seeds",
    "find-rate": "try rising learning rates for a hundred batches, and suggest one",
    "predict": "classify your own pictures, folders of them, or the rows of a CSV",
    "evaluate": "score a run on its test set, or on any labelled set",
    "audit": "list a run's likely wrong labels, duplicates and leaks",
    "export": "write a report, a figure, a table, train.py, the model or the settings",
}
USE_WEIGHTS = ("predict", "evaluate", "audit", "export")
RUN = "a run's name, its folder, or latest"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _add_settings(parser: Parser, names: list[str] | None = None) -> None:
    title = "settings to change" if names else "settings (a preset, then --config, then these)"
    group = parser.add_argument_group(title)
    if not names:
        group.add_argument("--config", type=Path, metavar="FILE", help="A TOML file of settings.")
    for name in names or SPECS:
        spec = SPECS[name]
        group.add_argument(
            f"--{dashed(name)}",
            metavar="X",
            nargs="?" if spec.bare else None,
            const=spec.bare,
            help=f"{spec.help} Takes {spec.rule.allowed}.".replace("%", "%%"),
        )


def _listing(title: str, entries: dict[str, str]) -> str:
    return "\n".join([f"{title}:", *(f"  {name:15}{about}" for name, about in entries.items())])


def build_parser(command: str | None) -> Parser:
    """The parser for one command, or for the app itself."""
    parser = Parser(
        prog=f"mnist-tui {command or ''}".strip(),
        description=COMMANDS[command] if command else _listing("commands", COMMANDS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    match command:
        case None:
            parser.usage = (
                "mnist-tui [SETTINGS] [--start]   open the app\n       mnist-tui COMMAND ..."
            )
            add("--version", action="version", version=f"mnist-tui {__version__}")
            add("--start", action="store_true", help="start training at once")
        case "resume":
            add("run", nargs="?", help=RUN)
            add("--epochs", metavar="N", help="train to this many epochs in all")
        case "fork":
            add("run", help=RUN)
            add("--name", default="", help="what to call the new run")
            _add_settings(parser, [name for name, spec in SPECS.items() if spec.live])
        case "open":
            add("run", help=RUN)
        case "compare":
            add("a", help=RUN)
            add("b", help=RUN)
        case "sweep":
            add("--vary", action="append", default=[], metavar="SETTING=A,B", help="values to try")
            add(
                "--seeds",
                type=int,
                default=SEEDS,
                metavar="N",
                help=f"runs of each (default: {SEEDS})",
            )
            where = parser.add_mutually_exclusive_group().add_argument
            where("--jobs", type=int, metavar="N", help="runs at a time (default: one a core)")
            where(
                "--cluster", metavar="ADDRESS", help="train on the Dask cluster of this scheduler"
            )
        case "predict":
            add("run", help=RUN)
            add("files", nargs="+", type=Path, metavar="file")
            add("--output", type=Path, metavar="FILE.csv", help="write ImageId,Label")
            add("--confidence", action="store_true", help="and Confidence,Unfamiliar")
        case "export":
            add("run", help=RUN)
            add("output", type=Path)
            add("--beside", action="append", default=[], metavar="RUN", help="add it to a report")
        case "evaluate":
            add("run", help=RUN)
            add("data", nargs="?", metavar="dataset", help="default: the run's own test set")
            add("--output", type=Path, metavar="FILE.csv", help="write a row for each image")
        case "audit":
            add("run", help=RUN)
            add("--output", type=Path, metavar="FILE.csv", help="write every finding")
    if command in ("sweep", "resume"):  # for the app, which must learn the sweep's folder at once
        add("--announce", action="store_true", help=argparse.SUPPRESS)
    if command in USE_WEIGHTS:
        add("--force", action="store_true", help="replace the output if it exists")
    if command in ("fork", *USE_WEIGHTS):
        which = parser.add_mutually_exclusive_group().add_argument
        which("--epoch", metavar="N|best", help="whose weights to use (default: the last epoch's)")
        which(
            "--step", type=int, metavar="N", help="or those from just before an edit at this step"
        )
    if command in ("resume", "fork", *USE_WEIGHTS):
        add("--dataset", metavar="PATH", help="where the run's data is, if it has moved")
        add("--weights", metavar="FILE", help="where its pretrained weights are, or hub")
    if command in ("resume", "fork"):
        add("--device", help="go on with another device: auto, cpu, cuda or mps")
    if command in ("resume", "fork", "open", *USE_WEIGHTS):
        add("--model", metavar="FILE.py:Net", help="agree to run the code of the run's own model")
    if command not in (None, "open", "export"):
        add("--json", action="store_true", help="print JSON Lines")
    if command in (None, "train", "sweep", "find-rate"):
        parser.usage = parser.usage or "%(prog)s [SETTINGS] [OPTIONS]"
        parser.epilog = _listing("presets", {name: each.about for name, each in PRESETS.items()})
        _add_settings(parser)
    return parser


def parse_arguments(words: list[str]) -> tuple[str, argparse.Namespace]:
    command = words[0] if words and not words[0].startswith("-") else None
    if command is not None and command not in COMMANDS:
        raise InputError(f"no such command: {command}{did_you_mean(command, COMMANDS)}")
    parser = build_parser(command)
    arguments, unknown = parser.parse_known_intermixed_args(words[1:] if command else words)
    if unknown:
        word = unknown[0].partition("=")[0]
        if command is None and word in COMMANDS:
            raise InputError(f"the command comes first: mnist-tui {word} ...")
        flags = set(re.findall(r"(?<= )--[\w-]+", parser.format_help())) - {word}
        raise InputError(f"unknown argument: {word}{did_you_mean(word, flags)}")
    given = {name: getattr(arguments, name, None) for name in SPECS}
    arguments.settings = {name: value for name, value in given.items() if value is not None}
    return command or "app", arguments

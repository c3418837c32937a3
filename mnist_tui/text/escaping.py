"""Keeping users' text as text, on a terminal and in a spreadsheet."""

import os

JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in many scripts


def _printable(character: str) -> str:
    if character.isprintable() or character in JOINERS:
        return character
    return " " if character.isspace() else "\ufffd"


def plain(text: str) -> str:
    """Users' text with control characters defused, so it can't steer the terminal."""
    if text.isprintable():
        return text
    return "".join(map(_printable, text))


def command_line(*words: str) -> str:
    """A command of ours that can be pasted into this system's shell."""
    import shlex  # late, for the sake of --help
    import subprocess

    join = subprocess.list2cmdline if os.name == "nt" else shlex.join  # cmd.exe keeps 'quotes'
    return join(["mnist-tui", *words])


def spreadsheet_cell(text: str) -> str:
    """Users' text as a CSV cell that no spreadsheet runs as a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not text[1:].isdecimal() else text

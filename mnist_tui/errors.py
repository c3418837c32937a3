"""Errors that are shown as one line, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The settings or files given can't be used. Exit status 2."""


class SettingError(InputError):
    """One setting is wrong. The form marks that field."""

    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(setting, problem)
        self.setting = setting
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.setting.replace('_', '-')}: {self.problem}"


class RunError(Exception):
    """A run could not go on. Exit status 1."""


class DivergedError(RunError):
    """A loss, weight or logit is no longer a finite number."""

    def __init__(self, step: int, rate: float) -> None:
        super().__init__(
            f"The loss stopped being a finite number at step {step:,}. "
            f"Try a lower rate than {rate:g}, such as {min(rate / 10, 0.01):g}."
        )


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to end a message with, or nothing if no known word is close."""
    close = get_close_matches(word.lower(), list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def cause(error: BaseException) -> str:
    """Why something failed, in one line."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error).strip().partition("\n")[0] or type(error).__name__

"""Errors that are shown as one line, never as a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

OUT_OF_MEMORY = "Out of memory. Try a smaller batch or a smaller model."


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


class CodeChangedError(InputError):
    """A model's source is not what a run was trained with. `model` names the stored copy."""

    def __init__(self, problem: str, model: str, command: str) -> None:
        super().__init__(problem, model, command)
        self.problem = problem
        self.model = model
        self.command = command

    def __str__(self) -> str:
        return f"{self.problem}. To use the copy stored with the run: {self.command}"


class DivergedError(RunError):
    """A loss, weight or logit is no longer a finite number."""

    def __init__(self, step: int, rate: float) -> None:
        super().__init__(
            f"The loss stopped being a finite number at step {step:,}. "
            f"Try a lower rate than {rate:g}, such as {safer_rate(rate):g}."
        )


class GpuWantedError(Exception):
    """A sweep's run is for the GPU, which only one of its processes may open."""


def safer_rate(rate: float) -> float:
    return float(f"{max(1e-12, min(rate / 10, 0.01)):.6g}")


def is_out_of_memory(error: BaseException) -> bool:
    """torch raises a plain RuntimeError for it, except on CUDA."""
    words = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")
    is_torch = isinstance(error, RuntimeError) and any(w in str(error).lower() for w in words)
    return is_torch or isinstance(error, MemoryError)


@contextmanager
def memory_errors_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise RunError(OUT_OF_MEMORY) from None
        raise


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to end a message with, or nothing if no known word is close."""
    close = get_close_matches(word.lower(), list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def cause(error: BaseException) -> str:
    """Why something failed, in one line."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    return str(error).strip().partition("\n")[0] or type(error).__name__

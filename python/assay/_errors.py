"""Exceptions that mean something to the runner, and how any exception reaches it."""

import difflib
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable

from assay import _abi


class Unsupported(Exception):
    """The kernel declines this case. The test is skipped, with this reason."""


class Unavailable(Exception):
    """This machine lacks a library or a device that the kernel needs. The test is skipped."""


class Misuse(TypeError):
    """A plugin breaks a rule of this package. The message says all, so it needs no traceback."""


class Failure(Exception):
    """One whose status for the runner is known, and whose message says all."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch and CuPy each have a class for a GPU's. On a CPU, PyTorch has only words."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(
        words in str(error) for words in ("DefaultCPUAllocator: ", "std::bad_alloc")
    )


def did_you_mean(word: str, words: Iterable[str]) -> str:
    near = difflib.get_close_matches(word, list(words), n=1)
    return f"; did you mean `{near[0]}`?" if near else ""


def _is_ours(file: str) -> bool:
    return file.startswith(("<frozen ", os.path.dirname(__file__) + os.sep))


def place(error: BaseException) -> str:
    return place_in(traceback.extract_tb(error.__traceback__))


def place_in(stack: traceback.StackSummary) -> str:
    """The innermost line of the user's own code, in brackets."""
    libraries = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
    frames = [f for f in stack if not _is_ours(f.filename)]
    own = [f for f in frames if not f.filename.startswith(libraries) and os.path.isfile(f.filename)]
    if not frames:
        return ""
    frame = (own or frames)[-1]
    return f" ({os.path.basename(frame.filename)}, line {frame.lineno})"


def describe(error: BaseException) -> str:
    """Prints the traceback, for the runner to show, and returns one line about `error`."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not _is_ours(frame.filename)]
    # A plugin may have replaced sys.stderr.
    print("".join(shown.format()), end="", file=sys.__stderr__, flush=True)
    first_line = str(shown).strip().partition("\n")[0][:300]
    return type(error).__name__ + (": " + first_line if first_line else "") + place(error)


def explain(error: BaseException) -> tuple[int, str]:
    """Its status and its message."""
    if isinstance(error, Failure):
        return error.status, str(error)
    for kind, status in (
        (Unsupported, _abi.UNSUPPORTED),
        (Unavailable, _abi.UNAVAILABLE),
        (Misuse, _abi.ERROR),
    ):
        if isinstance(error, kind):
            return status, str(error)
    return _abi.OUT_OF_MEMORY if is_out_of_memory(error) else _abi.EXCEPTION, describe(error)


def report(error: BaseException, message: _abi.Text) -> int:
    """Explains `error` in `message`, and returns its status."""
    status, text = explain(error)
    message.write(text)
    return status

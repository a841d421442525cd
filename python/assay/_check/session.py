"""Where a check is called from: its name, the command that repeats it, and flags for the runner."""

import collections
import os
import re
import shlex
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay._errors import Misuse

_MOST_LETTERS = 80


@dataclass
class Session:
    """The pytest plugin fills in the first three. Checks work without it."""

    flags: list[str] = field(default_factory=list)
    folder: Path | None = None  #: Each check leaves its result file here.
    test: str = ""  #: The running test, as pytest's command line takes it from here.
    uses: collections.Counter[str] = field(default_factory=collections.Counter)
    in_worker: bool = False  #: A worker is importing the user's modules, which may hold checks.

    def all_flags(self, *own: Sequence[str]) -> list[str]:
        """A later flag replaces an earlier: a check's `own`, pytest's options, then ASSAY_FLAGS."""
        words: list[str] = []
        for later in (*own, self.flags, shlex.split(os.environ.get("ASSAY_FLAGS", ""))):
            names = {word.partition("=")[0] for word in later if _is_flag(word)}
            kept, replaced = [], False
            for word in words:
                replaced = word.partition("=")[0] in names if _is_flag(word) else replaced
                kept += [] if replaced else [word]
            words = [*kept, *later]
        return words

    def command(self) -> str:
        test = self.test or _pytest_test()
        return shlex.join(["pytest", test] if test else [sys.executable, *sys.orig_argv[1:]])

    def op_name(self, given: str | None, reference: Any) -> str:
        """Each check of a process has its own, which is the same in every run."""
        name = as_name(
            given or _pytest_test().replace(".py::", "::") or name_of(reference, "check")
        )
        self.uses[name] += 1
        return name if self.uses[name] == 1 else f"{name}.{self.uses[name]}"


CURRENT = Session()


def _is_flag(word: str) -> bool:
    return re.match("--?[a-z]", word) is not None


def _pytest_test() -> str:
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]


def as_name(text: str) -> str:
    """Where more than the usual marks is lost, a checksum keeps names apart."""
    plain = re.sub(r"::|/", ".", text).strip(".")
    plain = re.sub(r"(?<=\w)[-\[](?=\w)", ".", plain).removesuffix("]")
    name = re.sub(r"[^A-Za-z0-9_.]+", "_", plain)[-_MOST_LETTERS:].strip(".")
    if name == plain and name and not re.search(r"\[.*\.", text):
        return name
    return f"{name}_{zlib.crc32(text.encode(errors='replace')) % 0x1000000:06x}"


def name_of(function: Any, otherwise: str) -> str:
    function = getattr(function, "func", function)
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    if name in ("apply", "forward") and owner is not None:
        name = getattr(owner, "__name__", type(owner).__name__)
    return name if name.isidentifier() else otherwise


def installation() -> Path:
    """The folder that holds bin/assay, above this package in a wheel, a build or a checkout."""
    for folder in Path(os.path.abspath(__file__)).parents:
        for prefix in (folder, folder / "build"):
            if (prefix / "bin/assay").is_file() and (prefix / "lib/libassay.so").is_file():
                return prefix
    raise Misuse(
        f"there is no bin/assay above {Path(__file__).parents[1]}; install assay's wheel, or put "
        "share/assay/python of a build on PYTHONPATH"
    )

"""Lets -k name one check of several, and fails a run in which it names none.

The command that repeats a failure runs a whole pytest test, whose other checks must pass it by. So
a single check cannot tell that command from a misspelt one. Only the end of the run can.
"""

import atexit
import contextlib
import itertools
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field


def ops_named(words: Sequence[str]) -> set[str]:
    """Empty, unless each -k among the flags is a whole id."""
    patterns = [value for flag, value in itertools.pairwise(words) if flag == "-k"]
    ids = [re.fullmatch(r"([^/*?]+)(/[^/*?]+){3}", pattern) for pattern in patterns]
    return {found[1] for found in ids if found} if all(ids) else set()


@dataclass
class Selection:
    missed: set[str] = field(default_factory=set)  #: The ops for which a check was left out.
    matched: bool = False  #: Some check has been among those named.
    has_plugin: bool = False  #: The pytest plugin reports the complaint.

    def leaves_out(self, op_name: str, named: set[str]) -> bool:
        if not named or op_name in named:
            self.matched |= bool(named)
            return False
        self.missed |= named
        return True

    def can_fail_run(self) -> bool:
        """pytest-xdist ignores the status with which its processes end."""
        return self.has_plugin or "PYTEST_XDIST_WORKER" not in os.environ

    def complaint(self) -> str:
        if self.matched or not self.missed:
            return ""
        return (
            "assay: -k names no check of this run, so nothing is checked; it asks for "
            + ", ".join(f"`{op}`" for op in sorted(self.missed))
        )


CURRENT = Selection()


# It is registered on import so that it runs late, since it ends the process.
@atexit.register
def _fail_process() -> None:
    if CURRENT.has_plugin or not CURRENT.complaint():
        return
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        print(CURRENT.complaint(), file=sys.stderr, flush=True)
    os._exit(1)  # Python ignores SystemExit here.

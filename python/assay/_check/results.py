"""What `assay.check` returns and raises."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Notes:
    """What a check knows of itself, and the runner does not."""

    unchecked: list[str] = field(default_factory=list)
    recipes: list[str] = field(default_factory=list)  #: Those that the user has named.
    doubts: list[str] = field(default_factory=list)  #: Why a failure may not be the candidate's.
    #: How the candidate behaves otherwise in the test's process than in the workers, if it does.
    difference: str = ""


class Result(dict[str, Any]):
    """One test of the result file. Its fields are attributes too, as in `result.verdict`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Results(list[Result]):
    """The tests of one check."""

    def __init__(self, file: Mapping[str, Any] | None = None, text: str = "") -> None:
        self.file = file or {}  #: The whole result file.
        self.text = text  #: The summary that the command line prints.
        super().__init__(map(Result, self.file.get("results", ())))

    def __repr__(self) -> str:
        return self.text


class CheckFailed(AssertionError):
    """A check is not green. The message holds the findings."""

    __module__ = "assay"

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = Results() if results is None else results


class Unchecked(CheckFailed):
    """Nothing is known to be wrong with the candidate, but the check could not be made."""

    __module__ = "assay"


class UncheckedWarning(UserWarning):
    """A check has passed, and left something out."""

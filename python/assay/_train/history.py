"""All that a side's training steps have made, and its way to another worker."""

import os
import resource
from dataclasses import dataclass, field
from typing import Any

import torch

from assay._check import trees
from assay._kernel import Traits

_CHECKSUM_COLUMNS = 1021  # A prime, so that words whose places differ by a usual size stay apart.


@dataclass
class Pass:
    """Forward and backward, on one rank's share of the examples."""

    results: dict[trees.Path, Any]
    loss: Any
    input_gradients: list[Any]
    saved: list[Any]  #: What autograd had kept for the backward pass.
    drawn: int  #: See assay._check.dropout.mark.


@dataclass
class Step:
    """The lists follow those of the Trainer, and have the shapes of the reference's tensors."""

    passes: list[Pass]
    buffers: list[Any]
    gradients: list[Any]  #: None for a parameter that has none.
    parameters: list[Any] = field(default_factory=list)  #: After the optimiser's step.


@dataclass
class History:
    steps: list[Step]
    threads: int
    traits: Traits = field(default_factory=Traits)


def checksum(tensor: Any) -> int:
    """Of its bits. It takes one pass, and depends on no order of summing."""
    if tensor is None:
        return 0
    flat = tensor.to_dense().reshape(-1).contiguous().view(torch.uint8)
    words = flat[: len(flat) // 8 * 8].view(torch.int64) if len(flat) >= 8 else flat[:0]
    in_rows = len(words) - len(words) % _CHECKSUM_COLUMNS
    sums = words[:in_rows].view(-1, _CHECKSUM_COLUMNS).sum(0)
    rest = torch.cat((sums, words[in_rows:], flat[len(words) * 8 :]))
    return hash(tuple(rest.tolist()))


class Shelf:
    """Keeps histories in files that another process can open, and that end with this one.

    The runner makes two plans for a test before it compares their runs, so those of the latest two
    are kept.
    """

    def __init__(self) -> None:
        self._earlier: dict[str, int] = {}
        self._latest: dict[str, int] = {}
        self._test: object = None

    def begin_plan(self, test: object) -> None:
        # Under --repeat, each run that differs has a file.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        for _ in range(1 if test == self._test else 2):
            for file in self._earlier.values():
                os.close(file)
            self._earlier, self._latest = self._latest, {}
        self._test = test

    def put(self, key: str, history: History) -> str:
        """Histories with one `key` count as the same. Gives the record for the runner."""
        if key in self._earlier:
            self._latest[key] = self._earlier.pop(key)
        if key not in self._latest:
            self._latest[key] = os.memfd_create("assay-history")
            with open(self._latest[key], "wb", closefd=False) as file:
                torch.save(history, file)
        return f"{key} /proc/{os.getpid()}/fd/{self._latest[key]}"


def key_of(record: str) -> str:
    return record.partition(" ")[0]


def read(record: str) -> History:
    history: History = torch.load(record.partition(" ")[2], weights_only=False, mmap=True)
    return history

"""Lists the possible mutants, and draws a sample without regard to outcomes."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterable
from pathlib import Path

from faults import KINDS, Fault, faults_in
from llvm_text import Place, kernel_instructions


@dataclasses.dataclass(frozen=True, order=True)
class Mutant:
    """One fault at one place of the source, in all instantiations of its template."""

    place: Place
    kind: str
    change: str

    @property
    def id(self) -> str:
        return f"{self.place.file}:{self.place.line}:{self.place.column}:{self.change}"

    @property
    def backend(self) -> str:
        return Path(self.place.file).parts[1]


@dataclasses.dataclass(frozen=True)
class Site:
    """An instruction that a mutant changes."""

    mutant: Mutant
    index: int  # Of its line in the module.
    fault: Fault


def find_sites(module: str, root: Path) -> list[Site]:
    return [
        Site(Mutant(place, fault.kind, fault.change), index, fault)
        for index, place, instruction in kernel_instructions(module, root)
        for fault in faults_in(instruction, place)
    ]


def draw(candidates: Iterable[Mutant], count: int, seed: int) -> list[Mutant]:
    """The kinds take turns, each giving its mutants in the order of a seeded hash of their ids."""
    ranked = sorted(
        candidates, key=lambda one: hashlib.sha256(f"{seed} {one.id}".encode()).digest()
    )
    queues = [[one for one in ranked if one.kind == kind] for kind in KINDS]
    turns = [one for turn in itertools.zip_longest(*queues) for one in turn if one]
    return sorted(turns[:count])

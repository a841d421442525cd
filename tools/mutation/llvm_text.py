"""Finds the instructions of unoptimised LLVM IR that come from the kernels' own source."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path

FILE = re.compile(r'^!(\d+) = !DIFile\(filename: "([^"]*)", directory: "([^"]*)"', re.M)
SCOPE = re.compile(r"^!(\d+) = (?:distinct )?!DI(?:Subprogram|Lexical\w+)\(.*?file: !(\d+)", re.M)
LOCATION = re.compile(r"^!(\d+) = !DILocation\(line: (\d+), column: (\d+), scope: !(\d+)", re.M)
DEBUG = re.compile(r", !dbg !(\d+)")
# A function that takes or returns a Registry or Traits, or a lambda inside one.
REGISTRATION = re.compile(r"8Registry|assay::Traits")
# What the compiler adds by itself: alignment checks, the numbering of a scope's exits, and the
# length of an initializer list.
GENERATED = re.compile(r"!nosanitize|%cleanup\.dest|%_M_len|@__ubsan|@__cxa")


@dataclasses.dataclass(frozen=True, order=True)
class Place:
    file: str  # From the root of the checkout.
    line: int
    column: int
    text: str  # The whole line.


@functools.cache
def source_lines(path: Path) -> list[str]:
    return path.read_text().splitlines()


def split_lines(module: str) -> list[str]:
    """An `invoke`, which is printed on two lines, becomes one."""
    return module.replace("\n          to label", " to label").split("\n")


def places(module: str, root: Path) -> dict[str, Place]:
    """The debug locations that are in kernels/, by their number."""
    paths = {number: Path(folder, name) for number, name, folder in FILE.findall(module)}
    ours = {number: path for number, path in paths.items() if root / "kernels" in path.parents}
    scopes = {number: ours[file] for number, file in SCOPE.findall(module) if file in ours}
    return {
        number: Place(
            str(path.relative_to(root)), int(line), int(column), source_lines(path)[int(line) - 1]
        )
        for number, line, column, scope in LOCATION.findall(module)
        if (path := scopes.get(scope))
    }


def kernel_instructions(module: str, root: Path) -> Iterator[tuple[int, Place, str]]:
    """Yields the index in `split_lines`, the place, and the text without its metadata."""
    known = places(module, root)
    registers = False
    for index, line in enumerate(split_lines(module)):
        if line.startswith("define "):
            registers = bool(REGISTRATION.search(line))
        elif line.startswith("  ") and not registers:
            debug = DEBUG.search(line)
            if debug and debug[1] in known and not GENERATED.search(line):
                yield index, known[debug[1]], line[: debug.start()]

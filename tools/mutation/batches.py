"""Divides a backend's tests into batches, and learns from one run of each what it triggers."""

import bisect
import collections
import dataclasses
import math
import re
from collections.abc import Iterable

from backends import ToolError
from product import Product, Test
from schema import OFF, WATCH

# A batch holds one kernel's cases whose sizes multiply to between two of these.
SIZE_STEPS = (2**11, 2**15, 2**18, 2**21)
# For each step. Batches of large cases are short, so that one slow test holds up few others.
MOST_TESTS = (600, 300, 120, 24, 12)


@dataclasses.dataclass(frozen=True)
class Batch:
    """The tests of one run of assay, and what they did with no mutant on."""

    flags: tuple[str, ...]
    tests: dict[str, Test]
    seconds: float
    reached: frozenset[int]  # The numbers of mutants.
    triggered: frozenset[int]


def size_of(id: str) -> int:
    """A rough guide to a test's cost: the product of the sizes in its name."""
    sizes = id.split("/", 3)[3].split("-")[0]
    return math.prod(int(number) for number in re.findall(r"\d+", sizes))


def divide(ids: Iterable[str]) -> list[list[str]]:
    groups = collections.defaultdict(list)
    for id in sorted(ids, key=size_of):
        op, kernel = id.split("/")[:2]
        groups[op, kernel, bisect.bisect(SIZE_STEPS, size_of(id))].append(id)
    return [
        group[first : first + MOST_TESTS[step]]
        for (_, _, step), group in groups.items()
        for first in range(0, len(group), MOST_TESTS[step])
    ]


def watch(product: Product, ids: list[str], flags: tuple[str, ...], mutants: int) -> Batch:
    """Runs the tests with every mutant watched. They must pass."""
    run = product.check(ids, flags, bytes([WATCH, 0]) * mutants)
    for test in run.tests:
        if test.failed:
            raise ToolError(
                f"{' '.join([test.id, *flags])} fails with no mutant on ({test.cause}), so the"
                " score would mean nothing. Fix the kernel, or its flags in backends.py."
            )
    return Batch(
        flags,
        {test.id: test for test in run.tests},
        run.seconds,
        frozenset(number for number in range(mutants) if run.switches[2 * number + 1]),
        frozenset(number for number in range(mutants) if run.switches[2 * number] == OFF),
    )

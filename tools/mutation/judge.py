"""Runs one mutant on the batches that trigger it, and says what became of it."""

import dataclasses
import time

from batches import Batch
from product import Product, Test
from schema import ON

CAUGHT = "caught"
MISSED = "missed"
ROUNDING = "rounding"
SAME_BITS = "same bits"
UNTRIGGERED = "untriggered"
CLASSES = (CAUGHT, MISSED, ROUNDING, SAME_BITS, UNTRIGGERED)

# One test has hung when it takes this much longer than its whole batch did with no mutant on.
HANG_SECONDS = 0.5
HANG_FACTOR = 4
# Further cases exist to expose what the default ones let pass, so they get time of their own.
FURTHER_SHARE_OF_BUDGET = 0.5


@dataclasses.dataclass
class Outcome:
    result: str = SAME_BITS  # One of CLASSES.
    test: str = ""  # That showed it.
    cause: str = ""
    error: float = 0.0  # The largest among the tests whose bits changed, as a share of the limit.
    tests_run: int = 0
    tests_left: int = 0  # Of the batches that trigger it, when its budget was spent.
    seconds: float = 0.0


class Trial:
    """What is known about one mutant so far."""

    def __init__(self, product: Product, number: int) -> None:
        self.product = product
        self.switches = bytes(2 * number) + bytes([ON])
        self.outcome = Outcome()

    def first_failure(self, queue: list[Batch], budget: float) -> Test | None:
        """Takes batches off the queue until one fails, or the next would exceed the budget."""
        spent = 0.0
        while queue and (spent == 0 or spent + queue[0].seconds <= budget):
            # Runs grow, since most mutants fail at once and each start of assay takes time.
            group = [queue.pop(0)]
            room = min(spent, budget - spent) - group[0].seconds
            while queue and queue[0].seconds <= room:
                room -= queue[0].seconds
                group.append(queue.pop(0))
            spent += sum(batch.seconds for batch in group)
            if failure := self.run(group):
                return failure
        return None

    def run(self, group: list[Batch]) -> Test | None:
        before = {id: test for batch in group for id, test in batch.tests.items()}
        timeout = HANG_SECONDS + HANG_FACTOR * max(batch.seconds for batch in group)
        flags = [*group[0].flags, "--max-failures", "1", "--timeout", f"{timeout:.2f}"]
        for test in self.product.check(list(before), flags, self.switches).tests:
            self.outcome.tests_run += 1
            if test.failed:
                return test
            self.compare(before[test.id], test)
        return None

    def compare(self, old: Test, new: Test) -> None:
        outcome = self.outcome
        if outcome.result == MISSED or old.verdict == "SKIP":
            return
        if new.cause == "DECLINED":
            # The result is gone, and only a golden or --strict would say so.
            outcome.result, outcome.test, outcome.cause = MISSED, new.id, new.cause
        elif new.verdict != "SKIP" and new.output_hash != old.output_hash:
            outcome.result = ROUNDING
            if new.error >= outcome.error:
                outcome.test, outcome.error = new.id, new.error


def judge(
    product: Product, number: int, default: list[Batch], further: list[Batch], budget: float
) -> Outcome:
    def triggering(batches: list[Batch]) -> list[Batch]:
        found = [batch for batch in batches if number in batch.triggered]
        return sorted(found, key=lambda batch: batch.seconds)

    start = time.monotonic()
    default_queue, further_queue = triggering(default), triggering(further)
    if not default_queue and not further_queue:
        reached = any(number in batch.reached for batch in default + further)
        return Outcome(UNTRIGGERED, cause="" if reached else "UNREACHED")

    trial = Trial(product, number)
    outcome = trial.outcome
    caught = trial.first_failure(default_queue, budget)
    if not caught:
        if exposed := trial.first_failure(further_queue, budget * FURTHER_SHARE_OF_BUDGET):
            outcome.result, outcome.test, outcome.cause = MISSED, exposed.id, exposed.cause
        if outcome.result == MISSED:
            # It is called missed only after every default case has had its chance.
            caught = trial.first_failure(default_queue, float("inf"))
        else:
            outcome.tests_left = sum(len(batch.tests) for batch in default_queue + further_queue)
    if caught:
        outcome.result, outcome.test, outcome.cause = CAUGHT, caught.id, caught.cause
    outcome.seconds = time.monotonic() - start
    return outcome

"""The survivors, the table and the scores, as text and as JSON."""

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

from faults import KINDS
from judge import CAUGHT, CLASSES, MISSED, ROUNDING, Outcome
from mutants import Mutant

Outcomes = dict[Mutant, Outcome]

SCORES = {
    "wrong": ("that give a wrong result", (CAUGHT, MISSED)),
    "changed": ("that change any bit", (CAUGHT, MISSED, ROUNDING)),
}


def count(outcomes: Outcomes, *classes: str) -> int:
    return sum(outcome.result in classes for outcome in outcomes.values())


def evidence(outcome: Outcome) -> str:
    if outcome.result == MISSED:
        return f"{outcome.cause} in {outcome.test}"
    if not outcome.tests_run:
        return "no case reaches it" if outcome.cause else "no case changes its value"
    text = f"{outcome.tests_run} tests"
    if outcome.tests_left:
        text += f", {outcome.tests_left} more not run"
    if outcome.result == ROUNDING:
        text += f"; at most {outcome.error:.1%} of the limit, in {outcome.test}"
    return text


def survivor_lines(outcomes: Outcomes) -> Iterator[str]:
    for result in reversed(CLASSES[1:]):
        for mutant, outcome in sorted(outcomes.items()):
            if outcome.result == result:
                yield f"{result}: {mutant.id} ({mutant.kind}): {evidence(outcome)}"
                yield f"    {mutant.place.text.strip()}"


def table_lines(outcomes: Outcomes) -> Iterator[str]:
    def row(name: str, *cells: object) -> str:
        return f"{name:10}" + "".join(f"{cell:>13}" for cell in cells)

    yield row("kind", "mutants", *CLASSES)
    for kind in (*KINDS, "all"):
        results = collections.Counter(
            outcome.result for mutant, outcome in outcomes.items() if kind in (mutant.kind, "all")
        )
        yield row(kind, results.total(), *(results[result] for result in CLASSES))


def score_lines(outcomes: Outcomes) -> Iterator[str]:
    caught = count(outcomes, CAUGHT)
    for words, classes in SCORES.values():
        if total := count(outcomes, *classes):
            yield f"Caught {caught} of the {total} mutants {words}: {caught / total:.1%}."
    if errors := [outcome.error for outcome in outcomes.values() if outcome.result == ROUNDING]:
        yield f"Those that change only rounding reach at most {max(errors):.1%} of the limit."
    if cut := sum(outcome.tests_left > 0 for outcome in outcomes.values()):
        yield f"--budget ended the tests of {cut} survivors early."


def as_text(outcomes: Outcomes) -> str:
    return "\n".join(
        [*survivor_lines(outcomes), "", *table_lines(outcomes), "", *score_lines(outcomes)]
    )


def as_json(outcomes: Outcomes) -> dict[str, Any]:
    return {
        "scores": {
            name: {"caught": count(outcomes, CAUGHT), "of": count(outcomes, *classes)}
            for name, (_, classes) in SCORES.items()
        },
        "mutants": [
            {
                "id": mutant.id,
                "kind": mutant.kind,
                "file": mutant.place.file,
                "line": mutant.place.line,
                "source": mutant.place.text.strip(),
                **dataclasses.asdict(outcome),
            }
            for mutant, outcome in sorted(outcomes.items())
        ],
    }

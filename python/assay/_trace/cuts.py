"""Parts of a tape that can run by themselves."""

import dataclasses
from collections import defaultdict

from assay._trace.tape import Tape


def forward_of(tape: Tape) -> Tape:
    """Without autograd's steps, and those that need their results. It has no outputs."""
    missing: set[int] = set()
    steps = []
    for step in tape.steps:
        if step.backward or any(view.storage in missing for view in step.reads):
            missing.update(view.storage for view in step.written)
        else:
            steps.append(step)
    return dataclasses.replace(tape, steps=steps, outputs=[])


def needed_for_outputs(tape: Tape) -> Tape:
    needed = {view.storage for view in tape.outputs}
    steps = []
    for step in reversed(tape.steps):
        if any(view.storage in needed for view in step.written):
            needed.update(view.storage for view in step.reads)
            steps.append(step)
    return dataclasses.replace(tape, steps=steps[::-1])


def independent_parts(tape: Tape) -> list[tuple[list[int], Tape]]:
    """Those that share no computed value, each with the numbers of the outputs that it has."""
    leaders = {view.storage: view.storage for step in tape.steps for view in step.written}
    leaders |= {view.storage: view.storage for view in tape.outputs}

    def leader(storage: int) -> int:
        while leaders[storage] != storage:
            leaders[storage] = leaders[leaders[storage]]
            storage = leaders[storage]
        return storage

    for step in tape.steps:
        for view in (*step.reads, *step.written):
            if view.storage in leaders:
                leaders[leader(view.storage)] = leader(step.written[0].storage)
    steps, outputs = defaultdict(list), defaultdict(list)
    for step in tape.steps:
        steps[leader(step.written[0].storage)].append(step)
    for number, view in enumerate(tape.outputs):
        outputs[leader(view.storage)].append(number)
    return [
        (own, dataclasses.replace(tape, steps=steps[key], outputs=[tape.outputs[i] for i in own]))
        for key, own in outputs.items()
    ]

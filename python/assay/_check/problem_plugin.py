"""The plugin of `--problem` and `--solution`. runner/cli/checked_function.cc sets its variables."""

import contextlib
import functools
import os
from pathlib import Path

import torch

from assay._check import plugin, problem
from assay._trace import tape


def _register() -> None:
    solution = Path(os.environ["ASSAY_SOLUTION"])
    settings = problem.Settings(
        dtype=os.environ["ASSAY_PROBLEM_DTYPE"],
        device=os.environ["ASSAY_PROBLEM_DEVICE"],
        seed=int(os.environ["ASSAY_PROBLEM_SEED"]),
        strict=os.environ["ASSAY_PROBLEM_STRICT"] == "1",
        whole=os.environ["ASSAY_PROBLEM_WHOLE"] == "1",
    )
    torch.set_num_threads(1)  # More would start OpenMP, and workers could then not be forked.
    tape.preload()
    guard = functools.partial(problem.refusing_shortcuts, solution)
    plugin.register(
        problem.request(Path(os.environ["ASSAY_PROBLEM"]), solution, settings),
        guard if settings.strict else contextlib.nullcontext,
    )


_register()

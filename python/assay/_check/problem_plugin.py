"""The plugin of `--problem` and `--solution`. runner/cli/checked_function.cc sets its variables."""

import os
from pathlib import Path

import torch

from assay._check import problem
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
    problem.register(Path(os.environ["ASSAY_PROBLEM"]), solution, settings)


_register()

"""Python kernels under the speed gate. They sleep, so that no verdict depends on this CPU."""

import sys

KERNEL = """
import time
import tuning

@assay.kernel(assay.Relu, "acme")
def relu(x):
    time.sleep(tuning.SECONDS)
    return np.maximum(x, 0)
"""
TIMING = "--performance --shape 4x64 --threads 1 --plugin new/kernels.py"


def test_each_side_has_its_own_interpreter_and_modules(project):
    project.plugin(KERNEL, "new/kernels.py")
    project.write("new/tuning.py", "SECONDS = 0.01")
    # The old module is installed for the old interpreter alone.
    project.plugin(KERNEL, "old/kernels.py")
    project.write("venv/packages/tuning.py", "SECONDS = 0")
    script = f'#!/bin/sh\nPYTHONPATH={project.folder}/venv/packages exec {sys.executable} "$@"\n'
    project.write("venv/bin/python", script).chmod(0o755)

    outcome = project.run(f"{TIMING} --baseline old --baseline-python venv --threshold 50")
    result = outcome.only()
    assert (outcome.status, result["verdict"], result["cause"]) == (1, "REGRESSION", "SLOWER")
    assert "--baseline-python venv" in result["repro"]
    assert not result["timing"]["against"]["identical_code"]
    assert str(project.folder / "new/tuning.py") in [f["path"] for f in outcome.file["loaded"]]
    assert "both sides" not in outcome.text


def test_module_that_both_sides_share_is_pointed_out(project):
    project.plugin(KERNEL, "new/kernels.py")
    project.plugin(KERNEL + "# Older.", "old/kernels.py")
    tuning = project.write("checkout/tuning.py", "SECONDS = 0")
    outcome = project.run(
        f"{TIMING} --baseline old/kernels.py --time-budget 0.01", PYTHONPATH=tuning.parent
    )
    assert f"both sides import {tuning}, so no change there is measured" in outcome.text


def test_timed_calls_are_checked_and_compiling_is_not_timed(project):
    project.plugin(
        """
        import functools, time

        @functools.cache
        def compile_once():
            time.sleep(0.5)

        @assay.kernel(assay.Relu, "compiles", traits=assay.Traits(in_place="y=x"))
        def _(x):
            compile_once()
            np.maximum(x, 0, out=x)

        @assay.kernel(assay.Relu, "remembers")
        class Remembers:
            def __call__(self, x):
                return vars(self).setdefault("answer", np.maximum(x, 0))
        """,
        "new/kernels.py",
    )
    outcome = project.run(f"{TIMING} --time-budget 0.01")
    assert outcome.only("*/compiles/*")["verdict"] == "PASS"
    assert outcome.only("*/compiles/*")["timing"]["max_ns"] < 0.5e9
    assert outcome.only("*/remembers/*")["verdict"] == "FAIL"


OVER_TORCH = 'speedup { test: "relu/acme/*" over: "torch" at_least: 1 reason: "why we ship it" }'


def gate_over_torch(project, flags, **variables):
    project.plugin(KERNEL, "new/kernels.py")
    project.write("new/tuning.py", "SECONDS = 0.01")
    project.write("skiplists/acme.txtpb", OVER_TORCH)
    return project.run(f"{TIMING} {flags}", **variables)


def test_speedup_entry_loads_the_torch_backend_as_a_rival(project):
    outcome = gate_over_torch(project, "-k '*/acme/*' -k 'relu/t*'")
    result = outcome.only()
    assert (result["verdict"], result["timing"]["speedup_over"]) == ("REGRESSION", "torch")


def test_speedup_entry_over_torch_is_undecided_without_it(project):
    project.write("path/torch.py", "raise ModuleNotFoundError(name='torch')")
    outcome = gate_over_torch(project, "--time-budget 0.01", PYTHONPATH=project.folder / "path")
    assert (outcome.status, outcome.only()["verdict"]) == (0, "INCONCLUSIVE")
    assert "--relative-to torch says why" in outcome.text

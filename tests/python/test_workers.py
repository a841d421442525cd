"""Interpreters, imports, warm-ups, and how many processes a run starts."""

import sys

import pytest

RELU = """
@assay.kernel(assay.Relu, "acme")
def relu(x):
    return np.maximum(x, 0)
"""


def interpreter(project, name):
    """A program that notes each start in `name.log`."""
    script = project.write(name, f'#!/bin/sh\necho >>"$0.log"\nexec {sys.executable} "$@"\n')
    script.chmod(0o755)
    return project.folder / f"{name}.log"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import acme_ext", f"{sys.executable} has no module `acme_ext` (kernels.py, line 3)"),
        ("def broken(:", "SyntaxError"),
        ("1 / 0", "importing it raised ZeroDivisionError: division by zero (kernels.py, line 3)"),
        ("import os; os._exit(3)", "while loading, it ended the process with exit status 3"),
        ("", "it registers nothing; put @assay.kernel"),
        (RELU.replace("(x)", "(input)"), "kernel `acme` for relu: parameters are passed by name"),
        (RELU + RELU, "kernel `acme` is registered twice"),
    ],
)
def test_plugin_that_cannot_load_ends_the_run(project, text, words):
    outcome = project.check(text)
    assert outcome.status == 2
    assert words in outcome.text


def test_interpreter_comes_from_the_flag_the_variable_or_the_project(project):
    logs = {name: interpreter(project, f"{name}/bin/python") for name in ("flag", "env", "file")}
    project.plugin(RELU)
    project.write("assay.txtpb", 'plugins: "kernels.py"\npython: "file"\n')

    def used(arguments, variable):
        outcome = project.run("list " + arguments, ASSAY_PYTHON=variable)
        assert "relu/acme/f32/4x256" in outcome.text
        names = [name for name, log in logs.items() if log.exists()]
        logs[names[0]].unlink()
        return names

    assert used("", None) == ["file"]
    assert used("", "env/bin/python") == ["env"]
    assert used("--python flag", "env/bin/python") == ["flag"]
    outcome = project.run("list --python pyhton")
    assert outcome.status == 2
    assert "--python: there is no program `pyhton` on PATH" in outcome.text


def test_nothing_else_needs_python(project):
    outcome = project.run("--accuracy -k '*/eigen/f32/*' --shape 4x64", ASSAY_PYTHON="missing")
    assert outcome.status == 0, outcome.text


@pytest.mark.parametrize("asking", ["-k '*/torch/*'", "--relative-to torch -k 'relu/eigen/*'"])
def test_torch_backend_says_what_it_lacks(project, asking):
    project.write("path/torch.py", "raise ModuleNotFoundError(name='torch')")
    outcome = project.run(f"--performance {asking}", PYTHONPATH=project.folder / "path")
    assert outcome.status == 2
    assert f"the torch backend needs PyTorch, which {sys.executable} lacks" in outcome.text


def test_plugin_sees_its_package_and_the_runners_own_assay(project):
    project.write("path/assay/__init__.py", "raise ImportError('another release')")
    project.write("acme/__init__.py", "")
    project.write("acme/tuning.py", "FLOOR = 0")
    project.plugin("from . import tuning\n" + RELU.replace("0", "tuning.FLOOR"), "acme/random.py")
    outcome = project.run(
        "--accuracy --plugin acme/random.py --shape 4x64", PYTHONPATH=project.folder / "path"
    )
    assert outcome.status == 0, outcome.text


def test_warm_up_has_its_own_timeout(project):
    outcome = project.check(
        """
        import functools, time

        @functools.cache
        def compile_once():
            time.sleep(1.2)

        @assay.kernel(assay.Relu, "compiles")
        def _(x):
            compile_once()
            return np.maximum(x, 0)

        @assay.kernel(assay.Gelu, "hangs_later")
        class Later:
            seconds = 0
            def __call__(self, x):
                time.sleep(self.seconds)
                self.seconds = 1000
                return x
        """,
        "--shape 4x64 --timeout 1",
    )
    assert outcome.only("*/compiles/*")["verdict"] == "PASS", outcome.text
    assert outcome.only("*/hangs_later/*")["message"] == "did not finish within 1 s"

    project.write(
        "hangs.py",
        """
        import assay, time

        @assay.kernel(assay.Relu, "hangs", arrays="dlpack")
        def _(x, y):
            time.sleep(1000)
        """,
    )
    result = project.run("--accuracy --plugin hangs.py --shape 4x64 --warmup-timeout 2").only()
    assert result["cause"] == "TIMEOUT"
    assert "warm-up within 2 s" in result["message"]
    assert "--warmup-timeout 2" in result["repro"]


# Each failure costs a worker, and so does each -after test.
COUNTING = """
import assay, os, threading
import torch

def note(file):
    with open(os.path.join(os.path.dirname(__file__), file), "a") as log:
        print(file=log)

note("imports.log")
pid = os.getpid()
if os.environ.get("THREAD"):
    threading.Thread(target=threading.Event().wait, daemon=True).start()

@assay.kernel(assay.Relu, "acme", arrays="dlpack")
def relu(x, y):
    raise RuntimeError("forked" if os.getpid() != pid else "imported here")
"""
TORCH = """
with open(__file__ + ".log", "a") as log:
    print(file=log)
get_num_threads = lambda: 3
manual_seed = id
"""


@pytest.mark.parametrize(
    ("torch", "thread", "message", "plugin_imports", "torch_imports"),
    [
        (TORCH, None, "forked", 1, 1),
        # A process with a thread is not forked, so the fork moves to before the thread.
        (TORCH, "1", "imported here", 7, 2),
        (TORCH + "import threading as t; t.Timer(99, id).start()", None, "imported here", 7, 8),
    ],
)
def test_fresh_workers_are_forked_where_that_is_safe(
    project, torch, thread, message, plugin_imports, torch_imports
):
    project.write("kernels.py", COUNTING)
    project.write("torch.py", torch)
    shapes = " ".join(f"--shape 4x{width}" for width in range(1, 6))
    outcome = project.run(f"--accuracy --no-diagnosis --plugin kernels.py {shapes}", THREAD=thread)
    assert [message in result["message"] for result in outcome.results] == [True] * 5
    assert (project.folder / "imports.log").read_text().count("\n") == plugin_imports
    assert (project.folder / "torch.py.log").read_text().count("\n") == torch_imports


def test_each_after_test_starts_from_a_fresh_import(project):
    outcome = project.check(
        """
        workspace = []

        @assay.kernel(assay.Relu, "acme")
        def relu(x, y):
            if not workspace:
                workspace.append(np.empty(x.size, np.float32))
            y.ravel()[:] = np.maximum(x.ravel(), 0, out=workspace[0][: x.size])
        """,
        "-k '*/acme/f32/21x1024' -k '*/acme/f32/21x1024-after=4x256'",
    )
    assert outcome.only("*/21x1024")["verdict"] == "PASS"
    assert outcome.only("*-after=4x256")["verdict"] == "FAIL"


def test_goldens_hold_a_python_kernel(project):
    assert project.check(RELU, "--shape 4x64 --update-goldens").status == 0
    assert project.check(RELU, "--shape 4x64 --bitwise --require-goldens").status == 0
    negative_zeros = RELU.replace("np.maximum(x, 0)", "x * (x > 0)")
    assert project.check(negative_zeros, "--shape 4x64 --bitwise").verdicts() == {"REGRESSION"}

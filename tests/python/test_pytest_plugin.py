"""assay.check in a pytest of its own: findings, repeats, reports, goldens and skip lists."""

import re

HEAD = """
    import ctypes
    import numpy as np
    import pytest
    import assay

    X = np.linspace(-2, 3, 64, dtype=np.float32).reshape(4, 16)

    def double(x):
        return x * 2
"""


def test_findings_a_crash_and_one_report_under_xdist(project):
    project.write(
        "tests/test_it.py",
        HEAD
        + """
    @pytest.mark.parametrize("factor", [2, -2, 2.5])
    def test_scale(factor):
        assay.check(double, double, (X,), recipes=[])
        assay.check(lambda x: x * np.float32(factor), double, (X,), recipes=["signs"],
                    flags="--seed 3")

    def test_crash():
        assay.check(lambda x: ctypes.string_at(0), double, (X,), recipes=[])
    """,
    )
    outcome = project.pytest("-n 2 --assay-json results.json --assay-html report.html")
    assert "3 failed, 1 passed" in outcome.text
    assert "off by a constant factor of 1.25" in outcome.text
    assert len({result["id"] for result in outcome.results}) == 10
    assert outcome.only("*test_crash/*")["cause"] == "CRASH"
    assert "test_crash" in (project.folder / "report.html").read_text()

    command = outcome.matching("*2.5*-signs")[0]["repro"]
    assert command.endswith("pytest 'tests/test_it.py::test_scale[2.5]'")
    again = project.shell(command)
    assert re.search(r"^E +1 failed in", again.text, re.MULTILINE), again.text


def test_goldens_and_skip_lists(project):
    test = (
        HEAD
        + """
    def test_double():
        assay.check(double, lambda x: x + x, (X,), recipes=["signs"])

    def test_other():
        assay.check(np.abs, np.abs, (X,), recipes=[])
    """
    )
    project.write("test_it.py", test)
    assert "NO_GOLDEN" in project.pytest("--assay-require-goldens").text
    assert project.pytest("--assay-update-goldens -n 2").status == 0
    assert project.pytest("--assay-require-goldens --assay-strict").status == 0

    changed = test.replace("x * 2", "x * 3")
    project.write("test_it.py", changed.replace("x + x", "x + x + x"))
    assert "REFERENCE_CHANGED" in project.pytest("").text
    project.write("test_it.py", test.replace("-2, 3", "-2, 4"))
    assert project.pytest("").status == 0

    project.write("test_it.py", changed)
    project.write(
        "skiplists/mine.txtpb",
        """
        version: 1
        xfail { test: "test_it.test_double/*" reason: "known" }
        skip { test: "test_it.test_other/*" reason: "too slow" }
        """,
    )
    assert "1 passed, 1 skipped" in project.pytest("").text


def test_a_report_of_no_checks_is_an_error(project):
    project.write("test_it.py", "def test_nothing():\n    assert True\n")
    outcome = project.pytest("--assay-json results.json")
    assert outcome.status != 0
    assert "no check gave results" in outcome.text


def test_the_readmes_example(project):
    outcome = project.pytest(f"-p no:cacheprovider {project.source / 'examples/test_loss.py'}")
    assert "2 passed" in outcome.text


def test_tritons_interpreter_is_mended(project):
    project.write(
        "test_it.py",
        """
        import torch
        import triton
        import triton.language as tl
        from triton.language.extra.libdevice import tanh
        import assay

        @triton.jit
        def kernel(x, y, scale, width: tl.constexpr):
            places = tl.program_id(0) * width + tl.arange(0, width)
            row = tl.load(x + places)
            shifted = row - tl.max(row, 0)
            bent = tanh(shifted * scale.to(tl.float32))
            tl.store(y + places, bent * (row > -1) + tl.cumsum(row, 0))

        def candidate(x):
            y = torch.empty_like(x)
            kernel[(len(x),)](x, y, 0.3, x.shape[1])
            return y

        def reference(x):
            return ((x - x.amax(-1, True)) * 0.3).tanh() * (x > -1) + x.cumsum(-1)

        def test_bf16():
            torch.manual_seed(0)
            assay.check(candidate, reference, (torch.randn(8, 64).bfloat16(),), recipes=["signs"])
        """,
    )
    outcome = project.pytest("", TRITON_INTERPRET="1")
    assert "1 passed" in outcome.text, outcome.text

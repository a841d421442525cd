"""The Python side of tests/release/: what users wrote for the first release still works."""

import ast
import shlex
import shutil
import sys

import assay


def test_its_plugin_meets_the_stored_goldens(project):
    stored = project.source / "tests/release"
    shutil.copytree(stored / "project", project.folder, dirs_exist_ok=True)
    shutil.copy(stored / "plugins/acme.py", project.folder)
    # The project file names this interpreter.
    project.write("bin/python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"').chmod(0o755)
    tests = "--accuracy --plugin acme.py -k 'shift/*' -k 'relu/acme*/64x72'"
    architecture = project.run(tests, ASSAY_PYTHON=None).file["environments"][0]["architecture"]
    goldens = project.folder / "recorded/cpu"
    (goldens / "x86_64-avx2").rename(goldens / architecture)

    outcome = project.run(tests + " --require-goldens --bitwise", ASSAY_PYTHON=None)
    assert outcome.status == 0, outcome.text
    assert outcome.only("relu/acme.picky/*")["cause"] == "UNAVAILABLE"
    passed = [result for result in outcome.results if result["verdict"] == "PASS"]
    assert [result["accuracy"]["golden"] for result in passed] == ["SAME"] * 4
    assert {result["config"] for result in outcome.matching("shift/*")} == {"packed"}


def test_its_op_classes_keep_their_operands_and_attributes(project):
    _, *lines = (project.source / "tests/release/python_ops.txt").read_text().splitlines()
    assert len(lines) == 32
    for line in lines:
        name, op_id, operands, attributes = line.split(maxsplit=3)
        assert name in assay.__all__
        op = getattr(assay, name)()
        assert op.id == op_id
        assert set(operands.split(",")) <= {operand.name for operand in op.operands}, name
        assert ast.literal_eval(attributes).items() <= vars(op).items(), name
    assert assay.Attention().scale_for(64) == 0.125

"""tools/mutate, on one small source file, and the rules by which it classifies survivors."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[2] / "tools/mutation"
sys.path.insert(0, str(TOOL))

import batches  # noqa: E402
import judge  # noqa: E402
import product  # noqa: E402


def mutate(project, *arguments):
    command = [sys.executable, "-B", TOOL / "mutate.py", project.build, "-j", "1", *arguments]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=False)


def test_a_row_too_many_is_caught_and_a_larger_buffer_changes_nothing(project):
    source = project.folder / "source"
    text = (project.source / "kernels/fused/softmax.cc").read_text()
    assert "buffer(width)" in text
    project.write("source/kernels/fused/softmax.cc", text.replace("(width);", "(width + 1);"))
    for name in ("backend.h", "lanes.h", "plugin.cc"):
        file = Path("kernels/fused", name)
        (source / file).write_text((project.source / file).read_text())
    (source / "include").symlink_to(project.source / "include")

    changes = ("slt-to-sle", "right-plus-1")
    ids = [word for change in changes for word in ("--id", f"kernels/fused/softmax.cc:*:{change}")]
    done = mutate(
        project, "--source", source, *ids, "--case-set=1", "--explore=2", "--json=mutants.json"
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "tests pass unmutated" in done.stderr
    mutants = json.loads((project.folder / "mutants.json").read_text())["mutants"]
    [bound] = [one for one in mutants if one["kind"] == "bound"]
    assert "row < end" in bound["source"]
    assert bound["result"] == "caught"
    assert bound["test"].startswith("softmax/fused/")
    [harmless] = [one for one in mutants if "buffer(width + 1)" in one["source"]]
    assert harmless["result"] == "same bits"
    assert harmless["tests_run"] > 0


def test_a_missing_file_is_refused(project):
    done = mutate(project, "--file", "kernels/fused/absent.cc")
    assert done.returncode == 2
    assert "kernels/fused/absent.cc" in done.stderr


class Scripted:
    """Stands in for assay, and gives each test the result that the script has for it."""

    def __init__(self, script):
        self.script = script

    def check(self, ids, flags, switches):
        return product.Run([product.Test(id, *self.script[id]) for id in ids], switches, 0)


def batch(id, seconds):
    test = product.Test(id, *SAME)
    return batches.Batch((), {id: test}, seconds, frozenset([0]), frozenset([0]))


SAME = ("PASS", "NONE", "same", 0.1)
CLOSE = ("PASS", "NONE", "other", 0.5)
WRONG = ("FAIL", "MISMATCH", "other", 9.0)
DECLINED = ("SKIP", "DECLINED", "", 0.0)


@pytest.mark.parametrize(
    ("quick", "slow", "further", "result", "tests_left"),
    [
        (WRONG, SAME, SAME, "caught", 0),
        (SAME, SAME, SAME, "same bits", 1),
        (CLOSE, SAME, SAME, "rounding", 1),
        (SAME, SAME, CLOSE, "rounding", 1),
        (CLOSE, SAME, WRONG, "missed", 0),
        (DECLINED, SAME, CLOSE, "missed", 0),
        (SAME, WRONG, WRONG, "caught", 0),
    ],
)
def test_classes_with_a_slow_case_beyond_the_budget(quick, slow, further, result, tests_left):
    assay = Scripted({"quick": quick, "slow": slow, "further": further})
    default = [batch("slow", 100), batch("quick", 1)]
    outcome = judge.judge(assay, 0, default, [batch("further", 1)], budget=2)
    assert (outcome.result, outcome.tests_left) == (result, tests_left)

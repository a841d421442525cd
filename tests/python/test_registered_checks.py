"""Checks that a plugin registers are tests like any other."""

SUITE = """
import copy
import torch
from torch import nn

class Own(nn.Tanh):
    def forward(self, x):
        return 2 * (2 * x).sigmoid() - {one}

model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 4)).eval()
own = copy.deepcopy(model)
own[2] = Own()
x = torch.randn(16, 8)
assay.register_check(own, model, x, name="net.training", train=True)
assert not model.training
with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
    assay.register_check(own, model, x, name="net.inference", recipes=["signs"])
# The checks above keep their modes and weights, and this one leaves them other buffers.
other = copy.deepcopy(model).train()
other[0].reset_parameters()
assay.register_check(own.train(), other, x, name="net.a_batch", recipes=[])
"""
TRAINING = "net.training/Sequential/f32/16x8"


def suite(project, one=1):
    project.plugin(SUITE.format(one=one), "suite.py")


def test_goldens_and_shards_apply_and_a_test_stands_alone(project):
    suite(project)
    whole = project.run("--accuracy --plugin suite.py --goldens goldens --update-goldens")
    assert (whole.status, len(whole.results)) == (0, 4), whole.text
    assert whole.only("net.inference/*/16x8")["accuracy"]["outputs"][0]["dtype"] == "bf16"
    parts = [
        project.run(f"--accuracy --plugin suite.py --goldens goldens --shard {index}/2 --bitwise")
        for index in range(2)
    ]
    goldens = {r["id"]: r["accuracy"]["golden"] for part in parts for r in part.results}
    assert goldens == {result["id"]: "SAME" for result in whole.results}


def test_a_failure_names_a_layer_whose_command_fails_and_can_be_listed(project):
    suite(project, one=0.999)
    project.write("lists/known.txtpb", 'skip { test: "net.inference/*" reason: "not yet" }')
    outcome = project.run("--accuracy --plugin suite.py --skiplists lists")
    assert outcome.verdicts("net.inference/*") == {"SKIP"}
    result = outcome.only(TRAINING)
    assert (result["cause"], result["wrong_layer"]) == ("MISMATCH", "2")
    alone = project.shell(result["layer_repro"], ASSAY_PYTHON=project.python)
    assert alone.status == 1
    assert "FAIL net.training.layer/Own/f32/16x8" in alone.text


TIMED = """
import time

def doubled(x):
    time.sleep({seconds})
    return x + x

assay.register_check(doubled, lambda x: 2 * x, np.ones(8), name="twice", min_speedup=0.5)
"""


def test_min_speedup_gates_it_and_so_does_an_old_plugin(project):
    project.plugin(TIMED.format(seconds=0), "old/suite.py")
    project.plugin(TIMED.format(seconds=0.005), "suite.py")
    outcome = project.run("--performance --plugin suite.py --baseline old/suite.py --time-budget 1")
    result = outcome.only()
    assert (result["id"], result["cause"]) == ("twice/doubled/f64/8-timed", "SLOWER"), outcome.text
    assert {finding["source"] for finding in result["findings"]} == {
        "BASELINE_TIME",
        "OTHER_KERNEL",
    }


def test_examples_that_change_from_import_to_import_are_refused(project):
    project.plugin("assay.register_check(abs, abs, np.random.rand(8), name='unseeded')")
    outcome = project.run("--performance --plugin kernels.py --time-budget 1")
    assert outcome.status == 1
    assert "seed the generator" in outcome.text


def test_a_small_part_of_the_example_suite_passes(project):
    example = project.source / "examples/models.py"
    chosen = "-k 'dlrm.compiled.training/*' -k 'llama.eager.*'"
    outcome = project.run(f"--accuracy --strict --plugin {example} {chosen}")
    assert (outcome.verdicts(), len(outcome.results)) == ({"PASS"}, 3), outcome.text
    assert outcome.only("dlrm.*")["counters"]["graph_breaks"] == 0
    names = [o["name"] for o in outcome.only("llama.eager.inference/*")["accuracy"]["outputs"]]
    assert "y_cache_layers_1_values" in names

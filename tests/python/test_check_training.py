"""assay.check with train=True: right steps pass, and each kind of fault is caught and located."""

import copy
import time

import pytest
import torch
from checks import failure
from torch import nn
from torch.nn import functional

import assay

pytestmark = pytest.mark.usefixtures("seeded")


def small():
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU()),
        *(nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(8 * 36, 10)),
    )


def images():
    return torch.randn(4, 3, 8, 8)


def with_layer(model, place, layer):
    other = copy.deepcopy(model)
    other[place] = layer
    return other


class OwnNorm(nn.BatchNorm2d):
    """It has another formula, and assigns a new tensor to one of its buffers."""

    correction = 1

    def forward(self, x):
        variance, mean = torch.var_mean(x, (0, 2, 3), correction=0)
        with torch.no_grad():
            self.num_batches_tracked += 1
            self.running_mean.lerp_(mean, 0.1)
            self.running_var = self.running_var.lerp(
                x.var((0, 2, 3), correction=self.correction), 0.1
            )
        scale = self.weight * (variance + self.eps).rsqrt()
        return x * scale[:, None, None] + (self.bias - mean * scale)[:, None, None]


class ScaledGradient(nn.ReLU):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        y = x.relu()
        if y.requires_grad:
            y.register_hook(lambda gradient: gradient * self.factor)
        return y


def outputs_of(results):
    return {output["name"]: output for output in results[0].accuracy["outputs"]}


def test_other_formulas_pass_and_every_part_of_each_step_is_compared():
    model = small().eval()
    before = copy.deepcopy(model.state_dict())
    results = assay.check(
        with_layer(model, 4, OwnNorm(8)).eval(),
        model,
        images().requires_grad_(),
        train=True,
        loss=functional.cross_entropy,
        target=torch.randint(10, (4,)),
        optimizer=(lambda given: torch.optim.AdamW(given, fused=True), torch.optim.AdamW),
    )
    outputs = outputs_of(results)
    for name in ("y", "loss", "x4_running_var_after", "grad_0_weight", "grad_input"):
        assert 0 < outputs[name]["error"] < 1
        assert name + "_step2" in outputs
    assert "change_7_bias_step2" in outputs
    # A batch norm cancels the bias before it.
    bounded = {name for name, output in outputs.items() if output["only_bounded"]}
    assert {name for name in bounded if "change" not in name and "step" not in name} == {
        "grad_0_bias",
        "grad_3_bias",
    }
    assert not model.training
    assert all(torch.equal(before[name], own) for name, own in model.state_dict().items())


def test_a_wrong_gradient_names_its_layer_with_a_command_that_repeats_it(monkeypatch):
    model, x = small(), images()
    wrong = with_layer(model, 2, ScaledGradient(1.001))
    result = failure(wrong, model, x, train=True, name="scaled").results[0]
    assert result.message.startswith("grad_1_")
    assert result.wrong_layer == "2"
    assert "in its backward pass" in result.notes[0]
    assert result.layer_repro.startswith("ASSAY_LAYER=scaled:2 ")

    monkeypatch.setenv("ASSAY_LAYER", "alone:2")
    alone = failure(wrong, model, x, train=True, name="alone").results[0]
    assert alone.id == "alone.layer/ScaledGradient/f32/4x8x8x8"
    assert alone.message.startswith("grad_input")
    monkeypatch.setenv("ASSAY_LAYER", "right:1")
    assert assay.check(wrong, model, x, train=True, name="right")[0].op == "right.layer"
    monkeypatch.setenv("ASSAY_LAYER", "absent:9")
    assert "layer `9`" in str(failure(wrong, model, x, name="absent", kind=assay.Unchecked))


def test_a_wrong_running_statistic_is_located():
    model, norm = small(), OwnNorm(8)
    norm.correction = 0
    result = failure(with_layer(model, 4, norm), model, images(), train=True).results[0]
    assert result.message.startswith("x4_running_var_after")
    assert result.wrong_layer == "4"


def test_an_inference_check_names_the_first_of_two_wrong_layers():
    model = small().eval()
    wrong = with_layer(with_layer(model, 5, nn.LeakyReLU(1e-3)), 2, nn.LeakyReLU(1e-3))
    results = failure(wrong, model, images(), recipes=["signs"]).results
    assert [result.wrong_layer for result in results] == ["2", "2"]


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"betas": (0.9, 0.99)}, "change_0_weight_step2"),
        ({"weight_decay": 0}, "change_0_weight"),
        ({"eps": 1e-6}, "change_0_weight"),
    ],
)
def test_a_wrong_optimiser_is_caught(options, first):
    model = small()
    optimizers = (
        lambda given: torch.optim.AdamW(given, **options),
        torch.optim.AdamW(model.parameters()),
    )
    result = failure(model, model, images(), train=True, optimizer=optimizers).results[0]
    assert result.message.startswith(first + ":")


def test_a_copy_of_the_weights_that_is_not_renewed_fails_in_the_second_step():
    class Stale(nn.Linear):
        def forward(self, x):
            if not hasattr(self, "copy"):
                self.copy = self.weight.detach().clone()
            weight = self.copy + (self.weight - self.weight.detach())
            return functional.linear(x, weight, self.bias)

    model = small()
    error = failure(with_layer(model, 7, Stale(288, 10)), model, images(), train=True)
    assert error.results[0].message.startswith("y_step2")


def test_a_small_gradient_is_judged_on_its_own_scale():
    class Branches(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.main, self.faint = nn.Linear(16, 16), nn.Linear(16, 16)
            self.last = ScaledGradient(factor)

        def forward(self, x):
            return self.main(x) + 1e-12 * self.last(self.faint(x))

    error = failure(Branches(1.001), Branches(1), torch.randn(8, 16), train=True)
    assert error.results[0].message.startswith("grad_faint_")


class Block(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.conv, self.norm, self.relu = nn.Conv2d(16, 16, 3, padding=1), norm(16), nn.ReLU()

    def forward(self, x):
        return self.relu(self.norm(self.conv(x)))


def test_gradients_stay_sharp_in_a_network_whose_forward_passes_drift_apart():
    model, other = (
        nn.Sequential(*(Block(norm) for _ in range(24))) for norm in (nn.BatchNorm2d, OwnNorm)
    )
    outputs = outputs_of(assay.check(other, model, torch.randn(2, 16, 8, 8), train=True, steps=1))
    worst = outputs["grad_0_conv_weight"]["worst"]
    assert worst["limit"] < 1e-3 * abs(worst["expected"]) + 1e-5


def test_a_block_is_not_blamed_for_the_statistics_that_its_norm_took_alone():
    model = nn.Sequential(Block(nn.BatchNorm2d), Block(nn.BatchNorm2d))
    wrong = copy.deepcopy(model)
    wrong[1].relu = ScaledGradient(1.01)
    error = failure(wrong, model, torch.randn(2, 16, 4, 4), train=True, steps=1)
    assert error.results[0].wrong_layer == "1.relu"


def test_one_wrong_element_shows_in_the_sums_of_a_large_model():
    class OneWrong(nn.Linear):
        def forward(self, x):
            weight = self.weight * 1
            weight.register_hook(lambda g: g.index_put((at, at), g[at, at] * 1.1))
            return functional.linear(x, weight, self.bias)

    at = torch.tensor(700)
    error = failure(
        OneWrong(1100, 1000), nn.Linear(1100, 1000), torch.randn(4, 1100), train=True, steps=1
    )
    output = outputs_of(error.results)["grad_weight_sums"]
    assert output["worst"]["position"][0] == 700
    assert output["wrong"] <= 4


def test_autocast_passes_and_still_catches_a_fault():
    model, x = small(), images()
    with torch.autocast("cpu", torch.bfloat16):
        assay.check(
            copy.deepcopy(model).to(memory_format=torch.channels_last), model, x, train=True
        )
        wrong = with_layer(model, 5, ScaledGradient(1.1))
        assert failure(wrong, model, x, train=True).results[0].wrong_layer == "5"


def test_dropout_gets_the_same_masks_or_a_message():
    class OwnMasks(nn.Dropout):
        def forward(self, x):
            return x * (torch.rand(x.shape) > self.p) / (1 - self.p)

    model, x = small().insert(6, nn.Dropout(0.25)), images()
    assay.check(with_layer(model, 4, OwnNorm(8)), model, x, train=True)
    wrong = with_layer(model, 6, nn.Dropout(0.3))
    assert failure(wrong, model, x, train=True).results[0].wrong_layer == "6"
    error = failure(
        with_layer(model, 6, OwnMasks(0.25)), model, x, train=True, kind=assay.Unchecked
    )
    assert "draws other random numbers" in str(error)


def test_masks_follow_the_candidates_layout():
    model = small().insert(2, nn.Dropout(0.25))
    other = copy.deepcopy(model).to(memory_format=torch.channels_last)
    assay.check(other, model, images(), train=True, steps=1)


def test_what_the_reference_leaves_alone_must_stay():
    class Unused(nn.Linear):
        factor = None

        def forward(self, x):
            y = functional.linear(x, self.weight)
            return y if self.factor is None else y + self.factor * self.bias

    model, x = Unused(8, 8), torch.randn(4, 8)
    zeros = copy.deepcopy(model)
    zeros.factor = 0
    error = failure(zeros, model, x, train=True, optimizer=torch.optim.AdamW)
    assert error.results[0].message.startswith("change_bias:")
    frozen = nn.Linear(8, 8)
    frozen.bias.requires_grad_(False)
    assert (
        failure(nn.Linear(8, 8), frozen, x, train=True).results[0].message.startswith("grad_bias")
    )


def test_a_buffer_counts_though_it_is_not_saved_and_one_that_is_lacking_is_named():
    class Average(nn.Linear):
        def __init__(self, share):
            super().__init__(8, 8)
            self.share = share
            self.register_buffer("mean", torch.zeros(8), persistent=False)

        def forward(self, x):
            self.mean = self.mean.lerp(x.mean(0), self.share)
            return super().forward(x)

    x = torch.randn(4, 8)
    assay.check(Average(0.1), Average(0.1), x, train=True)
    error = failure(Average(0.2), Average(0.1), x, train=True)
    assert error.results[0].message.startswith("mean_after:")
    untracked = nn.BatchNorm1d(8, track_running_stats=False)
    error = failure(untracked, nn.BatchNorm1d(8), x, train=True, kind=assay.Unchecked)
    assert "updates its buffer `running_mean`" in str(error)


def test_a_step_size_that_is_computed_in_f32_is_right():
    class InF32(torch.optim.Optimizer):
        def __init__(self, parameters):
            super().__init__(parameters, {})

        @torch.no_grad()
        def step(self):
            first, second = 1 - torch.tensor([0.9, 0.999])
            for p in self.param_groups[0]["params"]:
                size = (0.001 * p.grad.square()).sqrt() / second.sqrt() + 1e-8
                p -= 0.1 * (0.1 * p.grad / first) / size

    model, pair = small(), (InF32, lambda given: torch.optim.Adam(given, 0.1))
    assay.check(model, model, images(), train=True, steps=1, optimizer=pair)


def test_a_gradient_penalty_can_be_traced():
    class Penalised(nn.Sequential):
        def forward(self, x):
            (slope,) = torch.autograd.grad(super().forward(x).sum(), x, create_graph=True)
            return slope.square().mean()

    other, model = (Penalised(nn.Linear(8, 8), nn.Tanh()) for _ in range(2))
    other[1].forward = lambda x: 2 * (2 * x).sigmoid() - 1
    assay.check(other, model, torch.randn(4, 8, requires_grad=True), train=True)


def test_graph_breaks_are_counted_and_a_compilers_fault_is_located():
    class Breaking(nn.Tanh):
        def forward(self, x):
            y = x.tanh()
            torch._dynamo.graph_break()
            return y * 2

    def faulty(graph, inputs):
        for node in graph.graph.nodes:
            if node.target == "tanh":
                node.target = "sigmoid"
        graph.recompile()
        return graph

    model = nn.Sequential(nn.Linear(8, 8), nn.Sequential(nn.Linear(8, 8), Breaking()))
    x = torch.randn(4, 8)
    counters = assay.check(torch.compile(model, backend="eager"), model, x, train=True)[0].counters
    assert counters == {"compiled_graphs": 2, "graph_breaks": 2, "recompilations": 0}
    result = failure(torch.compile(model, backend=faulty), model, x, train=True).results[0]
    assert result.wrong_layer == "1.1"
    assert "once compiled" in result.notes[0]


def test_a_gradient_that_changes_from_run_to_run_is_flaky_unless_it_is_declared():
    class Wobbling(nn.ReLU):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return ScaledGradient(1 + 2.0**-23 * (self.calls % 3))(x)

    model, x = small(), images()
    wobbling = with_layer(model, 2, Wobbling())
    assert failure(wobbling, model, x, train=True, steps=1).results[0].verdict == "FLAKY"
    assay.check(
        wobbling, model, x, train=True, steps=1, traits={"deterministic": False}, flags="--repeat 5"
    )


def test_running_out_of_memory_has_its_own_cause():
    class Greedy(nn.ReLU):
        def forward(self, x):
            return x + torch.empty(1 << 60, dtype=torch.uint8)[0]

    model = small()
    error = failure(with_layer(model, 2, Greedy()), model, images(), train=True)
    assert error.results[0].cause == "OUT_OF_MEMORY"


def test_a_step_is_timed_against_the_reference():
    class Slow(nn.ReLU):
        def forward(self, x):
            time.sleep(0.02)
            return x.relu()

    model, options = nn.Sequential(nn.Linear(8, 8), nn.ReLU()), {"min_speedup": 1, "steps": 1}
    flags = "--time-budget 1 --threads 1"
    error = failure(
        with_layer(model, 1, Slow()), model, images(), train=True, flags=flags, **options
    )
    assert [result.cause for result in error.results if result.fails_run] == ["SLOWER"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"loss": torch.sum}, "pass train=True"),
        ({"train": True, "steps": 0}, "steps to be from 1"),
        ({"train": True, "recipes": ["signs"]}, "examples alone"),
        ({"train": True, "optimizer": "adam"}, "expected `optimizer`"),
        ({"train": True, "target": torch.ones(4)}, "give a loss too"),
        ({"train": True, "wrap": print}, "pass ranks=2"),
        ({"backward": True, "ranks": 2}, "train=True"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, words):
    with pytest.raises(TypeError, match=words):
        assay.check(small(), small(), images(), **options)


@pytest.mark.parametrize(
    ("reference", "options", "words"),
    [
        (nn.ReLU(), {}, "parameters that have gradients"),
        (nn.Linear(8, 8), {"optimizer": torch.optim.LBFGS}, "the reference's step raised"),
        (nn.Linear(8, 8), {"loss": lambda y: y}, "tensor of one element"),
        (nn.Linear(8, 8), {"optimizer": lambda p: torch.optim.SGD(p, 1e30)}, "learning rate"),
    ],
)
def test_a_step_that_cannot_be_checked_says_why(reference, options, words):
    error = failure(reference, reference, images(), train=True, kind=assay.Unchecked, **options)
    assert words in str(error)

"""What assay.check takes, which cases it makes, and how it reports."""

import collections
import concurrent.futures
import copy
import ctypes
import dataclasses
import os
import random
import time
import unittest

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import assay

pytestmark = pytest.mark.usefixtures("seeded")
FEW = {"recipes": ["signs"]}


def failure(*arguments, kind=assay.CheckFailed, **options):
    with pytest.raises(AssertionError) as caught:
        assay.check(*arguments, **options)
    assert type(caught.value) is kind, caught.value
    return caught.value


def failed_cases(error):
    return {result.case_name for result in error.results if result.fails_run}


def test_results_are_the_runners():
    results = assay.check(torch.relu, F.relu, (torch.randn(4, 8),), name="mine", **FEW)
    assert [result.id for result in results] == ["mine/relu/f32/4x8", "mine/relu/f32/4x8-signs"]
    assert {result.verdict for result in results} == {"PASS"}
    assert results[0]["accuracy"]["runs"] == 2


def test_nested_and_keyword_arguments_and_results():
    Pair = collections.namedtuple("Pair", "low high")

    @dataclasses.dataclass(frozen=True)
    class Table:
        rows: torch.Tensor
        name: str

    def function(parts, table, *, scale, mask, off=0):
        total = (parts[0] + parts[1]["b"]) * scale
        picked = table.rows.masked_fill(mask, 0)
        return {"sum": total, "ends": Pair(picked.amin(), picked.amax() + off), "none": None}

    inputs = ([torch.randn(5), {"b": torch.randn(5)}], Table(torch.randn(3, 4), "t"))
    kwargs = {"scale": 0.3, "mask": torch.rand(3, 4) > 0.5}
    assay.check(function, function, inputs, kwargs=kwargs, **FEW)
    error = failure(
        lambda *a, **k: function(*a, **k, off=1), function, inputs, kwargs=kwargs, **FEW
    )
    assert "y_ends_1: 1 of 1 elements is wrong" in str(error)


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (lambda x: x.double(), "expected `y` in float32, as the reference gives it, found float64"),
        (lambda x: x[:2].clone(), "shape (4, 8), found float32 of shape (2, 8)"),
        (lambda x: None, "expected its result to be an array"),
        (lambda x: (x + 0, x + 0), "expected its result to be an array"),
    ],
)
def test_a_result_of_another_form_fails(candidate, message):
    assert message in str(failure(candidate, torch.clone, (torch.randn(4, 8),), recipes=[]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numpy(dtype):
    def softmax(x):
        e = np.exp(x.astype(dtype) - x.max(-1, keepdims=True))
        return (e / e.sum(-1, keepdims=True)).astype(x.dtype)

    x = np.random.default_rng(0).random((6, 40)).astype(dtype)[::-1, ::2]
    assay.check(softmax, softmax, (x,), recipes=["signs", "large"])
    error = failure(lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True), softmax, (x,))
    assert "6x20-x=large" in failed_cases(error)


def test_numpy_in_float64_has_limits_of_its_own():
    rng = np.random.default_rng(0)
    inputs = (rng.normal(size=(8, 64)), rng.normal(size=(64, 8)))
    assay.check(lambda a, b: (a[:, ::-1, None] * b[::-1]).sum(1), np.matmul, inputs)
    failure(lambda a, b: (np.float32(a) @ np.float32(b)).astype(float), np.matmul, inputs, **FEW)


def test_an_input_in_fp8():
    inputs = (torch.randn(4, 16).to(torch.float8_e4m3fn), torch.randn(16))
    assay.check(lambda a, b: (a.float() * b).sum(-1), lambda a, b: a.float() @ b, inputs)


def test_a_matrix_that_a_recipe_makes_singular():
    def by_cholesky(a, b):
        return torch.cholesky_solve(b, torch.linalg.cholesky(a @ a.mT + torch.eye(8)))

    inputs = (torch.randn(8, 8), torch.randn(8, 2))
    assay.check(by_cholesky, lambda a, b: torch.linalg.solve(a @ a.mT + torch.eye(8), b), inputs)


def test_complex_numbers_and_plain_numbers():
    def rotate(x, turns):
        return torch.view_as_complex(x) * turns, x.sum().item()

    inputs = (torch.rand(4, 8, 2), torch.polar(torch.ones(8), torch.randn(8)))
    assay.check(rotate, rotate, inputs, recipes=[])
    failure(lambda x, turns: rotate(x, turns.conj()), rotate, inputs, recipes=[])


def test_examples_keep_their_strides():
    def as_if_dense(x):
        return x.as_strided(x.shape, (x.shape[1], 1)).clone()

    assay.check(as_if_dense, torch.clone, (torch.randn(4, 8),), **FEW)
    error = failure(as_if_dense, torch.clone, (torch.randn(8, 4).t(),), **FEW)
    assert failed_cases(error) == {"4x8", "4x8-signs"}


def test_positive_examples_get_signs_unless_narrowed():
    inputs = (torch.rand(4, 32),)
    error = failure(torch.clone, F.relu, inputs)
    assert "4x32-signs" in failed_cases(error)
    assert "4x32" not in failed_cases(error)
    assay.check(torch.clone, F.relu, inputs, keep=[0])
    assay.check(torch.clone, F.relu, inputs, recipes=["positive", "near_zero"])


def test_recipes_stay_within_the_references_domain():
    def step(gradient, variance, inside=0.0, outside=1e-8):
        return gradient / ((variance + inside).sqrt() + outside)

    inputs = (torch.randn(4, 32), torch.rand(4, 32) + 1)
    assert "SKIP" not in {result.verdict for result in assay.check(step, step, inputs)}
    error = failure(lambda g, v: step(g, v, 1e-8, 0), step, inputs)
    assert "4x32-all_tiny" in failed_cases(error)
    results = assay.check(torch.acosh, torch.acosh, (inputs[1],))
    assert {result.case_name: result.verdict for result in results}["4x32-x0=tiny"] == "SKIP"


def test_a_reference_that_masks_with_an_infinity_gets_the_recipes():
    def masked(x, mask):
        return x.masked_fill(mask, -torch.inf)

    def no_maximum(x, mask):
        return masked(x, mask) - masked(x, mask).exp().sum(-1, True).log()

    inputs = (torch.randn(8, 64), torch.rand(8, 64) > 0.8)
    error = failure(no_maximum, lambda x, mask: masked(x, mask).log_softmax(-1), inputs)
    assert "8x64-x=large" in failed_cases(error)


def test_state_that_another_call_overwrites():
    kept = {}

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            kept["x"] = x.clone()
            return x * x

        @staticmethod
        def backward(context, dy):
            return 2 * kept["x"] * dy

    inputs, result = (torch.randn(4, 8),), torch.empty(4, 8)
    for error in (
        failure(Square.apply, torch.square, inputs, backward=True),
        failure(lambda x: torch.neg(x, out=result), torch.neg, inputs),
    ):
        assert failed_cases(error) == {"4x8-interleaved"}


def test_a_recurrent_module():
    assay.check(nn.LSTM(8, 8), nn.LSTM(8, 8), (torch.randn(3, 2, 8),), backward=True, **FEW)


def test_backward_under_no_grad():
    with torch.no_grad():
        failure(lambda x: x + x.detach(), lambda x: 2 * x, (torch.randn(8),), backward=True, **FEW)


PATTERNS = {
    "mask": lambda: (torch.rand(16, 16) > 0.5).float(),
    "additive mask": lambda: torch.full((16, 16), -torch.inf).triu(1),
    "symmetric": lambda: (lambda a: a + a.t())(torch.randn(16, 16)),
    "halves": lambda: torch.randn(16, 8).repeat(1, 2),
    "probabilities": lambda: torch.randn(16, 16).softmax(-1),
    "bounds": lambda: torch.randn(16).sort().values,
    "integers": lambda: torch.randint(100, (16, 16)),
}


def test_patterned_inputs_keep_their_values():
    others = {name: make() for name, make in PATTERNS.items()}
    triangle = torch.randn(16, 16).triu()

    def candidate(x, given):
        assert all(torch.equal(given[name], others[name]) for name in others)
        return x.triu()

    results = assay.check(candidate, lambda x, given: x.clone(), (triangle, others))
    assert sum(result.verdict == "PASS" for result in results) > 10


def test_sizes_vary_and_can_be_narrowed():
    def whole_tiles(x, width):
        assert x.shape[1] == width
        return x[:, : width // 16 * 16].sum(-1)

    def inputs(rows=4, width=64):
        return torch.randn(rows, width), width

    error = failure(whole_tiles, lambda x, width: x.sum(-1), inputs, recipes=[])
    assert "fails when WIDTH is no multiple of 16" in str(error)
    results = assay.check(
        whole_tiles, lambda x, width: x.sum(-1), inputs, recipes=[], sizes={"width": [16, 4096]}
    )
    assert {"4x16", "4x4096", "1x64", "33x64"} <= {result.case_name for result in results}


def test_sizes_are_rounded_to_what_the_reference_takes():
    def halves(x):
        return x.view(-1, 2).sum(-1)

    results = assay.check(halves, halves, lambda n=64: torch.randn(n), recipes=[])
    assert {"2", "8", "34", "1026", "65544"} <= {result.case_name for result in results}


def test_a_crash_fails_one_check():
    error = failure(lambda x: ctypes.string_at(0), torch.clone, (torch.randn(4),), recipes=[])
    assert error.results[0].cause == "CRASH"
    assay.check(torch.clone, torch.clone, (torch.randn(4),), recipes=[])


def test_runs_that_differ_are_flaky():
    def summed(x):
        return x[:, torch.randperm(x.shape[1])].sum(-1)

    inputs = (torch.rand(64, 512),)
    assert failure(summed, lambda x: x.sum(-1), inputs, recipes=[]).results[0].verdict == "FLAKY"
    assay.check(summed, lambda x: x.sum(-1), inputs, recipes=[], traits={"deterministic": False})


def test_a_kept_answer_and_unwritten_memory_fail():
    cache = {}
    failure(lambda x: cache.setdefault(x.shape, x * 2), lambda x: x * 2, (torch.randn(8),), **FEW)
    failure(
        lambda x: torch.empty_like(x).add_(x), torch.clone, (torch.randn(512, 512),), recipes=[]
    )


def test_changed_arguments():
    def step(weight, gradient):
        weight.sub_(gradient, alpha=0.1)

    inputs = (torch.randn(40), torch.randn(40))
    before = copy.deepcopy(inputs)
    assay.check(lambda w, g: w.add_(g * -0.1), step, inputs, **FEW)
    assert "weight_after" in str(failure(lambda w, g: w - 0.1 * g, step, inputs, **FEW))

    def spoils(w, g):
        w.add_(g.mul_(-0.1))

    assert failure(spoils, step, inputs, **FEW).results[0].cause == "INPUT_MODIFIED"
    assay.check(spoils, step, inputs, overwrites=["gradient"], **FEW)
    assert all(map(torch.equal, inputs, before))


def scale_with(backward):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(context, x, gain):
            context.save_for_backward(x, gain)
            return x * gain

        @staticmethod
        def backward(context, dy):
            return backward(dy, *context.saved_tensors)

    return Scale.apply


def as_dense(dy):
    return dy if 0 in dy.stride() else dy.as_strided(dy.shape, (dy.shape[1], 1))


@pytest.mark.parametrize(
    ("backward", "found"),
    [
        (lambda dy, x, g: (dy * g, (dy * x)[:-1].sum(0)), "grad_gain: "),
        (lambda dy, x, g: (dy * g, None), "grad_gain: "),
        (lambda dy, x, g: (g.expand_as(x), (dy * x).sum(0)), "grad_x: "),
        (lambda dy, x, g: (as_dense(dy) * g, (dy * x).sum(0)), "gradient=transposed"),
        (lambda dy, x, g: (dy * g, dy.mul_(x).sum(0)), "changed its input `grad_y`"),
    ],
)
def test_backward(backward, found):
    inputs = (torch.randn(6, 20), torch.ones(20))
    error = failure(scale_with(backward), lambda x, gain: x * gain, inputs, backward=True, **FEW)
    assert found in str(error)


def test_only_the_gradients_that_are_needed():
    inputs = (torch.randn(6, 20, requires_grad=True), torch.randn(20))
    assay.check(
        scale_with(lambda dy, x, g: (dy * g, None)), torch.mul, inputs, backward=True, **FEW
    )


def test_gradient_of_a_parameter_in_a_closure():
    gain = nn.Parameter(torch.randn(20))
    wrong = scale_with(lambda dy, x, g: (dy * g, dy.sum(0)))
    inputs = (torch.randn(6, 20),)
    error = failure(lambda x: wrong(x, gain), lambda x: x * gain, inputs, backward=True, **FEW)
    assert "grad_gain" in str(error)
    own = gain.detach().clone()
    with pytest.warns(assay.UncheckedWarning, match="`gain` is not checked"):
        assay.check(lambda x: x * own, lambda x: x * gain, inputs, backward=True, **FEW)


class Block(nn.Module):
    def __init__(self, uses_gain=True):
        super().__init__()
        self.matrix = nn.Parameter(torch.randn(8, 16))
        self.shift = nn.Parameter(torch.zeros(8))
        self.gamma = nn.Parameter(torch.ones(1, 8))
        self.uses_gain = uses_gain

    def forward(self, x):
        y = F.rms_norm(x @ self.matrix.t() + self.shift, (8,), eps=1e-6)
        return y * self.gamma if self.uses_gain else y


def test_modules_get_the_same_weights_and_no_ones():
    reference = nn.Sequential(nn.Linear(16, 8), nn.RMSNorm(8, eps=1e-6))
    inputs = (torch.randn(4, 16),)
    results = assay.check(Block(), reference, inputs, backward=True, **FEW)
    assert len(results[0].accuracy["outputs"]) == 5
    failure(Block(uses_gain=False), reference, inputs, **FEW)
    assert (reference[1].weight == 1).all()


def test_weights_of_one_shape_are_matched_by_the_words_of_their_names():
    class Gated(nn.Module):
        def __init__(self, gate, up, order):
            super().__init__()
            self.names = gate, up
            for name in self.names[::order]:
                self.add_module(name, nn.Linear(8, 8, bias=False))

        def forward(self, x):
            gate, up = (self.get_submodule(name)(x) for name in self.names)
            return F.silu(gate) * up

    reference, inputs = Gated("gate_proj", "up_proj", 1), (torch.randn(4, 8),)
    assay.check(Gated("gate", "up", -1), reference, inputs, **FEW)
    error = failure(Gated("a", "b", -1), reference, inputs, **FEW)
    assert "`b.weight` for `gate_proj.weight`" in str(error)


def test_weights_that_cannot_be_matched():
    reference = nn.Linear(16, 8)

    class Packed(nn.Module):
        def __init__(self):
            super().__init__()
            self.both = nn.Parameter(torch.cat((reference.weight, reference.bias[:, None]), 1))

        def forward(self, x):
            return F.pad(x, (0, 1), value=1) @ self.both.t()

    inputs = (torch.randn(4, 16),)
    assert 'weights="own"' in str(failure(Packed(), reference, inputs, kind=assay.Unchecked))
    assay.check(Packed(), reference, inputs, weights="own", **FEW)


def test_running_statistics_are_checked():
    inputs = (torch.randn(32, 4),)
    assay.check(nn.BatchNorm1d(4), nn.BatchNorm1d(4), inputs, **FEW)
    error = failure(nn.BatchNorm1d(4, momentum=0.9), nn.BatchNorm1d(4), inputs, **FEW)
    assert "running_mean_after" in str(error)


def through_numpy(x):
    return torch.from_numpy(np.tanh(x.float().numpy())).to(x.dtype)


def needs_single(x):
    return torch.from_numpy(np.tanh(x.numpy(), dtype=np.float32))


def test_a_reference_that_leaves_pytorch_gets_estimated_limits():
    assay.check(torch.tanh, through_numpy, (torch.randn(4, 32),), **FEW)
    failure(lambda x: x.tanh() * 1.001, through_numpy, (torch.randn(4, 32),), **FEW)


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (F.dropout, {}, "it is random, as it calls aten.bernoulli"),
        (lambda x: x * random.random(), {}, "or keeps state, as two calls disagree"),
        (needs_single, {"recipes": []}, "from float64 inputs it gives `y` in float32"),
        (lambda x: x.no_such(), {}, "on the examples, the reference raised AttributeError"),
        (lambda x: os._exit(3), {}, "the process ended while the reference ran"),
        (lambda x: None, {}, "nothing is checked"),
        (torch.argmax, {"backward": True}, "backward=True has nothing to check"),
        (F.relu, {"recipes": ["larg"]}, "did you mean `large`?"),
        (F.relu, {"keep": ["inpt"]}, "did you mean `input`?"),
        (F.relu, {"sizes": {"rows": [1]}}, "`sizes` names `rows`"),
        (lambda x: x[:0], {}, "its results on the examples are empty"),
        (F.relu, {"flags": "-k nothing"}, "matches no test"),
        (F.relu, {"flags": "--sead 1"}, "did you mean `--seed`?"),
    ],
)
def test_what_cannot_be_checked_says_why(reference, options, message):
    error = failure(torch.tanh, reference, (torch.randn(4, 8),), kind=assay.Unchecked, **options)
    assert message in str(error)


def test_a_reference_that_seeds_itself_is_not_random():
    def dropout(x, rate=0.25):
        torch.manual_seed(1)
        return F.dropout(x, rate)

    assay.check(dropout, dropout, (torch.randn(4, 32),), backward=True, **FEW)
    failure(lambda x: dropout(x) * 0.75, dropout, (torch.randn(4, 32),), **FEW)


def test_a_result_that_is_weak_everywhere_is_not_green():
    def cancels(x):
        return (x + 4096) - 4096

    inputs = (torch.randn(4, 32).bfloat16(),)
    error = failure(torch.zeros_like, cancels, inputs, kind=assay.Unchecked, **FEW)
    assert "would admit zeros" in str(error)


def test_declining():
    def raises(kind):
        def candidate(x):
            raise kind("not here")

        return candidate

    with pytest.raises(assay.CheckFailed, match="DECLINED_ALL"):
        assay.check(raises(assay.Unsupported), F.relu, (torch.randn(4),), **FEW)
    with pytest.raises(unittest.SkipTest, match="not here"):
        assay.check(raises(assay.Unavailable), F.relu, (torch.randn(4),), **FEW)


def test_workers_see_patches_and_open_files(monkeypatch, tmp_path):
    (torch.randn(1 << 20) * 2).sum()  # This starts OpenMP's threads.
    monkeypatch.setattr(F, "relu", torch.abs)
    with (tmp_path / "log").open("wb", buffering=0) as log:

        def candidate(x):
            log.write(b".")
            return F.relu(x)

        assay.check(candidate, torch.abs, (torch.randn(1 << 17),), recipes=[])
    assert (tmp_path / "log").read_bytes().startswith(b"..")


def test_the_tests_own_memory_does_not_count_against_a_worker():
    ballast = torch.ones(1 << 27)
    inputs = (ballast[:8].clone(),)
    assay.check(
        lambda x: time.sleep(0.1) or -x, torch.neg, inputs, recipes=[], flags="--memory-limit 0.4"
    )


def test_a_thread_pool_that_is_running_already():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        inputs = (torch.randn(8),)
        assay.check(
            lambda x: pool.submit(x.neg).result(),
            torch.neg,
            inputs,
            recipes=[],
            flags="--warmup-timeout 20",
        )


def test_workers_that_are_not_forked_from_the_test():
    scale = 3.0
    model = nn.Linear(8, 4)
    inputs = (torch.randn(4, 8),)
    assay.check(copy.deepcopy(model), model, inputs, backward=True, fork=False, **FEW)
    error = failure(lambda x: x * scale, lambda x: x * 2, inputs, fork=False, **FEW)
    assert "off by a constant factor of 1.5" in str(error)

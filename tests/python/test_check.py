"""What assay.check takes, where it runs, and how it reports."""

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
from checks import FEW, failed_cases, failure
from torch import nn

import assay

pytestmark = pytest.mark.usefixtures("seeded")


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


def test_complex_numbers_and_plain_numbers():
    def rotate(x, turns):
        return torch.view_as_complex(x) * turns, x.sum().item()

    inputs = (torch.rand(4, 8, 2), torch.polar(torch.ones(8), torch.randn(8)))
    assay.check(rotate, rotate, inputs, recipes=[])
    failure(lambda x, turns: rotate(x, turns.conj()), rotate, inputs, recipes=[])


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


@pytest.mark.parametrize("flags", ["--json -", "--version"])
def test_a_run_without_a_result_file_is_not_green(flags):
    inputs = (torch.randn(4),)
    error = failure(torch.relu, F.relu, inputs, kind=assay.Unchecked, recipes=[], flags=flags)
    assert "no result file" in str(error)


def test_a_shard_may_have_no_tests():
    options = {"name": "sharded", "recipes": [], "flags": "--shard 99/100"}
    assert assay.check(torch.relu, F.relu, (torch.randn(4),), **options) == []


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


def test_an_input_keeps_its_attributes():
    weight = torch.randn(8)
    weight.scale = 3.0
    assay.check(lambda w: w * getattr(w, "scale", 1), lambda w: 3 * w, (weight,), **FEW)


def test_workers_that_are_not_forked_from_the_test():
    scale = 3.0
    model = nn.Linear(8, 4)
    inputs = (torch.randn(4, 8),)
    assay.check(copy.deepcopy(model), model, inputs, backward=True, fork=False, **FEW)
    error = failure(lambda x: x * scale, lambda x: x * 2, inputs, fork=False, **FEW)
    assert "off by a constant factor of 1.5" in str(error)

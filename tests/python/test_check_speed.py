"""assay.check with min_speedup and baseline. The functions sleep, so this CPU decides nothing."""

import time

import numpy as np
import pytest
import torch
from checks import failure

import assay
from assay._check.renewing import Renewing
from assay._check.timing import is_too_short

FEW = {"recipes": [], "flags": "--threads 1"}
X = np.linspace(-1, 1, 64, dtype="f4").reshape(4, 16)


def double(x):
    return 2 * x


def slow_double(x):
    time.sleep(0.01)
    return x + x


def timed(results):
    (result,) = [result for result in results if "timing" in result]
    return result


def test_speedup_over_the_reference():
    result = timed(assay.check(double, slow_double, (X,), min_speedup=2, **FEW))
    assert result.id.endswith("-timed")
    assert result.timing["speedup_over"] == "baseline.slow_double"
    error = failure(slow_double, double, (X,), min_speedup=0.5, **FEW)
    assert timed(error.results).cause == "SLOWER"
    assert "asks for at least 0.5×" in str(error)


def test_baseline_alone_is_a_threshold():
    error = failure(slow_double, double, (X,), baseline=lambda x: x * 2, **FEW)
    assert timed(error.results).timing["against"]["threshold_percent"] == 5


def test_wrong_baseline_settles_nothing():
    error = failure(double, double, (X,), baseline=lambda x: 3 * x, kind=assay.Unchecked, **FEW)
    assert "when timed, it failed" in str(error)


def test_candidate_that_is_wrong_only_when_timed():
    calls = []

    def lazy(x):
        calls.append(0)
        return 2 * x if len(calls) < 40 else x

    assert "when timed" in str(failure(lazy, slow_double, (X,), min_speedup=2, **FEW))


def test_modules_with_state_gradients_and_a_layout_of_their_own():
    class Slow(torch.nn.BatchNorm1d):
        def forward(self, x):
            time.sleep(0.02)
            return super().forward(x)

    modules = torch.nn.BatchNorm1d(8), torch.nn.BatchNorm1d(8)
    x = torch.randn(8, 32, generator=torch.Generator().manual_seed(0)).t()
    results = assay.check(*modules, (x,), backward=True, baseline=Slow(8), min_speedup=1.5, **FEW)
    assert timed(results).verdict == "PASS"


def test_a_function_that_advances_a_position_in_place():
    def append(cache, position):
        cache[position[0]] = 1
        position += 1

    def slow_append(cache, position):
        time.sleep(0.01)
        append(cache, position)

    examples = np.zeros((2, 10_000), "f4"), np.zeros(1, "i8")
    results = assay.check(append, slow_append, examples, min_speedup=2, **FEW)
    assert timed(results).verdict == "PASS"


def test_a_large_input_is_not_copied_for_each_call():
    own, true, seen = np.zeros(4_000_000), np.zeros(4_000_000), []
    counter, start = np.zeros(1, "i8"), np.zeros(1, "i8")

    def step():
        own[0] += 1
        counter[0] += 1
        seen.append((own[0], counter[0]))

    call = Renewing(step, [(own, true), (counter, start)])
    for _ in range(100):
        call()
    assert max(drift for drift, _ in seen) > 1
    assert {count for _, count in seen} == {1}


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [(5e3, 8e3, True), (5e5, 8e5, False), (8e3, 5e3, False), (5e3, 11e3, False)],
)
def test_a_missed_speedup_is_unsettled_only_where_the_overhead_explains_it(own, other, expected):
    assert is_too_short({"median_ns": own, "against": {"median_ns": other}}, 2) == expected


def test_inputs_that_cannot_vary_are_mentioned():
    results = assay.check(double, slow_double, (np.arange(64),), min_speedup=2, **FEW)
    assert any("remembers its answer" in note for note in timed(results).notes)


def test_misuse():
    with pytest.raises(Exception, match="min_speedup to be a number"):
        assay.check(double, double, (X,), min_speedup="2x")
    with pytest.raises(Exception, match="as the baseline, found str"):
        assay.check(double, double, (X,), baseline="old.json")
    error = failure(double, double, (X,), flags="--performance", kind=assay.Unchecked)
    assert "pass min_speedup=" in str(error)

"""assay.check with min_speedup and baseline. The functions sleep, so this CPU decides nothing."""

import time

import numpy as np
import pytest
import torch
from checks import failure

import assay

FEW = {"recipes": [], "flags": "--threads 1 --time-budget 6"}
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


def test_misuse():
    with pytest.raises(Exception, match="min_speedup to be a number"):
        assay.check(double, double, (X,), min_speedup="2x")
    with pytest.raises(Exception, match="as the baseline, found str"):
        assay.check(double, double, (X,), baseline="old.json")
    error = failure(double, double, (X,), flags="--performance", kind=assay.Unchecked)
    assert "pass min_speedup=" in str(error)

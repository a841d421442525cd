"""assay.check with ranks=N, on gloo."""

import os
import signal
import time

import pytest
import torch
import torch.distributed as dist
from checks import FEW, failure
from torch import nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

import assay

pytestmark = pytest.mark.usefixtures("seeded")


def total(x):
    return x.sum(0)


def reduced(x):
    x = x.clone()
    dist.all_reduce(x)
    return x


def network():
    return nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 4))


def test_a_collective_and_a_fused_one_pass_against_their_sums():
    assay.check(dist.all_reduce, total, torch.randn(3, 100).bfloat16(), ranks=3)
    assay.check(
        lambda x, w, bias: reduced(x @ w) + bias,
        lambda x, w, bias: (x @ w).sum(0) + bias,
        lambda width=16: (torch.randn(2, 4, width), torch.randn(2, width, 8), torch.randn(8)),
        ranks=2,
        sizes={"width": [33]},
        **FEW,
    )


def test_results_that_differ_by_rank_are_joined():
    def scatter(x):
        return reduced(x).chunk(2)[dist.get_rank()]

    x = torch.randn(2, 64)
    assay.check(scatter, total, x, ranks=2, **FEW)
    assay.check(scatter, lambda x: x.sum(0).view(2, 32), x, ranks=2, **FEW)
    error = failure(lambda x: reduced(x)[:32], total, x, ranks=2, recipes=[])
    assert "32 of 64 elements are wrong" in str(error)
    model = network().eval()
    assay.check(model, model, torch.randn(6, 8), ranks=2, **FEW)


def test_ranks_must_have_the_same_bits():
    def in_own_order(x):
        parts = [torch.empty_like(x) for _ in range(3)]
        dist.all_gather(parts, x)
        return sum(parts[dist.get_rank() :] + parts[: dist.get_rank()])

    x = torch.randn(3, 100)
    result = failure(in_own_order, total, x, ranks=3, recipes=[]).results[0]
    assert result.cause == "MISMATCH"
    assert "rank 0 has other bits than ranks 1 and 2" in result.message
    error = failure(lambda x: reduced(x) + (dist.get_rank() == 0), total, x, ranks=3, recipes=[])
    assert "on rank 0 its relative error is" in str(error)


@pytest.mark.parametrize("change", [lambda y: y.where(y != 0, -0.0), torch.Tensor.double])
def test_equal_values_are_not_the_same_bits(change):
    def candidate(x):
        y = reduced(x).relu()
        return change(y) if dist.get_rank() == 1 else y

    error = failure(candidate, lambda x: total(x).relu(), torch.randn(2, 64), ranks=2, recipes=[])
    assert error.results[0].cause == "MISMATCH"
    assert "rank 0 has other bits than rank 1" in error.results[0].message


@pytest.mark.parametrize(
    ("mishap", "cause", "words"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGSEGV), "CRASH", "rank 1 crashed with SIGSEGV"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "OUT_OF_MEMORY", "rank 1 was killed"),
        (lambda: 1 / 0, "CRASH", "rank 1: ZeroDivisionError"),
        (lambda: time.sleep(600), "TIMEOUT", "it waits for rank 1 (test_check_ranks.py, line"),
        (lambda: None, "TIMEOUT", "rank 1 returned without joining"),
    ],
)
def test_a_rank_that_dies_or_hangs_is_named_and_costs_one_test(mishap, cause, words):
    def candidate(x):
        if dist.get_rank() == 1 and x.abs().max() < 1e-2:
            mishap()
            return x
        return reduced(x)

    options = {"ranks": 2, "recipes": ["tiny", "large"], "flags": "--warmup-timeout 4"}
    results = failure(candidate, total, torch.randn(2, 64), **options).results
    (failed,) = [result for result in results if result.verdict != "PASS"]
    assert (failed.cause, len(results)) == (cause, 3)
    assert words in failed.message
    assert "assay-waiting" not in failed.output


def with_hook(factor_of):
    def hook(state, bucket):
        summed = dist.all_reduce(bucket.buffer(), async_op=True).get_future()
        return summed.then(lambda done: done.value()[0] * factor_of(dist.get_rank()))

    def wrap(module):
        wrapped = DistributedDataParallel(module)
        wrapped.register_comm_hook(None, hook)
        return wrapped

    return wrap


def test_a_ddp_step_is_held_to_the_same_step_in_one_process():
    model, x = network(), torch.randn(12, 8)
    options = {"train": True, "loss": functional.cross_entropy, "target": torch.randint(4, (12,))}
    results = assay.check(model, model, x, ranks=3, **options)
    assert "loss_rank2_step2" in [output["name"] for output in results[0].accuracy["outputs"]]
    error = failure(model, model, x, ranks=2, wrap=with_hook(lambda rank: 1), **options)
    worst = next(o["worst"] for o in error.results[0].accuracy["outputs"] if o["wrong"])
    assert worst["got"] == pytest.approx(2 * worst["expected"], rel=1e-4)
    for rank in (0, 1):
        wrap = with_hook(lambda own, rank=rank: 0.5005 if own == rank else 0.5)
        message = failure(model, model, x, ranks=2, wrap=wrap, **options).results[0].message
        assert message.startswith("the gradient of `3.bias` in step 1 is not the same")
        assert f"on rank {rank} its relative error is 0.001" in message


def test_an_optimiser_that_is_wrong_on_one_rank_is_located():
    model = network()
    optimizers = (
        lambda given: torch.optim.SGD(given, 0.2 if dist.get_rank() == 1 else 0.1),
        lambda given: torch.optim.SGD(given, 0.1),
    )
    error = failure(model, model, torch.randn(8, 8), train=True, ranks=2, optimizer=optimizers)
    assert "`3.bias` after step 1 is not the same on all ranks: on rank 1" in str(error)


def test_the_time_is_the_slowest_ranks():
    def slow_on_one(x):
        y = reduced(x)
        time.sleep(0.01 * dist.get_rank())
        return y

    error = failure(
        slow_on_one,
        total,
        torch.randn(2, 64),
        ranks=2,
        baseline=reduced,
        recipes=[],
        flags="--time-budget 1",
    )
    (failed,) = [result for result in error.results if result.fails_run]
    assert failed.cause == "SLOWER"
    assert failed.timing["median_ns"] >= 1e7


def test_a_step_is_timed_on_its_ranks():
    def slow_on_one(parameters):
        optimizer = plain(parameters)
        optimizer.register_step_post_hook(lambda *_: time.sleep(0.02 * dist.get_rank()))
        return optimizer

    def plain(parameters):
        return torch.optim.SGD(parameters, 0.1)

    model = nn.Linear(8, 4)
    options = {"optimizer": (slow_on_one, plain), "baseline": model, "flags": "--time-budget 1"}
    error = failure(model, model, torch.randn(8, 8), train=True, ranks=2, **options)
    (failed,) = [result for result in error.results if result.fails_run]
    assert failed.cause == "SLOWER"
    assert failed.timing["median_ns"] >= 2e7


def test_ranks_that_are_new_processes_pass():
    model = network()
    assay.check(model, model, torch.randn(8, 8), train=True, ranks=2, fork=False)


def test_inputs_that_cannot_be_divided_are_refused():
    error = failure(reduced, total, torch.randn(3, 8), ranks=2, kind=assay.Unchecked)
    assert "first axis of `x` to be 2" in str(error)


LAUNCHED = """
import os, torch, torch.distributed as dist, assay

torch.manual_seed(0)
model = torch.nn.Linear(8, 4)
results = assay.check(model, model, torch.randn(8, 8), train=True, ranks=2)

def dying(x):
    if dist.get_rank() == 1:
        os._exit(3)
    dist.all_reduce(x)

try:
    assay.check(dying, lambda x: x.sum(0), torch.randn(2, 8), ranks=2, recipes=[])
except assay.CheckFailed as error:
    os.write(1, f"{results[0].verdict}, then {error.results[0].message}\\n".encode())
"""


def test_the_processes_of_torchrun_become_the_ranks(project):
    project.write("launched.py", LAUNCHED)
    outcome = project.shell(
        "python -m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d "
        "--rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 launched.py",
        GLOO_SOCKET_IFNAME="lo",
    )
    assert outcome.status == 0, outcome.text
    said = "PASS, then rank 1 ended its process with exit status 3"
    assert outcome.text.count(said) == 2, outcome.text

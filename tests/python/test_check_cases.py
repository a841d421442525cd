"""Which values and sizes assay.check tries beyond the examples."""

import pytest
import torch
import torch.nn.functional as F
from checks import FEW, failed_cases, failure

import assay

pytestmark = pytest.mark.usefixtures("seeded")


def test_a_matrix_that_a_recipe_makes_singular():
    def by_cholesky(a, b):
        return torch.cholesky_solve(b, torch.linalg.cholesky(a @ a.mT + torch.eye(8)))

    inputs = (torch.randn(8, 8), torch.randn(8, 2))
    assay.check(by_cholesky, lambda a, b: torch.linalg.solve(a @ a.mT + torch.eye(8), b), inputs)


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


def online_logsumexp(x, axis, lowest):
    top, total = torch.full_like(x.narrow(axis, 0, 1), lowest), 0
    for block in x.split(16, axis):
        top, before = top.maximum(block.amax(axis, True)), top
        total = total * (before - top).exp() + (block - top).exp().sum(axis, True)
    return top + total.log()


@pytest.mark.parametrize(("shape", "axis"), [((8, 70), -1), ((70, 8), 0), ((2, 70, 3, 5), 1)])
def test_a_softmax_gets_lines_that_start_masked(shape, axis):
    def online(lowest):
        return lambda x: (x - online_logsumexp(x, axis, lowest)).exp()

    inputs = (torch.randn(shape),)
    results = assay.check(online(-3.4e38), lambda x: x.softmax(axis), inputs, recipes=["masked"])
    assert {result.verdict for result in results} == {"PASS"}
    error = failure(online(-torch.inf), lambda x: x.softmax(axis), inputs)
    assert "x".join(map(str, shape)) + "-x=masked" in failed_cases(error)


def test_masks_spare_the_labels():
    def loss(lowest):
        return lambda x, t: (online_logsumexp(x, 1, lowest) - x.gather(1, t[:, None])).mean()

    inputs = (torch.randn(16, 70), torch.randint(70, (16,)))
    results = assay.check(loss(-3.4e38), F.cross_entropy, inputs, recipes=["masked"])
    assert {result.verdict for result in results} == {"PASS"}
    error = failure(loss(-torch.inf), F.cross_entropy, inputs, overwrites=True)
    assert "16x70-input=masked" in failed_cases(error)


def test_a_size_whose_cost_is_linear_grows_past_a_thousand():
    def inputs(tokens=24):
        return (torch.randn(tokens, 256),)

    results = assay.check(torch.tanh, torch.tanh, inputs, backward=True, recipes=[])
    assert any(result.case_name.startswith("1025") for result in results)


def test_the_first_call_must_be_right_and_may_have_other_bits():
    def tuning(first_factor):
        calls = []

        def total(x):
            calls.append(None)
            return x.sum(-1) * (first_factor if len(calls) == 1 else 1)

        return total

    inputs = (torch.randn(4, 64),)
    assay.check(tuning(1 + 2**-23), lambda x: x.sum(-1), inputs, **FEW)
    error = failure(tuning(5), lambda x: x.sum(-1), inputs, **FEW)
    assert "only its first call is wrong" in str(error)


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

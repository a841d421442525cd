"""How assay.check treats gradients, parameters and modules."""

import pytest
import torch
import torch.nn.functional as F
from checks import FEW, failure
from torch import nn

import assay

pytestmark = pytest.mark.usefixtures("seeded")


def test_a_recurrent_module():
    assay.check(nn.LSTM(8, 8), nn.LSTM(8, 8), (torch.randn(3, 2, 8),), backward=True, **FEW)


def test_backward_under_no_grad():
    with torch.no_grad():
        failure(lambda x: x + x.detach(), lambda x: 2 * x, (torch.randn(8),), backward=True, **FEW)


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
    with pytest.warns(assay.UncheckedWarning, match="`gain` is not checked") as caught:
        assay.check(lambda x: x * own, lambda x: x * gain, inputs, backward=True, **FEW)
    assert caught.pop(assay.UncheckedWarning).filename == __file__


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


def test_a_lazy_module_must_have_been_called():
    lazy, inputs = torch.nn.LazyLinear(8), (torch.randn(4, 6),)
    with pytest.raises(assay.Unchecked, match="`weight` of a lazy module has no shape yet"):
        assay.check(lazy, torch.nn.Linear(6, 8), inputs, recipes=[])
    lazy(*inputs)
    assay.check(lazy, torch.nn.Linear(6, 8), inputs, recipes=[])


class Masked(nn.Linear):
    def __init__(self, diagonal):
        super().__init__(8, 8)
        self.register_buffer("mask", torch.ones(8, 8).tril(diagonal))
        self.register_buffer("projection", torch.randn(8, 8))

    def forward(self, x):
        return self.mask @ super().forward(x) @ self.projection


def test_a_table_stays_the_candidates_own_and_a_random_buffer_is_shared():
    x = torch.randn(8, 8)
    assay.check(Masked(0), Masked(0), x, recipes=[])
    error = failure(Masked(1), Masked(0), x, recipes=[])
    assert "other values in these buffers: `mask`." in str(error)


def test_a_buffer_may_be_replaced_by_a_new_tensor():
    class Assigning(nn.BatchNorm1d):
        def forward(self, x):
            self.running_mean = self.running_mean.clone()
            return super().forward(x)

    x = torch.randn(8, 4)
    assay.check(Assigning(4), nn.BatchNorm1d(4), x, recipes=[])
    error = failure(Assigning(4, momentum=0.2), Assigning(4), x, recipes=[])
    assert error.results[0].message.startswith("running_mean_after")

"""Which of a candidate's saved tensors a tape goes on from."""

import pytest
import torch

import assay
from assay._trace import anchors, tape
from assay._trace.replay import Replay

pytestmark = pytest.mark.usefixtures("seeded")


def followed(function, x, saved, **traits):
    recorded = tape.record(lambda x: [function(x).clone()], [x])
    anchors.place(recorded, saved, assay.Traits(**traits))
    return Replay(recorded).run()[0]


def test_a_tensor_is_taken_in_any_layout_but_only_if_it_is_right():
    x = torch.randn(64, 256)
    product = x @ x.T[:, :32]

    def function(x):
        return x @ x.T[:, :32]

    for saved in (product, product.T, product.T.contiguous().T, product.reshape(-1)):
        assert torch.equal(followed(function, x, [saved]), product.double())
    exact = followed(function, x, [])
    assert not torch.equal(exact, product.double())
    assert torch.equal(followed(function, x, [product * 1.0001]), exact)


def test_loose_traits_let_no_other_tensor_pass():
    def function(x):
        for _ in range(40):
            x = x @ rotation
        return x

    rotation = torch.linalg.qr(torch.randn(64, 64))[0].bfloat16()
    x = torch.randn(64, 64).bfloat16()
    found = followed(function, x, [function(x) + 0.2 * torch.randn_like(x)], transform=True)
    assert torch.equal(found, followed(function, x, []))


def test_a_tensor_that_is_taken_a_step_early_is_taken_again():
    def function(x):
        return (x * 100 + 1000 - 1000) / 100 + bias

    x, bias = torch.randn(4096), 1e-6 * torch.randn(4096)
    assert torch.equal(followed(function, x, [function(x)]), function(x).double())

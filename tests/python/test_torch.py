"""PyTorch tensors, references and kernels."""

import pytest


def test_tensors_of_every_kind_and_a_torch_reference(project):
    outcome = project.check(
        """
        import torch

        @assay.op
        class Mish(assay.Op):
            id = "mish"
            def reference(self, x: torch.Tensor):
                return x * torch.tanh(torch.logaddexp(x, torch.zeros_like(x)))

        @assay.kernel(Mish, "right", dtypes=["f32", "bf16"], traits=assay.Traits(strides="any"))
        def _(x: torch.Tensor, context):
            assert torch.get_num_threads() == context.threads
            return torch.nn.functional.mish(x.clone().requires_grad_())

        @assay.kernel(Mish, "wrong", dtypes="bf16", arrays="torch")
        def _(x, y):
            y.copy_(torch.nn.functional.silu(x))

        @assay.kernel(assay.Relu, "right", dtypes={"x": "f8e4m3", "y": "f16"}, arrays="torch")
        def _(x):
            return x.half().relu().numpy()

        @assay.kernel(assay.Relu, "right", dtypes="bf16", arrays="dlpack")
        def _(x, y):
            torch.clamp(torch.from_dlpack(x), min=0, out=torch.from_dlpack(y))
        """,
        "-k '*/right/*' -k '*/wrong/*/4x256'",
    )
    assert outcome.verdicts("*/right/*") == {"PASS"}, outcome.text
    assert outcome.only("*/wrong/*")["cause"] == "MISMATCH"


def test_triton_example_under_the_interpreter(project):
    example = project.source / "examples/rms_norm_triton.py"
    for cases in ("--shape 9x37-tiny --shape 4x2048", "--quick --dtype f32"):
        outcome = project.run(f"--accuracy --plugin {example} {cases}", TRITON_INTERPRET=1)
        assert outcome.verdicts() == {"PASS"}, outcome.text


def test_backend_passes_the_whole_catalogue(project):
    outcome = project.run("--accuracy -k '*/torch/*' --device cpu")
    assert outcome.status == 0, outcome.text
    others = [result for result in outcome.results if result["verdict"] not in ("PASS", "XFAIL")]
    assert {(result["origin"], result["cause"]) for result in others} <= {("GENERATED", "WEAK")}
    assert len({result["op"] for result in outcome.results}) == 52
    assert outcome.verdicts("attention/*-softcap=*-sinks*") == {"PASS"}
    assert outcome.verdicts("rope/*-positions*") == {"PASS"}


def test_smoothing_may_be_added_up_in_eight_lanes_as_autograd_does(project):
    outcome = project.check(
        """
        def gradient(op, logits, targets, dloss, others):
            rows = len(logits)
            share = np.float32(op.label_smoothing / others)
            weights = np.full(logits.shape, share)
            weights[np.arange(rows), targets] += np.float32(1 - op.label_smoothing)
            total = weights.reshape(rows, -1, 8).cumsum(1)[:, -1].sum(1, keepdims=True)
            p = np.exp(logits.astype("f8"))
            return ((p / p.sum(1, keepdims=True) * total - weights) * dloss[:, None]).astype("f4")

        @assay.kernel(assay.CrossEntropyBackward, "right", dtypes="f32")
        def _(op, logits, targets, dloss):
            return gradient(op, logits, targets.clip(0), dloss * (targets >= 0), logits.shape[1])

        @assay.kernel(assay.CrossEntropyBackward, "wrong", dtypes="f32")
        def _(op, logits, targets, dloss):
            others = logits.shape[1] - 1
            return gradient(op, logits, targets.clip(0), dloss * (targets >= 0), others)
        """,
        " ".join(f"--shape 2x{v}-label_smoothing=0.1" for v in (128, 3072, 4096, 8192, 32768)),
    )
    assert outcome.verdicts("*/right/*") == {"PASS"}, outcome.text
    assert outcome.only("*/wrong/*/2x128-*")["cause"] == "MISMATCH"


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_log_softmax_still_needs_its_looser_trait(dtype):
    """Its results are those of rounding each row's sum, and then the logarithm, to the dtype."""
    import torch

    x = torch.randn(4096, 7, generator=torch.Generator().manual_seed(0)).to(getattr(torch, dtype))
    shifted = x.double() - x.double().amax(-1, keepdim=True)
    rounded_sum = shifted.exp().sum(-1, keepdim=True).to(x.dtype)
    explained = (shifted - rounded_sum.double().log().to(x.dtype)).to(x.dtype)
    right = x.double().log_softmax(-1).to(x.dtype)
    got = x.log_softmax(-1)
    assert (got == explained).double().mean() > 0.999
    assert (got == right).double().mean() < 0.9


def test_three_gradients_still_need_f32_on_a_cpu():
    """Each is a sum of over a thousand ones, which stops at 256 when it is kept in bf16."""
    import torch
    from torch.nn import functional

    def largest_gradient(function, *shape):
        leaf = ones(*shape).requires_grad_()
        function(leaf).sum().backward()
        return leaf.grad.max().item()

    def ones(*shape):
        return torch.ones(shape, dtype=torch.bfloat16)

    assert largest_gradient(lambda w: functional.embedding(ones(1100).long(), w), 2, 1) == 256
    # Each thread has a sum of its own.
    x = ones(1100 * torch.get_num_threads(), 2)
    summed = largest_gradient(lambda bias: functional.layer_norm(x, [2], ones(2), bias), 2)
    assert summed <= 256 * torch.get_num_threads()
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        w = ones(1, 1, 33, 33)
        assert largest_gradient(lambda x: functional.conv2d(x, w), 1, 1, 65, 65) == 256

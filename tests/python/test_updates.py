"""Python kernels and ops that update an input, or whose indices are made."""

ADAMW = """
def stepped(op, p, grad, m, v):
    g = grad * np.float32(op.grad_scale)
    m, v = op.beta1 * m + (1 - op.beta1) * g, op.beta2 * v + (1 - op.beta2) * g * g
    root = np.sqrt(v / (1 - op.beta2**op.step)) + op.epsilon
    return p - op.lr * (m / (1 - op.beta1**op.step) / root + op.weight_decay * p), m, v

@assay.kernel(assay.AdamW, "writes")
def _(op, p, grad, m, v):
    p[...], m[...], v[...] = stepped(op, p, grad, m, v)

assay.kernel(assay.AdamW, "returns", returns=["new_p", "new_m", "new_v"])(stepped)
assay.kernel(assay.AdamW, "forgets")(stepped)
"""

SCATTER = """
@assay.op
class Scatter(assay.Op):
    id = "scatter"
    operands = (
        assay.Input("x"),
        assay.Input("order", dtype="i32", made=True),
        assay.Input("store"),
        assay.Output("new_store", over="store"),
    )
    default_cases = False

    def input_shapes(self, dims):
        return dims, dims[:1], (2 * dims[0], dims[1])

    def output_shapes(self, x, order, store):
        return [store]

    def make_inputs(self, maker, x, order, store):
        order[...] = np.argsort(maker.uniform((len(store),)))[: len(order)]

    def reference(self, x, order, store):
        store[order] = x
        return assay.Answer(store, exact=True)

    @classmethod
    def cases(cls):
        return [assay.Case(dims, probe=True) for dims in [(4, 8), (5, 3)]]

@assay.kernel(Scatter, "right", traits=assay.Traits(strides="any"))
def _(x, order, store):
    if len(set(order)) < len(order):
        import os
        os.abort()
    store[order] = x

@assay.kernel(Scatter, "clears")
def _(x, order, store):
    store[...] = 0
    store[order] = x
"""


def test_a_kernel_writes_to_its_inputs_or_names_what_it_returns(project):
    outcome = project.check(ADAMW, "--shape 4x64-step=3")
    assert outcome.verdicts("*/writes/*") == outcome.verdicts("*/returns/*") == {"PASS"}
    assert "returns=['new_p', 'new_m', 'new_v']" in outcome.only("*/forgets/*")["message"]


def test_a_new_op_updates_an_input_at_indices_that_it_makes(project):
    outcome = project.check(SCATTER, "")
    assert outcome.verdicts("*/right/*") == {"PASS"}, outcome.text
    assert outcome.matching("*/right/*-after=*")
    assert not outcome.matching("*-order_broadcast")
    assert outcome.verdicts("*/clears/*") == {"FAIL"}

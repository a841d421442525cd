"""A user's Python plugin, as written for the first release. It must never change.

It defines the op of acme.cc again, so the stored suite and goldens hold for it too.
"""

import numpy as np

import assay


@assay.op
class Shift(assay.Op):
    id = "shift"
    version = 2
    operands = (
        assay.Input("x"),
        assay.Input("bias", constant=True, optional=True),
        assay.Output("y"),
    )
    amount: float = 0.5
    negate: bool = False
    default_cases = False

    def input_shapes(self, dims: assay.Shape):
        return [dims, dims[-1:]]

    @classmethod
    def cases(cls):
        return [assay.Case((8, 64), optional=["bias"], timed=True)]

    def reference(self, x, bias):
        added = 0 if bias is None else bias
        y = (-x if self.negate else x) + self.amount + added
        return assay.Answer(y, terms=3, magnitude=abs(x) + abs(self.amount) + abs(added))


@assay.kernel(Shift, "acme", dtypes=["f32"], traits=assay.Traits(accumulator_bits=24))
class PackedShift:
    def __init__(self, amount, context, bias=None):
        context.config = "packed"
        self.added = np.float32(amount) + (np.float32(0) if bias is None else bias)

    def __call__(self, x, op, bias=None):
        return (-x if op.negate else x) + self.added


@assay.kernel(assay.Relu, "acme.slow")
def relu(x: np.ndarray, y: np.ndarray) -> None:
    np.maximum(x, 0, out=y)


@assay.kernel(assay.Relu, "acme.picky")
def picky(x):
    raise assay.Unavailable("needs libacme")

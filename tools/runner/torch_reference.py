"""Prints the least time of three that PyTorch takes in fp64. The arguments are an op and a shape.

A conv has a padding of 1.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional


def fastest(function: Callable[..., object], *shapes: tuple[int, ...], **options: Any) -> float:
    inputs = [torch.randn(shape).double() for shape in shapes]
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function(*inputs, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    op, dims = sys.argv[1], [int(size) for size in sys.argv[2].split("x")]
    if op == "matmul":
        m, n, k = dims
        print(fastest(torch.matmul, (m, k), (k, n)))
    elif op == "conv":
        n, c, h, w, k, r, s = dims
        print(fastest(functional.conv2d, (n, c, h, w), (k, c, r, s), padding=1))
    else:
        b, h, g, queries, keys, d = dims
        shapes = [(b, h, queries, d), (b, g, keys, d), (b, g, keys, d)]
        print(fastest(functional.scaled_dot_product_attention, *shapes))


if __name__ == "__main__":
    main()

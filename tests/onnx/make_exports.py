#!/usr/bin/env python3
"""Writes exports/: tiny models from both of PyTorch's exporters, with PyTorch's outputs.

Each is a standard ONNX test folder. Run it with PYTHONPATH=tools.
"""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import export_models as tool
import onnx
import torch
import torchvision
from check_pretrained import write_data_set


def llama() -> torch.nn.Module:
    return tool.Llama(
        head=False,
        vocab_size=20,
        hidden_size=16,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
    )


def bert() -> torch.nn.Module:
    return tool.Bert(
        None,
        vocab_size=20,
        hidden_size=12,
        num_hidden_layers=1,
        num_attention_heads=3,
        intermediate_size=8,
        max_position_embeddings=16,
    )


def t5() -> torch.nn.Module:
    return tool.T5(None, vocab_size=20, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=3)


def convnet() -> torch.nn.Module:
    nn = torch.nn
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.Hardswish(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 8, 3, groups=8),
        nn.ReLU6(),
        torchvision.ops.SqueezeExcitation(8, 4, scale_activation=nn.Hardsigmoid),
        nn.GELU("tanh"),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 5),
    )


class Bags(torch.nn.Module):
    """DLRM's sparse features: a sum and a maximum over each bag of lookups."""

    def __init__(self) -> None:
        super().__init__()
        self.sums = torch.nn.EmbeddingBag(20, 4, mode="sum")
        self.maxima = torch.nn.EmbeddingBag(30, 4, mode="max")

    def forward(self, indices: torch.Tensor, offsets: torch.Tensor) -> Any:
        return self.sums(indices, offsets) * self.maxima(indices, offsets)


def inputs(names: tuple[str, ...], batch: int, length: int) -> dict[str, torch.Tensor]:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, -2:] = 0
    special = {
        "image": torch.randn(batch, 3, 9, 9),
        "attention_mask": mask,
        "indices": torch.arange(batch * length) * 7 % 20,
        "offsets": torch.arange(batch) * 3,
        "token_type_ids": torch.randint(2, mask.shape),
    }
    return {name: special.get(name, torch.randint(20, mask.shape)) for name in names}


def trace(
    module: torch.nn.Module, given: dict[str, torch.Tensor], outputs: tuple[str, ...], opset: int
) -> onnx.ModelProto:
    file: Any = io.BytesIO()
    torch.onnx.export(
        module,
        tuple(given.values()),
        file,
        input_names=list(given),
        output_names=list(outputs),
        dynamic_axes={name: tool.dynamic_axes(name) for name in given},
        opset_version=opset,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


TEXT = ("input_ids", "attention_mask")
EXPORTS = (
    ("bert", bert, (*TEXT, "token_type_ids"), ("y", "pooled"), {"script": 14, "dynamo": 23}),
    ("t5", t5, (*TEXT, "decoder_input_ids"), ("y",), {"script": 17, "dynamo": 18}),
    ("llama", llama, TEXT, ("y",), {"script": 17, "dynamo": 23}),
    ("convnet", convnet, ("image",), ("y",), {"script": 13, "dynamo": 20}),
    ("bags", Bags, ("indices", "offsets"), ("y",), {"script": 17, "dynamo": 18}),
)


def main() -> None:
    torch.set_grad_enabled(False)
    for name, build, names, outputs, opsets in EXPORTS:
        torch.manual_seed(0)
        module = build().eval()
        example = inputs(names, 3, 7)
        tool.randomise(module, example, {"": 1})
        # Another shape than the example's shows that the dimensions stayed dynamic.
        given = inputs(names, 2, 5)
        result = module(*given.values())
        for exporter, opset in opsets.items():
            model = (trace if exporter == "script" else tool.export)(
                module, example, outputs, opset
            )
            folder = Path(__file__).parent / "exports" / f"{name}_{exporter}{opset}"
            write_data_set(folder, given.values(), result if len(outputs) > 1 else [result])
            onnx.save(model, folder / "model.onnx")


if __name__ == "__main__":
    main()

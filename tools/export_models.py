#!/usr/bin/env python3
"""Exports the built-in models from PyTorch to ONNX.

By default, each weight becomes a RandomNormal node, which assay fills from its seed, and nothing is
downloaded. With --pretrained, the files hold the published weights.

Needs: pip install torch torchvision transformers timm onnx onnxscript
"""

from __future__ import annotations

import argparse
import ast
import collections
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

OPSET = 18  # Spells out RMS norm, GELU and attention, as most files in use do.


class Bert(torch.nn.Module):
    def __init__(self, pretrained: str | None, **config: Any) -> None:
        import transformers

        super().__init__()
        self.model = (
            transformers.BertModel.from_pretrained(pretrained)
            if pretrained
            else transformers.BertModel(transformers.BertConfig(**config))
        )

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        result = self.model(input_ids, attention_mask, token_type_ids)
        return result.last_hidden_state, result.pooler_output


class T5(torch.nn.Module):
    """The encoder and one pass of the decoder, without a cache."""

    def __init__(self, pretrained: str | None, **config: Any) -> None:
        import transformers

        super().__init__()
        whole = transformers.T5ForConditionalGeneration
        self.model = (
            whole.from_pretrained(pretrained)
            if pretrained
            else whole(transformers.T5Config(**config))
        )

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, decoder_input_ids: torch.Tensor
    ) -> Any:
        return self.model(input_ids, attention_mask, decoder_input_ids, use_cache=False).logits


class Llama(torch.nn.Module):
    """One pass over a prompt, without a cache. The result is the logits, or else the last layer."""

    def __init__(self, head: bool, **config: Any) -> None:
        import transformers

        super().__init__()
        kind = transformers.LlamaForCausalLM if head else transformers.LlamaModel
        self.model = kind(transformers.LlamaConfig(**config))

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids, attention_mask, use_cache=False)[0]


def llama_tiny(_: str | None) -> Llama:
    return Llama(
        head=True,
        vocab_size=4096,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
    )


def resnet50(pretrained: str | None) -> Any:
    import timm

    return timm.create_model(pretrained or "resnet50", pretrained=bool(pretrained))


def mobilenet_v3_large(_: str | None) -> Any:
    import torchvision

    return torchvision.models.mobilenet_v3_large()


def images(batch: int) -> dict[str, torch.Tensor]:
    """Noise with a tint for each image, as assay generates it."""
    return {"image": torch.randn(batch, 3, 224, 224) + 0.5 * torch.randn(batch, 3, 1, 1)}


def text(batch: int, vocabulary: int = 30_000, **bounds: int) -> dict[str, torch.Tensor]:
    """Tokens and their mask, and an input of whole numbers below each of `bounds`."""
    mask = torch.ones(batch, 24, dtype=torch.int64)
    mask[1:, 19:] = 0
    return {
        "input_ids": torch.randint(vocabulary, mask.shape),
        "attention_mask": mask,
        **{name: torch.randint(bound, mask.shape) for name, bound in bounds.items()},
    }


@dataclasses.dataclass(frozen=True)
class Model:
    build: Callable[[str | None], torch.nn.Module]
    inputs: Callable[[int], dict[str, torch.Tensor]]
    outputs: tuple[str, ...]
    pretrained: str | None
    # The RMS that random weights give a layer's output, by the end of its name. The first fits.
    levels: dict[str, float]


MODELS = {
    "resnet50": Model(resnet50, images, ("logits",), "resnet50.a1_in1k", {"conv3": 0.5, "": 1}),
    # Hard swish is close to linear only for large values; elsewhere it compounds a change of scale.
    "mobilenet_v3_large": Model(
        mobilenet_v3_large, images, ("logits",), None, {"fc1": 1, "fc2": 1, "": 4}
    ),
    # Small residual branches keep the tokens from becoming all alike.
    "bert_base": Model(
        Bert,
        lambda batch: text(batch, token_type_ids=2),
        ("last_hidden_state", "pooler_output"),
        "google-bert/bert-base-uncased",
        {"output.dense": 0.4, "": 1},
    ),
    # T5 does not scale its scores, so the queries are small.
    "t5_small": Model(
        T5,
        lambda batch: text(batch, decoder_input_ids=30_000),
        ("logits",),
        "google-t5/t5-small",
        {".q": 0.125, ".o": 0.5, ".wo": 0.5, "": 1},
    ),
    "llama_tiny": Model(
        llama_tiny,
        lambda batch: text(batch, 4096),
        ("logits",),
        None,
        {"o_proj": 0.5, "down_proj": 0.5, "": 1},
    ),
}


def randomise(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], levels: dict[str, float]
) -> None:
    """Draws new weights, and scales each layer's in turn so that its output has the wanted RMS."""

    def scale_to(level: float) -> Callable[[Any, Any, torch.Tensor], torch.Tensor]:
        def hook(layer: Any, _: Any, output: torch.Tensor) -> torch.Tensor:
            factor = level / output.square().mean().sqrt()
            for parameter in layer.parameters():
                parameter.mul_(factor)
            return output * factor

        return hook

    hooks = []
    for name, layer in module.named_modules():
        product = isinstance(layer, (torch.nn.Linear, torch.nn.Conv2d))
        for role, parameter in list(layer.named_parameters(recurse=False)):
            fresh = torch.randn_like(parameter)
            if role == "bias":
                fresh *= 0.1
            elif parameter.dim() == 1:
                fresh = 1 + 0.1 * fresh
            elif product:
                fresh /= parameter[0].numel() ** 0.5
            # A new parameter also unties T5's last layer from its embedding.
            if product:
                setattr(layer, role, torch.nn.Parameter(fresh))
            else:
                parameter.copy_(fresh)
        if product:
            level = next(value for end, value in levels.items() if name.endswith(end))
            hooks.append(layer.register_forward_hook(scale_to(level)))
    module(*inputs.values())
    for hook in hooks:
        hook.remove()


def dynamic_axes(input_name: str) -> dict[int, str]:
    special = {"image": {0: "batch"}, "indices": {0: "lookups"}, "offsets": {0: "batch"}}
    return special.get(input_name, {0: "batch", 1: "sequence"})


def export(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: tuple[str, ...],
    opset: int = OPSET,
) -> onnx.ModelProto:
    program = torch.onnx.export(
        module,
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=[dynamic_axes(name) for name in inputs],
        opset_version=opset,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    tidy(model)
    return model


def tidy(model: onnx.ModelProto) -> None:
    """Names each node after its module, and drops the exporter's notes, which hold local paths."""
    graph = model.graph
    seen: collections.Counter[str] = collections.Counter()
    for node in graph.node:
        notes = {entry.key: entry.value for entry in node.metadata_props}
        scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
        scope = scopes[-2].removeprefix("model.") if len(scopes) > 1 else ""
        name = f"{scope}/{node.op_type}".lstrip("/")
        node.name = f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
    model.ClearField("metadata_props")
    model.ClearField("doc_string")
    drop_notes(graph)


def drop_notes(graph: onnx.GraphProto) -> None:
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    graph.ClearField("value_info")
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("g"):
            drop_notes(attribute.g)


def remove_weights(model: onnx.ModelProto, module: torch.nn.Module) -> None:
    """Replaces each weight by a RandomNormal node with the same mean and deviation.

    The frequencies of a rotary embedding are no weights, and stay.
    """
    fixed = [b.numpy() for name, b in module.named_buffers() if name.endswith("inv_freq")]
    graph = model.graph
    kept, nodes = [], []
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        is_fixed = any(np.array_equal(values.ravel(), buffer) for buffer in fixed)
        if values.dtype != np.float32 or values.size < 8 or is_fixed:
            kept.append(tensor)
            continue
        mean = float(values.mean().round())
        scale = float(f"{np.sqrt(np.square(values - mean).mean()):.3g}")
        nodes.append(
            onnx.helper.make_node(
                "RandomNormal", [], [tensor.name], shape=values.shape, mean=mean, scale=scale
            )
        )
    model.graph.CopyFrom(
        onnx.helper.make_graph([*nodes, *graph.node], graph.name, graph.input, graph.output, kept)
    )


def save_with_weights(model: onnx.ModelProto, file: Path) -> None:
    data = file.with_suffix(".data")
    data.unlink(missing_ok=True)  # ONNX would append to it.
    onnx.save(model, file, save_as_external_data=True, location=data.name)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--pretrained", action="store_true", help="download and keep the weights")
    parser.add_argument("--out", type=Path, help="the folder; models/ unless --pretrained")
    args = parser.parse_args()
    known = [name for name, model in MODELS.items() if model.pretrained or not args.pretrained]
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"expected any of {', '.join(known)}, found {', '.join(unknown)}")
    if args.pretrained and not args.out:
        parser.error("--pretrained needs --out, so that the built-in graphs stay as they are")
    folder = args.out or Path(__file__).resolve().parent.parent / "models"
    folder.mkdir(parents=True, exist_ok=True)

    torch.set_grad_enabled(False)
    for name in args.names or known:
        torch.manual_seed(0)
        model = MODELS[name]
        module = model.build(model.pretrained if args.pretrained else None).eval()
        inputs = model.inputs(4)
        if not args.pretrained:
            randomise(module, inputs, model.levels)
        exported = export(module, inputs, model.outputs)
        file = folder / f"{name}.onnx"
        if args.pretrained:
            save_with_weights(exported, file)
        else:
            remove_weights(exported, module)
            onnx.save(exported, file)
        onnx.checker.check_model(file)
        print(f"{file}: {len(exported.graph.node)} nodes")


if __name__ == "__main__":
    main()

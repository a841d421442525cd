#!/usr/bin/env python3
"""Shows that assay gives PyTorch's outputs for pretrained T5-small, BERT-base and ResNet-50.

It downloads each model, writes it with PyTorch's outputs as a standard ONNX test folder, and runs
`assay --onnx-tests` on those. It needs what tools/export_models.py needs, and 1 GB of disk.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import export_models
import onnx
import torch
import transformers

SENTENCES = [
    "translate English to German: The kernel is right, and it did not get slower.",
    "summarize: Nobody picks a tolerance.",
]


def real_inputs(model: export_models.Model) -> dict[str, torch.Tensor]:
    """Two sentences of unequal length for a text model, so that one is padded."""
    inputs = model.inputs(len(SENTENCES))
    if "input_ids" not in inputs:
        return inputs
    tokenizer = transformers.AutoTokenizer.from_pretrained(str(model.pretrained))
    tokens = dict(tokenizer(SENTENCES, padding=True, return_tensors="pt"))
    tokens["decoder_input_ids"] = torch.nn.functional.pad(tokens["input_ids"], (1, -1))
    return {name: tokens[name] for name in inputs}


def write_data_set(
    folder: Path, inputs: Iterable[torch.Tensor], outputs: Iterable[torch.Tensor]
) -> None:
    (folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
    for kind, tensors in (("input", inputs), ("output", outputs)):
        for i, tensor in enumerate(tensors):
            file = folder / "test_data_set_0" / f"{kind}_{i}.pb"
            onnx.save_tensor(onnx.numpy_helper.from_array(tensor.numpy()), file)


def write_test(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    model = export_models.MODELS[name]
    module = model.build(model.pretrained).eval()
    exported = export_models.export(module, model.inputs(4), model.outputs)
    inputs = real_inputs(model)
    result = module(*inputs.values())
    write_data_set(folder, inputs.values(), result if len(model.outputs) > 1 else [result])
    export_models.save_with_weights(exported, folder / "model.onnx")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are kept between runs")
    built = Path(__file__).resolve().parent.parent / "build/bin/assay"
    parser.add_argument("--assay", default=built if built.exists() else "assay", help="the program")
    args = parser.parse_args()
    if not shutil.which(args.assay):
        parser.error(f"cannot run {args.assay}; build it with tools/run, or name it with --assay")

    torch.set_grad_enabled(False)
    for name, model in export_models.MODELS.items():
        if model.pretrained and not (args.folder / name / "model.onnx").exists():
            write_test(name, args.folder / name)
    report = args.folder / "results.json"
    command = [args.assay, "--accuracy", "--onnx-tests", args.folder, "--json", report]
    if status := subprocess.run(command, check=False).returncode:
        return status
    results = json.loads(report.read_text())["results"]
    for result in results:
        for output in result.get("accuracy", {}).get("outputs", []):
            error = output.get("max_abs_error", 0)
            print(f"{result['id']}: {output['name']} differs from PyTorch by at most {error:.1e}")
    skipped = [r["id"] for r in results if r["kernel"] == "eigen" and r["verdict"] != "PASS"]
    if skipped:
        print(f"not run: {', '.join(skipped)}", file=sys.stderr)
    return 1 if skipped else 0


if __name__ == "__main__":
    sys.exit(main())

"""Seven models, eager and compiled, for inference and for a training step.

    assay --accuracy --plugin models.py

It needs torchvision and transformers. The weights are random, and the sizes suit two cores.
"""

from typing import Any

import torch
import torchvision.models as vision
import transformers
from torch import nn
from torch.nn import functional

import assay

torch.manual_seed(0)
# Without this, the compiled gradient of an embedding is added up by threads in any order.
torch.use_deterministic_algorithms(True)


class Dlrm(nn.Module):
    """Embeds each sparse feature, and feeds the products of all pairs to a second network."""

    def __init__(self, tables: int = 8, rows: int = 1000, width: int = 32) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(rows, width, mode="sum") for _ in range(tables))
        self.bottom = nn.Sequential(nn.Linear(13, 128), nn.ReLU(), nn.Linear(128, width), nn.ReLU())
        pairs = tables * (tables + 1) // 2
        self.top = nn.Sequential(nn.Linear(width + pairs, 128), nn.ReLU(), nn.Linear(128, 1))

    def forward(self, dense: torch.Tensor, sparse: torch.Tensor) -> torch.Tensor:
        own = self.bottom(dense)
        features = torch.stack([own, *(bag(sparse[:, i]) for i, bag in enumerate(self.bags))], 1)
        rows, columns = torch.triu_indices(features.shape[1], features.shape[1], 1)
        products = (features @ features.mT)[:, rows, columns]
        return self.top(torch.cat([own, products], 1)).squeeze(1)


def add(name: str, model: nn.Module, batch: Any, **training: Any) -> None:
    model.eval()  # A check with train=True turns training on for its own calls.
    recipes = [] if isinstance(batch, dict) else ["signs"]  # A dict holds only token ids.
    for kind, candidate in (("eager", model), ("compiled", torch.compile(model))):
        with torch.no_grad():
            assay.register_check(
                candidate, model, batch, name=f"{name}.{kind}.inference", recipes=recipes
            )
        assay.register_check(
            candidate, model, batch, name=f"{name}.{kind}.training", train=True, **training
        )


images = torch.randn(4, 3, 64, 64)
classes = {"loss": functional.cross_entropy, "target": torch.randint(10, (4,))}
# Under --performance, its step must reach this share of the eager one's speed.
resnet = vision.resnet50(num_classes=10)
add("resnet50", resnet, images, min_speedup=0.7, **classes)
add("mobilenet_v3", vision.mobilenet_v3_small(num_classes=10), images, **classes)
swin = vision.SwinTransformer([4, 4], 32, [2, 2], [2, 4], [4, 4], num_classes=10)
add("swin", swin, images, optimizer=torch.optim.AdamW, **classes)

# Given labels, these three return their own loss.
tokens = torch.randint(1000, (4, 32))
text = {"input_ids": tokens, "labels": tokens.roll(1)}
sizes = {"vocab_size": 1000, "hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
bert = transformers.BertForMaskedLM(transformers.BertConfig(intermediate_size=512, **sizes))
add("bert", bert, text, optimizer=torch.optim.AdamW)
llama = transformers.LlamaForCausalLM(
    transformers.LlamaConfig(intermediate_size=352, num_key_value_heads=2, **sizes)
)
add("llama", llama, text, optimizer=torch.optim.AdamW)
t5 = transformers.T5ForConditionalGeneration(
    transformers.T5Config(
        vocab_size=1000, d_model=128, d_kv=32, d_ff=512, num_layers=2, num_heads=4,
        decoder_start_token_id=0,
    )
)  # fmt: skip
add("t5", t5, text, optimizer=torch.optim.Adafactor)

clicks = (torch.randn(64, 13), torch.randint(1000, (64, 8, 3)))
add(
    "dlrm",
    Dlrm(),
    clicks,
    loss=functional.binary_cross_entropy_with_logits,
    target=torch.randint(2, (64,)).float(),
)

# The same step on two ranks, against that step in one process.
assay.register_check(
    torch.compile(resnet), resnet, images, name="resnet50.ddp", train=True, ranks=2,
    min_speedup=0.7, **classes,
)  # fmt: skip

"""Trains a tiny transformer on a release, on the CPU, and reports validation loss per source.

    corpus demo
    python examples/train_tiny.py corpus-demo/build/demo/latest

With --checkpoint, a run saves itself when it ends, and a later one with more --steps carries on exactly.
"""

import argparse
import itertools
import json
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torchdata.stateful_dataloader import StatefulDataLoader

from corpus_assets.loader import TokenLoader, Window, evaluate
from corpus_assets.loader.torch import TokenDataset

CONTEXT, WIDTH, BATCH = 128, 64, 8


class TinyTransformer(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocabulary))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        hidden = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1])
        for block in self.blocks:
            hidden = block(hidden, mask, is_causal=True)
        return self.head(hidden)


def main(release: Path, steps: int, checkpoint: Path | None) -> None:
    torch.manual_seed(0)
    manifest = release / "train/manifest.json"
    model = TinyTransformer(json.loads(manifest.read_text())["vocab_size"])
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    batches = StatefulDataLoader(TokenDataset(TokenLoader(manifest, CONTEXT, epochs=None)), BATCH)
    parts = {"model": model, "optimizer": optimizer, "batches": batches}
    step = 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint)
        step = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    for batch in itertools.islice(batches, max(steps - step, 0)):
        loss = cross_entropy(model(batch["input_ids"]).flatten(0, 1), batch["labels"].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        step += 1
        if step == 1 or step % 20 == 0:
            print(f"step {step}: loss {loss.item():.6f}", flush=True)
    if checkpoint:
        torch.save({name: part.state_dict() for name, part in parts.items()} | {"step": step}, checkpoint)

    @torch.no_grad()
    def nll(window: Window) -> float:
        logits = model(torch.from_numpy(window.input_ids)[None])[0]
        return cross_entropy(logits, torch.from_numpy(window.labels), reduction="sum").item()

    splits = json.loads((release / "manifest.json").read_text())["counts"]["splits"]
    if not (split := next((name for name in ("validation-small", "validation") if name in splits), None)):
        print("The release has no validation split, so nothing is scored")
        return
    overall, sources = evaluate(release, split, CONTEXT, nll)
    for name, score in [*sources.items(), ("overall", overall)]:
        print(f"validation, {name}: loss {score.loss:.6f}, {score.bits_per_byte:.3f} bits per byte")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", type=Path)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--checkpoint", type=Path)
    options = parser.parse_args()
    main(options.release.resolve(), options.steps, options.checkpoint)

"""Trains a causal language model on windows of tokens, and scores it."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.commands.ablate.windows import Windows
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import flush_to_disk, replacing
from corpus_assets.runtime.fingerprint import stable_number

CHECKPOINT_SECONDS = 60
_IGNORED = -100
_WARMUP_SHARE, _DECAY_SHARE = 0.1, 0.5
_TIMED_SECONDS = 0.5


def save(state: Any, file: Path) -> None:
    with replacing(file) as temporary:
        with temporary.open("wb") as stream:  # given a path, torch reports a full disk without its errno
            torch.save(state, stream)
        flush_to_disk(temporary)


def load(file: Path) -> Any:
    """Return what `save` wrote, or None if the file is missing or damaged."""
    try:
        return torch.load(file, map_location="cpu", weights_only=True)
    except Exception:  # torch has no one error for a damaged file
        return None


def _summed_loss(model: Any, windows: Windows, rows: slice) -> Any:
    """Return the negative log-likelihood of the counted tokens in these rows, in nats."""
    ids, counted = (torch.tensor(array[rows], device=model.device) for array in windows)
    labels = ids.long().masked_fill(~counted, _IGNORED)[:, 1:]
    halved = model.training and model.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=halved):
        logits = model(input_ids=ids[:, :-1].long(), use_cache=False).logits
    return torch.nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten(), ignore_index=_IGNORED, reduction="sum"
    )


def _optimizer(model: Any) -> Any:
    return torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), weight_decay=0.0, fused=True)


def _step(model: Any, optimizer: Any, windows: Windows, rows: slice, learning_rate: float) -> float:
    """Train on these rows, and return their mean loss."""
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
    try:
        loss = _summed_loss(model, windows, rows) / max(int(windows.counted[rows, 1:].sum()), 1)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    except torch.cuda.OutOfMemoryError:
        raise CorpusError("the GPU is out of memory; lower --batch-size or --context-length") from None
    optimizer.zero_grad()
    return float(loss.item())


def train(
    model: Any, windows: Windows, settings: Settings, seed: int, checkpoint: Path, on_step: Callable[[int], None]
) -> list[float]:
    """Train on all the windows in order, and return each step's loss. A stopped run continues from `checkpoint`."""
    optimizer, losses, saved_at = _optimizer(model.train()), [], time.monotonic()
    if state := load(checkpoint):
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        losses = state["losses"]
    steps, size = settings.steps, settings.batch_size
    for step in range(len(losses), steps):
        torch.manual_seed(stable_number(seed, step))  # so that dropout is the same after a resume
        scale = min((step + 1) / (_WARMUP_SHARE * steps), (steps - step) / (_DECAY_SHARE * steps), 1)
        rows = slice(step * size, (step + 1) * size)
        losses.append(_step(model, optimizer, windows, rows, scale * settings.peak_learning_rate))
        if not math.isfinite(losses[-1]):
            raise CorpusError(f"--learning-rate: training diverged at {settings.peak_learning_rate:g}; lower it")
        if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "losses": losses}, checkpoint)
            saved_at = time.monotonic()
        on_step(step + 1)
    return losses


def summed_nll(model: Any, windows: Windows, batch_size: int) -> float:
    """Return the negative log-likelihood of all the counted tokens, in nats."""
    model.eval()
    with torch.no_grad():
        starts = range(0, len(windows.ids), batch_size)
        return math.fsum(_summed_loss(model, windows, slice(start, start + batch_size)).item() for start in starts)


def seconds_per_step(model: Any, settings: Settings) -> float:
    """Time a few training steps. The first is left out, since it allocates the optimizer's state."""
    shape = (settings.batch_size, settings.context_length + 1)
    windows, optimizer = Windows(np.zeros(shape, np.int32), np.ones(shape, bool)), _optimizer(model.train())
    ends: list[float] = []
    while len(ends) < 2 or ends[-1] - ends[0] < _TIMED_SECONDS:
        _step(model, optimizer, windows, slice(None), 0.0)
        ends.append(time.monotonic())
    return (ends[-1] - ends[0]) / (len(ends) - 1)

"""Evaluation scores a model on a heldout split, per source, counting every token exactly once."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.loader.files import loaded_output, map_mask, map_tokens
from corpus_assets.release.reader import Release, open_release

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Window:
    """A window of heldout tokens, in which `labels[i]` follows `input_ids[i]`. A source's last one may be shorter."""

    source: str
    input_ids: np.ndarray
    labels: np.ndarray
    loss_mask: np.ndarray | None = None  # true for the labels that are trained on, if the release has loss masks


@dataclass(frozen=True)
class Score:
    """`nll` is the summed negative log-likelihood, in nats, of `tokens` tokens that encode `bytes` bytes of text."""

    nll: float
    tokens: int
    bytes: int

    @property
    def loss(self) -> float:
        """Return the mean negative log-likelihood per token, in nats."""
        return self.nll / self.tokens

    @property
    def bits_per_byte(self) -> float:
        """Return the loss in bits per byte of text, or NaN for a source that came as tokens and has no text."""
        return self.nll / math.log(2) / self.bytes if self.bytes else math.nan


def _open(folder: Folder, split: str) -> tuple[Release, dict[str, Any]]:
    try:
        release = open_release(folder)
        output = loaded_output(release)[-1]
    except CorpusError as error:
        raise ValueError(str(error)) from None
    heldouts = [name for name in release.manifest["counts"]["splits"] if name != "train"]
    if split not in heldouts:
        raise ValueError(f"{release.path} has no heldout {split!r}; it has {', '.join(heldouts) or 'none'}")
    return release, output


def heldout_windows(
    release: Folder, split: str, context_length: int, *, rank: int = 0, world_size: int = 1
) -> Iterator[Window]:
    """Yield this rank's share of the consecutive windows of each source in a heldout split.

    An end token is put before each source's first token, so that it is scored too.
    """
    if not 0 <= rank < world_size or context_length < 1:
        raise ValueError(f"rank must be from 0 to {world_size - 1}, and context_length at least 1")
    opened, output = _open(release, split)
    parts = [part for part in output["parts"] if part["split"] == split]
    for part in parts:
        tokens = map_tokens(opened.path / part["file"], output["dtype"], part["tokens"])
        mask = map_mask(opened.path / part["file"], part["tokens"]) if output.get("loss_masks") else None
        for start in range(rank * context_length, len(tokens), world_size * context_length):
            labels = tokens[start : start + context_length].astype(np.int64)
            trained = None if mask is None else mask[start : start + context_length] != 0
            # At the start this is the file's last token, which is an end token.
            yield Window(part["source"], np.append(np.int64(tokens[start - 1]), labels[:-1]), labels, trained)


def summarize(release: Folder, split: str, nll: Mapping[str, float]) -> tuple[Score, dict[str, Score]]:
    """Return the split's overall score and each source's score.

    `nll` maps each source to its negative log-likelihood, summed over all of its windows on all ranks.
    """
    sources = _open(release, split)[0].manifest["counts"]["splits"][split]["sources"]
    if set(nll) != set(sources):
        raise ValueError(f"{split} has the sources {', '.join(sources)}, and nll has {', '.join(nll) or 'none'}")
    scores = {name: Score(float(nll[name]), counts["tokens"], counts["bytes"]) for name, counts in sources.items()}
    size = sum(score.bytes for score in scores.values()) if all(score.bytes for score in scores.values()) else 0
    return Score(math.fsum(nll.values()), sum(score.tokens for score in scores.values()), size), scores


def evaluate(
    release: Folder, split: str, context_length: int, nll: Callable[[Window], float]
) -> tuple[Score, dict[str, Score]]:
    """Score a model on a heldout split in one process, and return the overall score and each source's score.

    `nll` must return the summed negative log-likelihood of a window's labels, in nats.
    """
    folder = _open(release, split)[0].path
    sums: dict[str, float] = defaultdict(float)
    for window in heldout_windows(folder, split, context_length):
        sums[window.source] += float(nll(window))
    return summarize(folder, split, sums)

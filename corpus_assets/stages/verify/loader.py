"""Checks a release by running the training loader on it, with up to eight simulated ranks."""

import itertools
import json
from pathlib import Path

import numpy as np

from corpus_assets.loader import TokenLoader
from corpus_assets.outputs.registry import token_outputs_of
from corpus_assets.release.layout import LOADER_MANIFEST
from corpus_assets.release.manifest import (
    Manifest,
    OutputEntry,
)
from corpus_assets.release.verification import Findings

_CONTEXTS = (4096, 8192)
_MOST_RANKS = 8
_STEPS = 12


def check_loader(folder: Path, manifest: Manifest) -> Findings:
    """Run the loader on each output that it can read, at each of the usual context lengths."""
    findings = Findings()
    for format, output in token_outputs_of(manifest):
        if format.indexed_dataset and output.parts_in("train"):
            file = Path(output.path, LOADER_MANIFEST).as_posix()
            with findings.reading("loader", file):
                for context in _CONTEXTS:
                    _check_context(findings, folder, file, output, context)
    return findings


def _check_context(findings: Findings, folder: Path, file: str, output: OutputEntry, context: int) -> None:
    """Check at one context length that ranks own separate shards, get equal sample counts and resume exactly."""
    train = output.parts_in("train")

    def fits(ranks: int) -> bool:
        if output.is_appended:
            return sum(part.tokens for part in train) > ranks * context
        shares = (sum(part.tokens for part in train[rank::ranks]) for rank in range(ranks))
        return len(train) % ranks == 0 and min(shares) > context

    ranks = next(filter(fits, range(_MOST_RANKS, 0, -1)), 0)
    if not ranks:
        findings.notes.append(("loader", f"not run at context {context}: train is shorter than one sample"))
        return

    def loader(rank: int, world_size: int = ranks) -> TokenLoader:
        return TokenLoader(folder / file, context, rank=rank, world_size=world_size, epochs=None)

    loaders = [loader(rank) for rank in range(ranks)]
    owned = sorted(shard.name for rank_loader in loaders for shard in rank_loader.shards)
    readers = ranks if output.is_appended else 1
    expected_owners = sorted([Path(part.file).name for part in train] * readers)
    findings.expect(owned == expected_owners, "loader", file, "ranks share or miss a shard")
    samples = loaders[0].samples_per_epoch
    findings.expect(
        all(rank_loader.samples_per_epoch == samples for rank_loader in loaders), "loader", file, "sample counts differ"
    )
    for rank, unbroken in enumerate(loaders):
        unbroken.position = max(samples - _STEPS - rank, 0)  # so that the run crosses into the next epoch
        list(itertools.islice(unbroken, _STEPS // 2))
        resumed = loader(rank)
        resumed.load_state_dict(json.loads(json.dumps(unbroken.state_dict())))
        expected, actual = (
            np.stack(list(itertools.islice(rank_loader, 2 * _STEPS))) for rank_loader in (unbroken, resumed)
        )
        same = np.array_equal(expected, actual) and actual.shape[1] == context + 1
        findings.expect(same, "loader", file, f"rank {rank} does not resume exactly")
    state, alone = loaders[0].state_dict(), loader(0, 1)
    alone.load_state_dict(state)
    for rank_loader in loaders:
        rank_loader.load_state_dict(state)
    same = all(np.array_equal(next(rank_loader), next(alone)) for _ in range(2) for rank_loader in loaders)
    findings.expect(same, "loader", file, "another world size does not resume exactly")
    short = "" if ranks == _MOST_RANKS else f" (the shards do not allow {_MOST_RANKS})"
    noun = "ranks" if ranks > 1 else "rank"
    findings.notes.append(("loader", f"context {context}: {ranks} {noun}{short}, {samples:,} samples each per epoch"))

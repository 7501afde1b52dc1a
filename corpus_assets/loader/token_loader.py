"""The rank-sharded training loader."""

import bisect
import hashlib
import itertools
import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.loader.files import loaded_output, map_tokens
from corpus_assets.loader.permutation import permuted
from corpus_assets.release.layout import LOADER_MANIFEST, read_manifest
from corpus_assets.release.reader import open_release

_ORDER_BLOCK = 4096


class TokenLoader:
    """An iterator over one rank's samples: int64 arrays of `context_length + 1` tokens, inputs and labels overlapping.

    `manifest` is a release's `train/manifest.json`, or the release. Shard i belongs to rank i mod `world_size`. Every
    rank gets `samples_per_epoch` samples in each of `epochs` epochs, or without end if that is None.
    """

    def __init__(
        self,
        manifest: str | os.PathLike[str],
        context_length: int,
        *,
        rank: int = 0,
        world_size: int = 1,
        seed: int = 0,
        epochs: int | None = 1,
    ) -> None:
        file, described = _open_manifest(Path(manifest))
        shards = described["shards"]
        if world_size < 1 or len(shards) % world_size:
            fitting = ", ".join(str(size) for size in range(1, len(shards) + 1) if len(shards) % size == 0)
            raise ValueError(f"world size {world_size} does not divide the {len(shards)} shards; use one of {fitting}")
        if not 0 <= rank < world_size or context_length < 1:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, and context_length at least 1")
        tokens = [sum(shard["tokens"] for shard in shards[other::world_size]) for other in range(world_size)]
        self.samples_per_epoch: int = (min(tokens) - 1) // context_length
        if not self.samples_per_epoch:
            raise ValueError(
                f"one rank has only {min(tokens):,} tokens, too few for a sample of {context_length:,}; "
                "lower context_length or world_size"
            )
        own = shards[rank::world_size]
        self.shards = [file.with_name(shard["prefix"] + ".bin") for shard in own]
        self.position = 0  # samples given so far, over all epochs
        self._dtype, self._rank, self._length = described["dtype"], rank, context_length
        self._end = None if epochs is None else epochs * self.samples_per_epoch
        self._edges = [0, *itertools.accumulate(shard["tokens"] for shard in own)]
        self._settings: dict[str, Any] = {
            "release": hashlib.sha256("".join(shard["sha256"] for shard in shards).encode()).hexdigest()[:16],
            "world_size": world_size,
            "context_length": context_length,
            "seed": int(seed),
        }
        self._order: tuple[tuple[int, int], list[int]] = ((-1, -1), [])
        self._map()

    def _map(self) -> None:
        sizes = np.diff(self._edges).tolist()
        self._tokens = [map_tokens(shard, self._dtype, size) for shard, size in zip(self.shards, sizes, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tokens": None}  # pickling a map would copy the shard

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._map()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> np.ndarray:
        if self._end is not None and self.position >= self._end:
            raise StopIteration
        epoch, step = divmod(self.position, self.samples_per_epoch)
        block, place = divmod(step, _ORDER_BLOCK)
        if self._order[0] != (epoch, block):
            # A rank with more tokens than the others leaves out different samples in each epoch.
            windows = (self._edges[-1] - 1) // self._length
            steps = np.arange(block * _ORDER_BLOCK, min((block + 1) * _ORDER_BLOCK, windows))
            self._order = (
                (epoch, block),
                permuted(steps, windows, self._settings["seed"], epoch, int(self._rank)).tolist(),
            )
        self.position += 1
        return self._read(self._order[1][place] * self._length, self._length + 1)

    def _read(self, start: int, count: int) -> np.ndarray:
        shard = bisect.bisect_right(self._edges, start) - 1
        start -= self._edges[shard]
        sample = self._tokens[shard][start : start + count].astype(np.int64)
        while len(sample) < count:
            shard += 1
            sample = np.append(sample, self._tokens[shard][: count - len(sample)])
        return sample

    def state_dict(self) -> dict[str, Any]:
        """A few plain values. Ranks that are in step have the same state, so one may save it for all."""
        return self._settings | {"position": int(self.position)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, value in self._settings.items():
            if state.get(name) != value:
                raise ValueError(
                    f"this state was saved with {name} {state.get(name)}, and the loader has {value}; "
                    "resuming would repeat some samples and skip others"
                )
        if not isinstance(state.get("position"), int) or state["position"] < 0:
            raise ValueError("this state has no valid position; it did not come from state_dict")
        self.position = state["position"]


def _open_manifest(path: Path) -> tuple[Path, dict[str, Any]]:
    try:
        if path.is_dir():
            release = open_release(path)
            path = release.path / loaded_output(release)["path"] / LOADER_MANIFEST
        # Only the folder is resolved: in the Hub's cache, each file is a link to a blob elsewhere.
        file = path.parent.resolve() / path.name
        described = read_manifest(file)
    except CorpusError as error:
        raise ValueError(str(error)) from None
    return (file, described) if "shards" in described else _open_manifest(file.parent)

"""`TokenLoader` gives each rank of a training run its share of the samples."""

import hashlib
import math
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.loader.files import loaded_output
from corpus_assets.loader.sample_order import SampleOrder
from corpus_assets.release.layout import LOADER_MANIFEST, read_manifest
from corpus_assets.release.reader import open_release


class TokenLoader:
    """An iterator over one rank's samples: int64 arrays of `context_length + 1` tokens, inputs and labels overlapping.

    `manifest` is a release's `train/manifest.json`, or the release. The ranks take turns in one sequence of samples,
    and all get equally many: `samples_per_epoch` for each of `epochs` epochs, or without end if that is None. If
    `world_size` divides the number of shards, rank r reads only the shards i with i mod `world_size` = r.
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
        if not 0 <= rank < world_size or context_length < 1:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, and context_length and world_size at least 1")
        shards = described["shards"]
        self._masked = bool(described.get("loss_masks"))
        files = [file.with_name(shard["prefix"] + ".bin") for shard in shards]
        sizes = [shard["tokens"] for shard in shards]
        self._order_in = partial(SampleOrder, files, sizes, described["dtype"], int(context_length), int(seed))
        self._rank, self._world_size, self._epochs = int(rank), int(world_size), epochs
        self._order = self._order_in(1 if len(shards) % world_size else self._world_size)
        if not self._order.per_epoch:
            self._order = self._order_in(1)
        if not self.samples_per_epoch:
            raise ValueError(
                f"train has only {sum(sizes):,} tokens, too few to give {world_size:,} ranks a sample of "
                f"{context_length:,} each; lower context_length or world_size"
            )
        self.position = 0  # samples that this rank has yielded, over all epochs, since world_size last changed
        self._start = 0  # samples that all ranks yielded before that change
        self._settings: dict[str, Any] = {
            "release": hashlib.sha256("".join(shard["sha256"] for shard in shards).encode()).hexdigest()[:16],
            "context_length": int(context_length),
            "seed": int(seed),
        }
        self._map()

    @property
    def samples_per_epoch(self) -> int:
        """Return the number of samples that each rank gets in one epoch."""
        return self._order.per_epoch // self._world_size

    @property
    def shards(self) -> list[Path]:
        """Return the shard files that this rank reads."""
        return [self._order.files[shard] for shard in self._own_shards()]

    def _own_shards(self) -> range:
        step = math.gcd(self._order.lanes, self._world_size)
        return range((self._start + self._rank) % step, len(self._order.files), step)

    def _map(self) -> None:
        """Map this rank's shards now, so that a missing or damaged file fails before training starts."""
        for shard in self._own_shards():
            self._order.mapped(shard)
            if self._masked:
                self._order.mapped(shard, mask=True)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> np.ndarray:
        first = self._start + self.position * self._world_size
        if not self._has(first + self._world_size - 1):
            raise StopIteration
        self.position += 1
        return self._order.sample(first + self._rank)

    def with_masks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Advance the loader, and yield each sample with a bool array that is true for the tokens to train on.

        In a release without loss masks, that is every token.
        """
        for sample in self:
            number = self._start + (self.position - 1) * self._world_size + self._rank
            yield sample, self._order.sample(number, mask=True) != 0 if self._masked else np.ones(len(sample), bool)

    def _has(self, number: int) -> bool:
        return self._epochs is None or number < self._epochs * self._order.per_epoch

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's position as a few plain values, for a checkpoint.

        Ranks that have taken equally many samples have the same state, so one rank may save it for all.
        """
        place = {"world_size": self._world_size, "position": int(self.position), "start": self._start}
        return self._settings | place | {"lanes": self._order.lanes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume from a state that `state_dict` returned on any rank, at any world size.

        If the world size has changed, the old ranks must all have taken equally many samples.
        """
        if state.get("workers", 1) != 1:
            raise ValueError("this state was saved by one of several DataLoader workers; load it into a DataLoader")
        world_size, position, start = self._take_order_of(state)
        given = start + position * world_size
        self.position = position if world_size == self._world_size else 0
        self._start = given - self.position * self._world_size
        self._map()

    def _take_order_of(self, state: dict[str, Any]) -> tuple[int, int, int]:
        """Validate a saved state and adopt its sample order. Return its world size, position and start."""
        for name, value in self._settings.items():
            if state.get(name) != value:
                raise ValueError(
                    f"this state was saved with {name} {state.get(name)}, and the loader has {value}; "
                    "resuming would repeat some samples and skip others"
                )
        # States saved by early versions have no `start`, and always had one lane per rank.
        place: dict[str, Any] = {"start": 0, "lanes": state.get("world_size")} | state
        for name, least in [("position", 0), ("start", 0), ("world_size", 1), ("lanes", 1)]:
            if not isinstance(place.get(name), int) or place[name] < least:
                raise ValueError(f"this state has no valid {name}; it did not come from state_dict")
        if len(self._order.files) % place["lanes"] or not (order := self._order_in(place["lanes"])).per_epoch:
            raise ValueError("this state has no valid lanes; it did not come from state_dict")
        self._order = order
        return place["world_size"], place["position"], place["start"]


def _open_manifest(path: Path) -> tuple[Path, dict[str, Any]]:
    """Return the path and content of the loader's manifest, given that file, a release's manifest or its folder."""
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

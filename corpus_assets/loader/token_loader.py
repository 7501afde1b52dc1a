"""`TokenLoader` gives each rank of a training run its share of the samples."""

import hashlib
import math
import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.loader.files import loaded_output
from corpus_assets.loader.phase_order import PhaseOrder, PhaseShards
from corpus_assets.release.layout import LOADER_MANIFEST, PHASES_FOLDER, Json, read_manifest
from corpus_assets.release.reader import open_release
from corpus_assets.runtime.places import place


class TokenLoader:
    """An iterator over one rank's samples: int64 arrays of `context_length + 1` tokens, inputs and labels overlapping.

    `manifest` is a release's `train/manifest.json`, or the release. The ranks take turns in one sequence of samples,
    and all get equally many: `samples_per_epoch` for each of `epochs` epochs, or without end if that is None. If
    `world_size` divides the number of shards, rank r reads only the shards i with i mod `world_size` = r. Once
    `append` has made the shards uneven, every rank draws from all of them, so that old and new are mixed throughout.

    An epoch of a release with phases goes through them in order, and `context_length` may map each one's name to its
    own length. Each phase, or else train, is cut to a multiple of `global_batch_size`, so no batch spans two.
    """

    def __init__(
        self,
        manifest: str | os.PathLike[str],
        context_length: int | Mapping[str, int],
        *,
        rank: int = 0,
        world_size: int = 1,
        seed: int = 0,
        epochs: int | None = 1,
        global_batch_size: int = 1,
    ) -> None:
        manifests = _open_manifests(place(manifest))
        lengths = _context_lengths(context_length, list(manifests))
        if not 0 <= rank < world_size or min(*lengths, global_batch_size) < 1:
            raise ValueError(
                f"rank must be from 0 to {world_size - 1}, and context_length, world_size and global_batch_size "
                "at least 1"
            )
        self._phases = [
            _shards(name, *manifests[name], length) for name, length in zip(manifests, lengths, strict=True)
        ]
        shards = [shard for _, described in manifests.values() for shard in described["shards"]]
        self._masked = any(described.get("loss_masks") for _, described in manifests.values())
        self._order_in = partial(PhaseOrder, self._phases, int(seed), int(global_batch_size))
        self._rank, self._world_size, self._epochs = int(rank), int(world_size), epochs
        counts = {len(phase.files) for phase in self._phases}
        are_even = len(counts) == 1 and not any(described.get("appended") for _, described in manifests.values())
        self._order = self._order_in(self._world_size if are_even and counts.pop() % world_size == 0 else 1)
        if not self._order.per_epoch:
            self._order = self._order_in(1)
        if not self.samples_per_epoch:
            small = self._phases[self._order.counts.index(min(self._order.counts))]
            holder = f"phase {small.name}" if small.name else "train"
            wanted, key = f"{world_size:,} ranks a sample of {small.length:,} each", "world_size"
            if global_batch_size > 1:
                wanted, key = f"a batch of {global_batch_size:,} samples of {small.length:,}", "global_batch_size"
            raise ValueError(
                f"{holder} has only {sum(small.sizes):,} tokens, too few to give {wanted}; "
                f"lower context_length or {key}"
            )
        self.position = 0  # samples that this rank has yielded, over all epochs, since world_size last changed
        self._start = 0  # samples that all ranks yielded before that change
        self._settings: dict[str, Any] = {
            "release": hashlib.sha256("".join(shard["sha256"] for shard in shards).encode()).hexdigest()[:16],
            "context_length": lengths if self._phases[0].name else lengths[0],
            "seed": int(seed),
        }
        if global_batch_size > 1:
            self._settings["global_batch_size"] = int(global_batch_size)
        self._map()

    @property
    def samples_per_epoch(self) -> int:
        """Return the number of samples that each rank gets in one epoch."""
        return self._order.per_epoch // self._world_size

    @property
    def shards(self) -> list[Path]:
        """Return the shard files that this rank reads."""
        return [phase.files[shard] for phase in self._phases for shard in self._own_shards(phase.files)]

    @property
    def phases(self) -> dict[str, int]:
        """Map each phase's name to the number of samples that all ranks together get of it in one epoch."""
        return {phase.name: count for phase, count in zip(self._phases, self._order.counts, strict=True) if phase.name}

    @property
    def phase(self) -> str | None:
        """Return the name of the phase that this rank's next sample is from, or None if the release has no phases."""
        return self._phases[self._order.phase_of(self._start + self.position * self._world_size + self._rank)].name

    def _own_shards(self, files: list[Path]) -> range:
        step = math.gcd(self._order.lanes, self._world_size)
        return range((self._start + self._rank) % step, len(files), step)

    def _map(self) -> None:
        """Map this rank's shards now, so that a missing or damaged file fails before training starts."""
        for order in self._order.phases:
            for shard in self._own_shards(order.files):
                order.mapped(shard)
                if self._masked:
                    order.mapped(shard, mask=True)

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
        for name in ("release", "seed", "global_batch_size"):
            _require_same(name, state.get(name), self._settings.get(name))
        # States saved by early versions have no `start`, and always had one lane per rank.
        place: dict[str, Any] = {"start": 0, "lanes": state.get("world_size")} | state
        for name, least in [("position", 0), ("start", 0), ("world_size", 1), ("lanes", 1)]:
            if not isinstance(place.get(name), int) or place[name] < least:
                raise ValueError(f"this state has no valid {name}; it did not come from state_dict")
        if self._order.shard_count % place["lanes"] or not (order := self._order_in(place["lanes"])).per_epoch:
            raise ValueError("this state has no valid lanes; it did not come from state_dict")
        saved, lengths = state.get("context_length"), self._settings["context_length"]
        if isinstance(saved, list) and isinstance(lengths, list):  # a phase that has not begun may get another length
            given = (
                place["start"]
                + place["position"] * place["world_size"]
                + state.get("taken", 0) * state.get("workers", 1)
            )
            begun = sum(start < given for start in order.starts)
            saved, lengths = saved[:begun], lengths[:begun]
        _require_same("context_length", saved, lengths)
        self._order = order
        return place["world_size"], place["position"], place["start"]


def _require_same(name: str, saved: object, own: object) -> None:
    if saved != own:
        raise ValueError(
            f"this state was saved with {name} {saved}, and the loader has {own}; "
            "resuming would repeat some samples and skip others"
        )


def _context_lengths(given: int | Mapping[str, int], phases: list[str | None]) -> list[int]:
    if not isinstance(given, Mapping):
        return [int(given)] * len(phases)
    if set(given) != set(phases):
        names = ", ".join(filter(None, phases)) or "none"
        raise ValueError(f"context_length must be a number, or have a length for each phase; the phases are {names}")
    return [int(given[name]) for name in filter(None, phases)]


def _shards(name: str | None, file: Path, described: Json, length: int) -> PhaseShards:
    files = [file.with_name(shard["prefix"] + ".bin") for shard in described["shards"]]
    return PhaseShards(name, files, [shard["tokens"] for shard in described["shards"]], described["dtype"], length)


def _open_manifests(path: Path) -> dict[str | None, tuple[Path, Json]]:
    """Return, by phase, the path and content of the loader's manifests.

    `path` is one such file, a phase's folder, a release's manifest or its folder.
    """
    try:
        if path.parent.name == PHASES_FOLDER and (path / LOADER_MANIFEST).exists():
            path /= LOADER_MANIFEST
        if path.is_dir():
            release = open_release(path)
            entries = [entry for entry in loaded_output(release) if entry["parts"][0]["split"] == "train"]
            files = {entry.get("phase"): release.path / entry["path"] / LOADER_MANIFEST for entry in entries}
            return {phase: (file, read_manifest(file)) for phase, file in files.items()}
        # Only the folder is resolved: in the Hub's cache, each file is a link to a blob elsewhere.
        file = path.parent.resolve() / path.name
        described = read_manifest(file)
    except CorpusError as error:
        raise ValueError(str(error)) from None
    return {None: (file, described)} if "shards" in described else _open_manifests(file.parent)

"""A candidate is one of the releases that an ablation compares. Its text is read back from any of its outputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.registry import Outputs
from corpus_assets.outputs.released_documents import Portion, ReleasedDocuments
from corpus_assets.readers.records import worded_failures
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import MASK_SUFFIX, TOKENIZER, read_checksums
from corpus_assets.release.manifest import PartEntry
from corpus_assets.runtime.fingerprint import fingerprint


class Candidate:
    """A release with the label under which it is shown."""

    def __init__(self, release: ReleaseFolder, label: str) -> None:
        self.folder, self.manifest, self.label = release.folder, release.manifest, label
        self.documents = ReleasedDocuments(release)
        if not self.documents.has_text:
            raise CorpusError(
                f"{self.folder}: it has token ids and no tokenizer, so its text is unknown; add the tokenizer that "
                "made the ids to the recipe, as `tokenizer: {load: ...}`, and build again"
            )
        if "train" not in self.manifest.counts.splits:
            raise CorpusError(f"{self.folder}: its train split is empty, so there is nothing to train on; leave it out")

    @cached_property
    def train_identity(self) -> str:
        """Fingerprint the train files, so that a copied or renamed release keeps its runs."""
        checksums = read_checksums(self.folder)
        files = [part.file for output in self.manifest.outputs for part in output.parts_in("train")]
        if self.manifest.loss_tokens:
            files += [Path(file).with_suffix(MASK_SUFFIX).as_posix() for file in files]
        return fingerprint({file: checksums.get(file) for file in [*files, TOKENIZER]}, *self.manifest.phase_names)

    @cached_property
    def phases(self) -> list[tuple[float, list[Portion]]]:
        """List each phase's share of train and its portions, in order. A release without phases has one."""
        by_entry: dict[int, list[Portion]] = {}
        for portion in self._portions("train"):
            by_entry.setdefault(portion.entry, []).append(portion)
        sizes = [_tokens_in(portions) for portions in by_entry.values()]
        return [(size / sum(sizes), portions) for size, portions in zip(sizes, by_entry.values(), strict=True)]

    @cached_property
    def _is_shuffled(self) -> bool:
        outputs = TypeAdapter(Outputs).validate_python(self.manifest.settings["outputs"])
        return all(output.arrangement.shuffled for output in outputs)

    def heldout_texts(self, split: str) -> Iterator[Ragged]:
        """Yield a heldout split's texts in batches."""
        for portion in self._portions(split):
            yield from self._read(portion)

    def train_texts(self, portions: list[Portion], enough_bytes: float, order: np.random.Generator) -> Iterator[Ragged]:
        """Yield the texts of whole portions, chosen at random, until there are `enough_bytes` or none is left.

        A portion of an output that is not shuffled may hold one source alone, so then all portions are read.
        """
        size = 0
        for number in order.permutation(len(portions)):
            for texts in self._read(portions[number]):
                size += len(texts.values)
                yield texts
            if size >= enough_bytes and self._is_shuffled:
                return

    def _portions(self, split: str) -> list[Portion]:
        with worded_failures(str(self.folder)):
            return self.documents.portions([split])

    def _read(self, portion: Portion) -> Iterator[Ragged]:
        with worded_failures(str(self.folder / _parts_of(portion)[0].file)):
            for _, texts in self.documents.read(portion):
                yield texts


def _parts_of(portion: Portion) -> list[PartEntry]:
    return [portion.place] if isinstance(portion.place, PartEntry) else portion.place.parts


def _tokens_in(portions: list[Portion]) -> int:
    return sum({part.file: part.tokens for portion in portions for part in _parts_of(portion)}.values())


def open_candidates(folders: Sequence[Path]) -> list[Candidate]:
    """Open the releases, and label them by name, with the id or else the position where names are equal."""
    releases = [ReleaseFolder.open(folder) for folder in folders]
    labels = [release.manifest.name for release in releases]
    for suffixes in ([release.id for release in releases], [f"({number})" for number in range(len(releases))]):
        uses = Counter(labels)
        labels = [
            label if uses[label] == 1 else f"{label} {suffix}" for label, suffix in zip(labels, suffixes, strict=True)
        ]
    return [Candidate(release, label) for release, label in zip(releases, labels, strict=True)]

"""The output format `megatron` is Megatron's indexed dataset."""

import json
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corpus_assets.kernels.stretches import stretches
from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.protocol import AppendableOutput, own_manifest_head, write_blocks
from corpus_assets.outputs.settings import Arrangement, Shards
from corpus_assets.outputs.streams import Layout, TokenStream
from corpus_assets.release.layout import LOADER_MANIFEST, MASK_SUFFIX, Json, json_bytes
from corpus_assets.release.manifest import Manifest, OutputEntry, PartEntry
from corpus_assets.release.verification import Findings
from corpus_assets.runtime.files import replacing
from corpus_assets.runtime.npy import mapped

_HEADER = struct.Struct("<9sQBQQ")
_MAGIC = b"MMIDIDX\0\0"
_DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}

_CARD = """\
Each prefix has a `.bin`, an `.idx`, and an `.ids.npy` with one uid per document. `corpus trainer-config .` prints the
settings for Megatron-LM and NeMo AutoModel.
{% if output.loss_masks %}
A `.loss` file has a byte for each token of its `.bin`: 1 to train on it, and 0 not to. `TokenDataset` applies it; \
Megatron-LM and NeMo do not read it.
{% endif %}

```python
from megatron.core.datasets.indexed_dataset import IndexedDataset
from corpus_assets.loader import TokenLoader

documents = IndexedDataset("{{ first[:-4] | safe }}")
samples = TokenLoader("{{ (first.rpartition('/')[0] ~ '/manifest.json') | safe }}", context_length=4096, \
rank=0, world_size=1)
```
"""


class MegatronOutput(AppendableOutput):
    """Writes a .bin, an .idx and an .ids.npy for each of `shards` train shards, and for each source's heldouts."""

    version = 1
    card = _CARD
    dtypes = ("uint16", "int32")
    uids_beside_parts = True
    indexed_dataset = True
    holds_masks = True
    source_format = "megatron"
    source_rank = 1

    shards: Shards = 1
    """The number of train shards."""

    @property
    def folder(self) -> str:
        return self.path or ""

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shards=self.shards, by_source=True, append=self.append)

    def heldout_settings(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"shards", "append"})

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        yield group.as_part(f"{group.split}/{group.stem(number, self.shards)}.bin")

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        write_blocks(file, content.tokens(part.start, part.stop))
        index, uids = file.with_suffix(".idx"), file.with_suffix(".ids.npy")
        write_blocks(index, index_blocks(content.offsets(part), np.dtype(content.dtype)))
        with replacing(uids) as temporary, temporary.open("wb") as stream:
            np.save(stream, content.uids(part))
        if not content.masked:
            return [index, uids]
        return [index, uids, write_blocks(file.with_suffix(MASK_SUFFIX), content.loss_mask(part.start, part.stop))]

    def write_own_manifest(
        self, folder: Path, entry: OutputEntry, manifest: Manifest, checksums: dict[str, str]
    ) -> None:
        shards = [
            {
                "prefix": Path(part.file).stem,
                "documents": part.rows,
                "tokens": part.tokens,
                "sha256": checksums[part.file],
            }
            for part in entry.parts_in("train")
        ]
        masks = {"loss_masks": True} if entry.loss_masks else {}
        appended = {"appended": True} if entry.is_appended else {}
        described = own_manifest_head(entry, manifest) | masks | appended | {"shards": shards}
        if shards:
            (folder / entry.path / LOADER_MANIFEST).write_bytes(json_bytes(described))

    def stream_start(self, part: PartEntry) -> int:
        return 0

    def streams(self, entry: OutputEntry, splits: Iterable[str]) -> list[TokenStream]:
        """Return one stream for each part in these splits, since each part has its own index."""
        return [self.stream_of(entry, part) for split in splits for part in entry.parts_in(split)]

    def stream_of(self, entry: OutputEntry, part: PartEntry) -> TokenStream:
        return TokenStream(part.file.removesuffix(".bin") + ".ids.npy", part.split, [part], part.source)

    def layout_file(self, part: PartEntry) -> str:
        return part.file.removesuffix(".bin") + ".idx"

    def read_layout(self, folder: Path, entry: OutputEntry, stream: TokenStream) -> Layout:
        index = parse_index(np.memmap(folder / self.layout_file(stream.parts[0]), np.uint8, "r"))
        rising = len(index.documents) == len(index.offsets) and (index.documents[1:] > index.documents[:-1]).all()
        if index.dtype != entry.dtype or not rising:
            raise ValueError(f"the index is not of {entry.dtype} with one sequence per document")
        return Layout(mapped(folder / stream.uid_file), index.offsets)

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        super().check_part(findings, folder, entry, part, layout)
        agrees = (len(layout.uids), layout.offsets[-1]) == (part.rows, part.tokens)
        findings.expect(agrees, "structure", part.file, "its index does not hold the manifest's documents and tokens")

    def check_output(self, findings: Findings, folder: Path, entry: OutputEntry, checksums: dict[str, str]) -> None:
        if not entry.parts_in("train"):
            return
        file = Path(entry.path, LOADER_MANIFEST).as_posix()
        with findings.reading("structure", file):
            described = json.loads((folder / file).read_bytes())
            stated = [(shard["prefix"], shard["tokens"], shard["sha256"]) for shard in described["shards"]]
            found = [(Path(part.file).stem, part.tokens, checksums.get(part.file)) for part in entry.parts_in("train")]
            agrees = described["dtype"] == entry.dtype and stated == found
            agrees &= described.get("loss_masks", False) == entry.loss_masks
            agrees &= described.get("appended", False) == entry.is_appended
            findings.expect(agrees, "structure", file, "it does not describe the token files beside it")


class Index(NamedTuple):
    dtype: np.dtype
    offsets: np.ndarray  # of the sequences, in tokens, with the end last
    documents: np.ndarray  # the sequence at which each document starts, with the end last


def index_blocks(offsets: np.ndarray, dtype: np.dtype) -> Iterator[bytes | np.ndarray]:
    """Yield the content of an .idx file with one sequence per document, given the documents' token offsets."""
    code, count = next(code for code, name in _DTYPES.items() if np.dtype(name) == dtype), len(offsets) - 1
    yield _HEADER.pack(_MAGIC, 1, code, count, count + 1)
    yield from ((offsets[1:][rows] - offsets[rows]).astype("<i4") for rows in stretches(count))
    yield from ((offsets[rows] * dtype.itemsize).astype("<i8") for rows in stretches(count))
    yield from (np.arange(rows.start, rows.stop, dtype="<i8") for rows in stretches(count + 1))


def parse_index(data: Any) -> Index:
    """Parse an .idx file, and raise ValueError unless its sizes and offsets agree. Megatron's readers do not check."""
    if len(data) < _HEADER.size:
        raise ValueError("the index is shorter than its header")
    magic, version, code, count, boundaries = _HEADER.unpack_from(data)
    if magic != _MAGIC or version != 1 or code not in _DTYPES:
        raise ValueError("the header is not that of a version 1 Megatron index of integers")
    if len(data) != _HEADER.size + 12 * count + 8 * boundaries:
        raise ValueError(f"the index has {len(data):,} bytes, which does not fit its {count:,} sequences")
    dtype = np.dtype(_DTYPES[code])
    lengths = np.frombuffer(data, "<i4", count, _HEADER.size)
    starts = np.frombuffer(data, "<i8", count, _HEADER.size + 4 * count)
    documents = np.frombuffer(data, "<i8", boundaries, _HEADER.size + 12 * count)
    offsets = np.zeros(count + 1, np.int64)
    for rows in stretches(count):
        offsets[1:][rows] = offsets[rows.start] + np.cumsum(lengths[rows], dtype=np.int64)
        if lengths[rows].min() < 0 or not np.array_equal(starts[rows], offsets[rows] * dtype.itemsize):
            raise ValueError("the byte offsets do not follow from the lengths")
    if not boundaries or documents[0] != 0 or documents[-1] != count or (documents[1:] < documents[:-1]).any():
        raise ValueError("the document boundaries do not rise from 0 to the number of sequences")
    return Index(dtype, offsets, documents)

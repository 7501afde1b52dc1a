"""The output format `llmc` holds the shards that llm.c reads."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.protocol import TokenOutput, write_blocks
from corpus_assets.outputs.settings import Arrangement
from corpus_assets.outputs.streams import Layout
from corpus_assets.release.manifest import Manifest, OutputEntry, PartEntry
from corpus_assets.release.verification import Findings
from corpus_assets.settings import Count

_HEADER_BYTES = 1024
_USUAL_BATCH_TOKENS = 8 * 64 * 1024  # GPUs, rows and their length, in a usual run of GPT-2
_MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}


class Llmc(TokenOutput):
    """Writes shards of a header and `tokens_per_shard` tokens. The end token comes before each document, not after."""

    version = 1
    card = (
        "Each shard has llm.c's header of 1,024 bytes. "
        "The end token comes before each document, and documents run across shards.\n"
    )
    dtypes = ("uint16", "uint32")
    header_bytes = _HEADER_BYTES
    splits_documents = True
    why_not_appendable = "its documents run from one file into the next"

    shuffle: bool | None = None
    """Whether train is shuffled; by default it is."""
    tokens_per_shard: Annotated[Count, Field(lt=2**31)] = 100_000_000
    """The most tokens in a file; llm.c refuses a file that has no more than one batch on all GPUs."""

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shuffled=self.shuffle is not False)

    def repeats_heldouts(self, renamed: bool) -> bool:
        return not renamed  # the files are named after the recipe

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        size, first_shard = self.tokens_per_shard, int(group.split == "train")  # llm.c's shard 0 is val
        for shard, start in enumerate(range(group.start, group.stop, size), first_shard):
            yield Part(f"{name}_{group.short_split}_{shard:06d}.bin", group.split, start, min(start + size, group.stop))

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        """Write a shard with each end token before its document, by shifting the split's stream one token later."""
        opening: list[Any] = [_header(content.dtype, part.tokens)]
        if part.offset == 0:
            opening.append(np.array([content.eos], content.dtype))
        write_blocks(file, itertools.chain(opening, content.tokens(part.start - (part.offset > 0), part.stop - 1)))
        return []

    def warnings(self, entry: OutputEntry, manifest: Manifest) -> list[str]:
        last_shards = [part for split in ("train", "validation") for part in entry.parts_in(split)[-1:]]
        return [
            f"{part.file} has {part.tokens:,} tokens, and llm.c refuses a shard that has no more than one batch "
            "on all GPUs; use a smaller batch, another tokens_per_shard or a larger split"
            for part in last_shards
            if part.tokens <= _USUAL_BATCH_TOKENS
        ]

    def stream_start(self, part: PartEntry) -> int:
        return part.offset - 1

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        super().check_part(findings, folder, entry, part, layout)
        with (folder / part.file).open("rb") as stream:
            header = stream.read(_HEADER_BYTES)
        findings.expect(header == _header(entry.dtype, part.tokens), "structure", part.file, "its header is wrong")


def _header(dtype: str, tokens: int) -> bytes:
    values = np.zeros(_HEADER_BYTES // 4, "<i4")
    values[:3] = (*_MAGIC_AND_VERSION[dtype], tokens)
    return values.tobytes()

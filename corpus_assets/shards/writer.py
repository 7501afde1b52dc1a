"""Writes one part into the release that is being staged."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from corpus_assets.outputs import gzip_members, llmc, megatron, nanotron, parquet
from corpus_assets.outputs.settings import Output
from corpus_assets.runtime.files import replacing, sha256_of
from corpus_assets.runtime.page_cache import start_writing
from corpus_assets.shards.parts import Part
from corpus_assets.shards.stream import Stream


@dataclass(frozen=True)
class Writer:
    folder: Path
    output: Output
    dtype: str
    stream: Stream
    eos: int | None
    tokenizer_name: str
    threads: int

    def write(self, part: Part) -> dict[str, str]:
        """Returns the checksums of the part's files."""
        file = self.folder / part.file
        if self.output.format == "parquet":
            with replacing(file) as temporary:
                parquet.write_shard(temporary, self.stream.documents(part.first, part.last), self.dtype)
        else:
            _write(file, self._llmc(part) if self.output.format == "llmc" else self._tokens(part.start, part.stop))
        sidecars = [_write(path, content) for path, content in self._sidecars(part, file).items()]
        if self.output.format == "megatron":
            sidecars.append(file.with_suffix(".ids.npy"))
            with replacing(sidecars[-1]) as temporary, temporary.open("wb") as stream:
                np.save(stream, self.stream.order.mapped("uid")[part.first : part.last])
        start_writing(file)
        return {path.relative_to(self.folder).as_posix(): sha256_of(path) for path in [file, *sidecars]}

    def _tokens(self, start: int, stop: int) -> Iterator[Any]:
        return (tokens.astype(self.dtype, copy=False).data for tokens in self.stream.tokens(start, stop))

    def _llmc(self, part: Part) -> Iterator[Any]:
        """llm.c puts the end token before each document, which is the same stream one token later."""
        yield llmc.header(self.dtype, part.stop - part.start)
        if part.offset == 0:
            yield np.array([self.eos], self.dtype).data
        yield from self._tokens(part.start - (part.offset > 0), part.stop - 1)

    def _sidecars(self, part: Part, file: Path) -> dict[Path, Iterable[bytes]]:
        offsets = self.stream.order.offsets[part.first : part.last + 1]
        if self.output.format == "megatron":
            return {file.with_suffix(".idx"): [megatron.index_bytes(np.diff(offsets), np.dtype(self.dtype))]}
        if self.output.format == "nanotron":
            metadata = nanotron.metadata_bytes(self.tokenizer_name, self.dtype, part.stop - part.start)
            index = nanotron.index_bytes(offsets - part.start)
            return {file.with_suffix(".ds.index"): [index], file.with_suffix(".ds.metadata"): [metadata]}
        return {file.with_suffix(".bin.gz"): gzip_members.compressed(file, self.threads)} if self.output.gzip else {}


def _write(file: Path, blocks: Iterable[Any]) -> Path:
    with replacing(file) as temporary, temporary.open("wb") as stream:
        stream.writelines(blocks)
    return file

"""Writes one part into the release that is being staged."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from corpus_assets.formats.tokens import gzip_members, llmc, megatron, nanotron, parquet
from corpus_assets.recipe.outputs import Output
from corpus_assets.stages.write.parts import Part
from corpus_assets.stages.write.stream import Stream
from corpus_assets.store.files import flush_to_disk, read_sealed, replacing, sha256_of, stamp, write_sealed
from corpus_assets.store.fingerprint import fingerprint


@dataclass(frozen=True)
class Staging:
    """A release that is not yet verified. A receipt per part makes writing resumable."""

    folder: Path

    @property
    def release(self) -> Path:
        return self.folder / "release"

    def _receipt(self, part: Part) -> Path:
        return self.folder / "receipts" / fingerprint(part.file)

    def record(self, part: Part, files: list[Path]) -> None:
        for file in files:
            flush_to_disk(file)
        marks = {file.relative_to(self.release).as_posix(): [stamp(file), sha256_of(file)] for file in files}
        write_sealed(self._receipt(part), marks)

    def checksums(self, part: Part) -> dict[str, str] | None:
        """Those of the part's files, if they are all written and untouched since."""
        marks = read_sealed(self._receipt(part))
        if marks and all(stamp(self.release / name) == written for name, (written, _) in marks.items()):
            return {name: checksum for name, (_, checksum) in marks.items()}
        return None


@dataclass(frozen=True)
class Writer:
    staging: Staging
    output: Output
    dtype: str
    stream: Stream
    eos: int | None
    tokenizer_name: str
    threads: int

    def write(self, part: Part) -> None:
        file = self.staging.release / part.file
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
        self.staging.record(part, [file, *sidecars])

    def _tokens(self, start: int, stop: int) -> Iterator[Any]:
        return (tokens.astype(self.dtype, copy=False).data for tokens in self.stream.tokens(start, stop))

    def _llmc(self, part: Part) -> Iterator[Any]:
        """llm.c puts the end token before each document, which is the same stream one token later."""
        yield llmc.header(self.dtype, part.stop - part.start)
        if part.offset == 0:
            yield np.array([self.eos], self.dtype).data
        yield from self._tokens(part.start - (part.offset > 0), part.stop - 1)

    def _sidecars(self, part: Part, file: Path) -> dict[Path, Iterable[bytes]]:
        offsets = self.stream.order.mapped("offsets")[part.first : part.last + 1]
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

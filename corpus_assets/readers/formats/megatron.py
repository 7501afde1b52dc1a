"""Reads Megatron's .bin and .idx files as a source of token ids."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.formats.megatron import parse_index
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.protocol import Reader, Records, Request
from corpus_assets.readers.separators import too_large


class MegatronReader(Reader):
    binary = True
    holds_tokens = True

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        """Recognize the .idx file by its magic number. The .bin file has no header."""
        return head.startswith(b"MMIDIDX\0\0")

    def divisible(self, name: str) -> bool:
        return True

    def read(self, request: Request) -> Iterator[Records]:
        if request.index is None:
            raise UnreadableFile("it needs its .idx file beside it, so neither can be in an archive; unpack them")
        index = parse_index(request.index.open_bytes().read())
        field, limit, size = request.fields[0], request.max_record_bytes, request.content.stored.size
        width = index.dtype.itemsize
        if index.offsets[-1] * width != size:
            raise UnreadableFile(f"its .idx describes {index.offsets[-1] * width:,} bytes, not {size:,}; replace it")
        offsets = index.offsets[index.documents]
        low, high = np.searchsorted(offsets[:-1] * width, [request.start, request.stop or size + 1])
        offsets = offsets[low : high + 1]
        for first, last in itertools.pairwise(chunk_edges(offsets, min(request.batch_bytes, limit) // width)):
            count = int(offsets[last] - offsets[first]) * width
            if count > limit:
                yield Records(1, {field: [None]}, [field], {0: too_large(limit)})
                continue
            values = np.frombuffer(request.content.stored.read_at(int(offsets[first]) * width, count), index.dtype)
            rows = Ragged(values, offsets[first : last + 1] - offsets[first])
            yield Records(len(rows), {field: rows.lists()}, [field])

    @classmethod
    def arrange(
        cls, files: list[InputFile], find: Callable[[str], InputFile | None], load: Callable[[InputFile], bytes]
    ) -> list[InputFile]:
        """Pair each .bin file with its .idx file, whichever of the two the glob matched."""
        stems = dict.fromkeys(file.name[:-4] for file in files if file.name.endswith((".bin", ".idx")))
        if not stems:
            raise CorpusError(f"{files[0].name}: a Megatron source is .bin and .idx files; correct files")

        def required(name: str) -> InputFile:
            if not (file := find(name)):
                raise CorpusError(f"{name}: it is missing; a Megatron source needs each .bin and its .idx")
            return file

        return [replace(required(f"{stem}.bin"), index=required(f"{stem}.idx")) for stem in stems]

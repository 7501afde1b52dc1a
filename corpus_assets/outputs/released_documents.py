"""Reads the text of many documents back from a release's outputs, in portions that workers can take side by side."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.batches import chunk_edges, chunks
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.ragged import Ragged, copy_rows
from corpus_assets.outputs.protocol import TextOutput, TokenOutput
from corpus_assets.outputs.registry import entries_of, outputs_of, token_outputs_of
from corpus_assets.outputs.streams import Layout, TokenStream
from corpus_assets.outputs.text_rows import released_schema
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.manifest import OutputEntry, PartEntry
from corpus_assets.tokenizer.decoder import Decoder
from corpus_assets.tokenizer.vocabulary import Vocabulary

_PORTION_TOKENS = 16_000_000
_BATCH_TOKENS = 200_000
_MISSING = 2**32 - 1  # in the place of a token that packing left out


class Portion(NamedTuple):
    """Names a file of a text output, or a range of the documents in a stream of tokens."""

    entry: int  # its place among the entries of the output that is read
    place: PartEntry | TokenStream
    first: int = 0
    last: int = 0


class ReleasedDocuments:
    """Reads a text output if the release has one, since decoding may lose case or accents, and else decodes tokens."""

    def __init__(self, release: ReleaseFolder) -> None:
        self.release = release
        texts = [pair for pair in outputs_of(release.manifest) if isinstance(pair[0], TextOutput)]
        _, chosen = texts[0] if texts else min(token_outputs_of(release.manifest), key=_is_packed)
        self._entries = entries_of(release.manifest, chosen)
        self.is_decoded = not texts

    def __reduce__(self) -> tuple[type, tuple[ReleaseFolder]]:
        return type(self), (self.release,)

    @property
    def has_text(self) -> bool:
        return not self.is_decoded or self.release.manifest.tokenizer is not None

    def portions(self, splits: list[str]) -> list[Portion]:
        """Divide these splits. A release of tokens without a tokenizer has no text, and so no portions."""
        portions = []
        for number, (format, output) in enumerate(self._entries if self.has_text else ()):
            if not isinstance(format, TokenOutput):
                portions += [Portion(number, part) for part in output.parts if part.split in splits]
                continue
            for stream in format.streams(output, splits):
                if stream.parts:
                    offsets = format.read_layout(self.release.folder, output, stream).offsets
                    edges = [0, len(offsets) - 1] if output.pack else chunk_edges(offsets, _PORTION_TOKENS)
                    portions += [Portion(number, stream, *bounds) for bounds in itertools.pairwise(edges)]
        return portions

    def read(self, portion: Portion, wanted: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, Ragged]]:
        """Yield batches of uids and texts: all of the portion's, or only those with the `wanted` uids."""
        (format, output), folder = self._entries[portion.entry], self.release.folder
        if isinstance(format, TextOutput) and isinstance(portion.place, PartEntry):
            for table in format.read_rows(folder / portion.place.file, released_schema(folder)):
                uids = table["uid"].cast(pa.int64()).to_numpy()
                texts = Ragged.from_strings(table["text"].cast(pa.large_string()).combine_chunks())
                rows = np.flatnonzero(positions_in(wanted, uids) >= 0) if wanted is not None else None
                yield (uids, texts) if rows is None else (uids[rows], texts.take(rows))
        elif isinstance(format, TokenOutput) and isinstance(portion.place, TokenStream):
            yield from self._decoded(format, output, portion.place, slice(portion.first, portion.last), wanted)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(Vocabulary.read(self.release.folder / "tokenizer").tokenizer)

    def _decoded(
        self, format: TokenOutput, output: OutputEntry, stream: TokenStream, documents: slice, wanted: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, Ragged]]:
        layout, framing = format.read_layout(self.release.folder, output, stream), self.release.manifest.framing
        uids, offsets = layout.uids[documents], layout.offsets[documents.start : documents.stop + 1].astype(np.int64)
        rows = np.arange(len(uids)) if wanted is None else np.flatnonzero(positions_in(wanted, uids) >= 0)
        if not len(rows):
            return
        if output.pack:
            ids = self._unpacked(format, output, stream, layout)
        else:
            ids = self._ids_between(format, output, stream, int(offsets[0]), int(offsets[-1]))
        starts = offsets[rows] - offsets[0] + len(framing.before)
        lengths = np.maximum(np.diff(offsets)[rows] - len(framing.before) - len(framing.after), 0)
        for batch in chunks(lengths, _BATCH_TOKENS):
            yield uids[rows[batch]], self._decoder.decode(Ragged.from_ranges(ids, starts[batch], lengths[batch]))

    def _ids_between(
        self, format: TokenOutput, output: OutputEntry, stream: TokenStream, start: int, stop: int
    ) -> np.ndarray:
        ids = np.full(stop - start, _MISSING, np.uint32)
        for part in stream.parts:
            first = format.stream_start(part)
            if (low := max(start, first)) < (high := min(stop, first + part.tokens)):
                file = self.release.folder / part.file
                ids[low - start : high - start] = format.read_tokens(file, output.dtype, low - first, high - first)
        return ids

    def _unpacked(self, format: TokenOutput, output: OutputEntry, stream: TokenStream, layout: Layout) -> np.ndarray:
        """Put a packed stream's rows back in the order of its documents, in a temporary file."""
        assert output.pack and layout.rows is not None
        length, total, fragments = output.pack.length, int(layout.offsets[-1]), layout.fragments
        padded = _on_disk((int(fragments.place.max() if fragments else total) // length + 1) * length)
        for start in range(0, len(layout.rows), step := max(_PORTION_TOKENS // length, 1)):
            rows = layout.rows[start : start + step]
            written = self._ids_between(format, output, stream, start * length, (start + len(rows)) * length)
            padded.reshape(-1, length)[rows] = written.reshape(-1, length)
        if not fragments:
            return padded
        ids = _on_disk(total)
        copy_rows(padded, fragments.place, ids, fragments.start, fragments.length)
        return ids


def _is_packed(output: tuple[TokenOutput, OutputEntry]) -> bool:
    return bool(output[1].pack)


def _on_disk(count: int) -> np.ndarray:
    with TemporaryFile() as file:
        ids = np.asarray(np.memmap(file, np.uint32, "w+", shape=count))
    ids.fill(_MISSING)
    return ids

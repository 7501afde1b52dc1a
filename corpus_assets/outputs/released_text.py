"""Reads kept documents back from a release's own files: as token ids where it has any, and else as text."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.protocol import Output, TextOutput, TokenOutput
from corpus_assets.outputs.registry import entries_of, outputs_of, token_outputs_of
from corpus_assets.outputs.streams import Layout, TokenStream
from corpus_assets.outputs.text_rows import released_schema
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import OutputEntry
from corpus_assets.runtime.npy import mapped
from corpus_assets.tokenizer.vocabulary import Vocabulary

_CUT = -1  # in the place of a token that packing left out


class ReleasedText:
    """Reads kept documents from a release's outputs. A `record` is a kept document's row of the provenance."""

    def __init__(self, opened: ReleaseFolder) -> None:
        self._manifest, self._folder = opened.manifest, opened.folder
        self.has_tokens = bool(token_outputs_of(opened.manifest))

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        return Vocabulary.read(self._folder / "tokenizer").tokenizer if self._manifest.tokenizer else None

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False) if self.tokenizer else " ".join(map(str, ids))

    def _find(self, chosen: OutputEntry, record: Json) -> tuple[Output, OutputEntry, TokenStream] | None:
        """Find the first stream that has the document, in the output that `chosen` is an entry of."""
        for format, output in entries_of(self._manifest, chosen):
            for stream in format.streams(output, [release.SPLITS[record["split"]]]):
                if stream.parts and (mapped(self._folder / stream.uid_file) == record["uid"]).any():
                    return format, output, stream
        return None

    def tokens(self, record: Json, low: int, high: int) -> tuple[str | None, list[int]]:
        """Return a document's position in the token files, and its token ids from `low` to `high`.

        The position is None if packing left out the document's start.
        """
        _, chosen = min(token_outputs_of(self._manifest), key=lambda pair: bool(pair[1].pack))
        if not (found := self._find(chosen, record)):
            return None, []
        format, output, stream = found
        assert isinstance(format, TokenOutput)
        layout = format.read_layout(self._folder, output, stream)
        start, place = int(layout.offsets[np.argmax(layout.uids == record["uid"])]), None
        for _, at, _ in _stretches(output, layout, start, start + 1):
            part = [part for part in stream.parts if format.stream_start(part) <= at][-1]
            place = f"{part.file}, from token {at - format.stream_start(part):,}"
        ids = self._read(format, output, stream, layout, start + low, start + min(high, record["length"]))
        return place, ids[ids != _CUT].tolist()

    def row(self, record: Json) -> tuple[str, str]:
        """Return a document's position and text, in a release with a text output."""
        chosen = next(entry for format, entry in outputs_of(self._manifest) if isinstance(format, TextOutput))
        if not (found := self._find(chosen, record)):
            raise CorpusError(f"release {self._manifest.id} lacks the text of uid {record['uid']}; run `corpus verify`")
        format, _, stream = found
        assert isinstance(format, TextOutput)
        row = int(np.argmax(mapped(self._folder / stream.uid_file) == record["uid"]))
        for part in stream.parts:
            if row < part.rows:
                break
            row -= part.rows
        place = f"{part.file}, row {row:,}"
        for table in format.read_rows(self._folder / part.file, released_schema(self._folder)):
            if row < len(table):
                return place, table["text"][row].as_py()
            row -= len(table)
        return place, ""

    def text(self, record: Json, most_tokens: int) -> str:
        """Return a document's text. From token files, only the first `most_tokens` are decoded."""
        if not self.has_tokens:
            return self.row(record)[1]
        before, after = len(self._manifest.framing.before), len(self._manifest.framing.after)
        return self.decode(self.tokens(record, before, min(most_tokens, record["length"] - after))[1])

    def _read(
        self, format: TokenOutput, output: OutputEntry, stream: TokenStream, layout: Layout, start: int, stop: int
    ) -> np.ndarray:
        ids = np.full(max(stop - start, 0), _CUT, np.int64)
        for position, at, count in _stretches(output, layout, int(start), int(stop)):
            for part in stream.parts:
                first = format.stream_start(part)
                low, high = max(at - first, 0), min(at + count - first, part.tokens)
                if low < high:
                    place = position - start + first + low - at
                    ids[place : place + high - low] = format.read_tokens(
                        self._folder / part.file, output.dtype, low, high
                    )
        return ids


def _stretches(output: OutputEntry, layout: Layout, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Yield where a range of the token stream was written: (position in the stream, position in the files, count).

    Packed rows are scattered, and some are cut.
    """
    if layout.rows is None or not output.pack:
        yield start, start, stop - start
        return
    if fragments := layout.fragments:
        overlapping = np.flatnonzero((fragments.start < stop) & (fragments.start + fragments.length > start))
        for first, place, count in zip(*(column[overlapping].tolist() for column in fragments), strict=True):
            shift, packed = place - first, replace(layout, fragments=None)
            found = _stretches(output, packed, max(start, first) + shift, min(stop, first + count) + shift)
            yield from ((position - shift, at, size) for position, at, size in found)
        return
    length = output.pack.length
    for place in np.flatnonzero((layout.rows >= start // length) & (layout.rows <= (stop - 1) // length)).tolist():
        first = int(layout.rows[place]) * length
        low = max(start, first)
        yield low, place * length + low - first, min(stop, first + length) - low

"""`corpus explain`: a document's origin, fate, family, place and text, from a release's files alone."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from corpus_assets.outputs.protocol import TextOutput, TokenOutput
from corpus_assets.outputs.registry import outputs_of, token_outputs_of
from corpus_assets.outputs.streams import Layout, TokenStream
from corpus_assets.outputs.text_rows import released_schema
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    OutputEntry,
)
from corpus_assets.runtime.npy import mapped
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets.tools.column_values import column_lines
from corpus_assets.tools.document_lookup import Finder

Line = tuple[str, str]
_SHOWN_TOKENS, _CHARACTERS_PER_TOKEN = 400, 4
_LONGEST_CHAIN = 20


class Explainer:
    def __init__(self, finder: Finder, whole_text: bool) -> None:
        self._finder, self.release, self.folder = finder, finder.release, finder.folder
        self._limit = 2**31 if whole_text else _SHOWN_TOKENS
        has_tokenizer = self.release.manifest.tokenizer
        self._tokenizer = Vocabulary.read(self.folder / "tokenizer").tokenizer if has_tokenizer else None

    def story(self, record: Json, around: int | None = None) -> Iterator[Line]:
        yield "uid", str(record["uid"])
        yield "origin", self._origin(record)
        yield "fate", _fate(record, self.release.manifest.unit)
        yield from (("column", line) for line in column_lines(self._finder.columns(record["uid"])))
        shown = record
        while shown.get("kept_uid") is not None:
            label = "heldout" if shown["reason"] == "heldout_relative" else "twin"
            similarity = "" if shown["similarity"] is None else f", similarity {shown['similarity']:.3f}"
            if not (twin := self._finder.find(shown["kept_uid"])):
                yield label, f"{shown['kept_uid']}, which is no longer among the inputs{similarity}"
                break
            shown = twin
            fate = (
                f"itself removed as {twin['reason']}"
                if "reason" in twin
                else f"kept in {release.SPLITS[twin['split']]}"
            )
            yield label, f"{twin['uid']} ({self._origin(twin)}){similarity}, {fate}"
        if record["family"] is not None:
            yield "family", str(record["family"])
            yield from self._chain(record)
        if shown["table"] == release.REMOVED:
            yield "text", f"not in the release; `corpus sample RECIPE --uid {shown['uid']}` shows it, with its columns"
        elif token_outputs_of(self.release.manifest):
            yield from self._place_and_text(shown, around, "" if shown is record else "twin's ")
        else:
            yield from self._row_and_text(shown, "" if shown is record else "twin's ")

    def _origin(self, record: Json) -> str:
        row = f":{record['row']}" * (record["row"] >= 0)  # a pilot does not always know it
        return f"{record['file']}{row}, source {self.release.source_names[record['source']]}"

    def _chain(self, record: Json) -> Iterator[Line]:
        """The path from the document's group to that of the family's first document."""
        family = pl.col("family") == record["family"]
        links = self._finder.rows(release.LINKS, family)
        first = self._finder.find(record["family"]) if links else None
        neighbours: dict[int, list[tuple[int, Json]]] = {}
        for link in links:
            ends = link["group_key"] or link["uid"], link["other_group_key"] or link["other_uid"]
            neighbours.setdefault(ends[0], []).append((ends[1], link))
            neighbours.setdefault(ends[1], []).append((ends[0], link))
        node = record["group_key"] or record["uid"]
        goal = (first["group_key"] or first["uid"]) if first else node
        towards: dict[int, tuple[int, Json] | None] = {goal: None}
        waiting = deque([goal])
        while waiting:
            for other, link in neighbours.get(current := waiting.popleft(), []):
                if other not in towards:
                    towards[other] = current, link
                    waiting.append(other)
        path = []
        while step := towards.get(node):
            path.append(step)
            node = step[0]
        path = path or neighbours.get(node, [])[:5]  # the family starts here, so show what hangs on it
        keys = [record["group_key"], *(other for other, _ in path[:_LONGEST_CHAIN])]
        names = {
            row["group_key"]: row["group"]
            for row in self._finder.rows(release.FAMILIES, pl.col("group_key").is_in(keys))
        }
        yield "group", names.get(record["group_key"], "none: the document is its own")
        for other, link in path[:_LONGEST_CHAIN]:
            target = f"group {names[other]}" if other in names else f"document {other}"
            yield "link", f"to {target}: {link['kind']}, between {link['uid']} and {link['other_uid']}"
        if len(path) > _LONGEST_CHAIN:
            yield "link", f"and {len(path) - _LONGEST_CHAIN:,} more"

    def _place_and_text(self, record: Json, around: int | None, whose: str) -> Iterator[Line]:
        format, output = min(token_outputs_of(self.release.manifest), key=lambda pair: bool(pair[1].pack))
        for stream in format.streams(output, [release.SPLITS[record["split"]]]):
            if not stream.parts or not (mapped(self.folder / stream.uid_file) == record["uid"]).any():
                continue
            layout = format.read_layout(self.folder, output, stream)
            start = int(layout.offsets[np.argmax(layout.uids == record["uid"])])
            low = max((around or 0) - self._limit // 2, 0)
            high = min(low + self._limit, record["length"])
            pieces = list(_stretches(output, layout, start + low, start + high))
            ids = [
                id for at, count in pieces for id in _read_range(self.folder, format, output, stream, at, at + count)
            ]
            for at, _ in list(_stretches(output, layout, start, start + 1))[:1]:
                part = [part for part in stream.parts if format.stream_start(part) <= at][-1]
                yield f"{whose}place", f"{part.file}, from token {at - format.stream_start(part):,}"
            if around is not None:
                yield "offset", f"token {around:,} of the document, marked >>> below"
            cut = len(ids) if around is None else around - low
            text = self._decode(ids[:cut]) + (">>>" + self._decode(ids[cut:]) if around is not None else "")
            yield f"{whose}text", "... " * (low > 0) + text + " ... (--full shows all)" * (high < record["length"])
            return

    def _row_and_text(self, record: Json, whose: str) -> Iterator[Line]:
        """For a release with text outputs alone."""
        format, output = outputs_of(self.release.manifest)[0]
        assert isinstance(format, TextOutput)
        (stream,) = format.streams(output, [release.SPLITS[record["split"]]])
        row = int(np.argmax(mapped(self.folder / stream.uid_file) == record["uid"]))
        for part in stream.parts:
            if row < part.rows:
                break
            row -= part.rows
        yield f"{whose}place", f"{part.file}, row {row:,}"
        for table in format.read_rows(self.folder / part.file, released_schema(self.folder)):
            if row < len(table):
                text, limit = table["text"][row].as_py(), self._limit * _CHARACTERS_PER_TOKEN
                yield f"{whose}text", text[:limit] + " ... (--full shows all)" * (len(text) > limit)
                return
            row -= len(table)

    def _decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False) if self._tokenizer else " ".join(map(str, ids))


def _fate(record: Json, unit: str) -> str:
    if record["table"] == release.REMOVED:
        return f"removed as {record['reason']}" + (f": {record['detail']}" if record["detail"] else "")
    notes = [f"kept in {release.SPLITS[record['split']]}", f"{record['length']:,} {unit}"]
    if record.get("copies", 1) > 1:
        notes.append(f"{record['copies']:,} copies")
    if record["truncated"]:
        notes.append("cut short by the budget")
    if record["table"] == release.CARRIED:
        notes.append("carried from an earlier release, since its record changed or vanished")
    return ", ".join(notes)


def _read_range(
    folder: Path, format: TokenOutput, output: OutputEntry, stream: TokenStream, start: int, stop: int
) -> list[int]:
    """Token ids by their position in the stream's files."""
    ids = []
    for part in stream.parts:
        first = format.stream_start(part)
        low, high = max(start - first, 0), min(stop - first, part.tokens)
        if low < high:
            ids += format.read_tokens(folder / part.file, output.dtype, low, high).tolist()
    return ids


def _stretches(output: OutputEntry, layout: Layout, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Where a range of the stream was written, as (position, count). Packed rows are scattered, and some are cut."""
    if layout.rows is None or not output.pack:
        yield start, stop - start
        return
    if fragments := layout.fragments:
        own = np.flatnonzero((fragments.start < stop) & (fragments.start + fragments.length > start))
        for first, place, count in sorted(zip(*(column[own].tolist() for column in fragments), strict=True)):
            low, high = max(start, first) + place - first, min(stop, first + count) + place - first
            yield from _stretches(output, replace(layout, fragments=None), low, high)
        return
    length = output.pack.length
    places = np.flatnonzero((layout.rows >= start // length) & (layout.rows <= (stop - 1) // length))
    for place in sorted(places.tolist(), key=layout.rows.__getitem__):
        first = int(layout.rows[place]) * length
        yield place * length + max(start - first, 0), min(stop, first + length) - max(start, first)

"""Reads chosen records of a release's input files again, as its build read them."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa

from corpus_assets.commands.inspect.column_values import plain_rows
from corpus_assets.errors import CorpusError
from corpus_assets.extraction.media_types import MEDIA_TYPE
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sources import Source
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import UNREAD, InputIndex
from corpus_assets.runtime.files import stamp
from corpus_assets.stages.ingest.checksums import checksum_of
from corpus_assets.stages.ingest.documents import ReadSummary, read_documents
from corpus_assets.stages.ingest.file_access import with_retries
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.remote import remote_stamp
from corpus_assets.stages.ingest.source_files import ListedSource, list_sources
from corpus_assets.stages.ingest.web import BY_CONTENT, describe

_BATCH_BYTES = 2_000_000

Record = tuple[int, np.ndarray, Json]  # its row, its UTF-8 bytes or token ids, and the fields that the source keeps


class InputRecords:
    """Rereads records from a release's inputs. `readings` has each source's `how_to_read` at build time, if known."""

    def __init__(self, recipe: Recipe, opened: ReleaseFolder, readings: list[Json] | None) -> None:
        self._recipe, self._release, self._readings = recipe, opened, readings
        self._inputs = InputIndex(opened.manifest)
        self._listings: dict[int, ListedSource] = {}

    def read(self, code: int, name: str, span: Span | None, rows: list[int]) -> list[Record]:
        """Read the sorted `rows` of `span` or of the whole file. Raise CorpusError if it has changed or is gone."""
        entry = self._inputs.find(self._release.source_names[code], name)
        if not entry:
            raise CorpusError(f"{name} is no longer an input")
        if rows[0] < 0:
            raise CorpusError(f"a pilot does not record its row in {name}")
        # A pilot's rows count the drawn records of the span, whichever member they are in.
        name, member = entry.file, "" if span and span.draw else name[len(entry.file) + 1 :]
        if span and self._readings:
            settings, file = self._with_credentials(self._readings[code]), span.file
        else:
            listed = self._listed(code)
            settings, files = listed.settings, [file for file in listed.files if file.name == name]
            if not files:
                raise CorpusError(f"{name} is gone")
            file = files[0]
        now = _as_it_is(file, settings)
        untouched = span and now == file
        if not untouched and str(entry.checksum).startswith(UNREAD):
            raise CorpusError(f"{name} may have changed, and a pilot has no checksum of it; run the pilot again")
        if not untouched and checksum_of(now, settings) != entry.checksum:
            raise CorpusError(f"{name} has changed since the build")
        piece = Piece(code, settings, (span._replace(file=now) if span else Span(now),))
        return with_retries(now, settings, lambda: list(_records(piece, member, rows)))

    def _with_credentials(self, settings: Json) -> Source:
        """Build a source from stored settings, with the current recipe's credentials, since those are never stored."""
        options = {source.name: source.storage_options for source in self._recipe.sources}
        # Reading needs no `where`, and an old release's may be one that is now refused.
        return Source.model_validate(settings | {"storage_options": options.get(settings["name"], {}), "where": None})

    def _listed(self, code: int) -> ListedSource:
        if code not in self._listings:
            built = self._release.manifest.settings["sources"][code]
            source = self._with_credentials({key: value for key, value in built.items() if key != "steps"})
            self._listings[code] = list_sources(self._recipe.model_copy(update={"sources": (source,)}))[0]
        return self._listings[code]


def _as_it_is(file: InputFile, settings: Source) -> InputFile:
    """Return a file with its current stamp. One that is pinned to a revision cannot change."""
    if file.revision:
        return file
    now = with_retries(file, settings, lambda: _current_stamp(file, settings))
    if now is None:
        raise CorpusError(f"{file.name} is gone")
    if now != file.stamp and file.server_checksum:  # that checksum is of the file as it was
        raise CorpusError(f"{file.name} has changed since the build")
    return replace(file, stamp=now, index=file.index and _as_it_is(file.index, settings))


def _current_stamp(file: InputFile, settings: Source) -> str | None:
    if not file.remote:
        return stamp(file.location)
    if file.stamp.startswith(BY_CONTENT):  # a build assumes that such a file stays the same, but that was a while ago
        found = describe(file.location, settings.storage_options)
        return found.stamp if found else None
    try:
        return remote_stamp(file, settings.storage_options)
    except FileNotFoundError:
        return None


def _records(piece: Piece, member: str, rows: list[int]) -> Iterator[Record]:
    first, left = 0, rows[::-1]
    with closing(read_documents(piece, 2**32 - 1, _BATCH_BYTES, ReadSummary())) as batches:
        for documents in batches:
            runs = [(run.first, run.count) for run in documents.members if run.member == member]
            for start, count in runs if member else [(0, len(documents.payload))]:
                while left and left[-1] - first < count:
                    place = start + left[-1] - first
                    documents.columns.pop(MEDIA_TYPE, None)
                    columns = plain_rows(pa.table(documents.columns).slice(place, 1)) if documents.columns else [{}]
                    yield left.pop(), documents.payload[place].copy(), columns[0]
                first += count
            if not left:
                return

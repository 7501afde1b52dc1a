"""Cuts a recipe's input files into pieces, assigns those to partitions, and checksums their content."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from corpus_assets.errors import DamagedFile
from corpus_assets.pipeline.damaged_files import DamagedFiles
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.readers.files import InputFile, Span
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest import pieces
from corpus_assets.stages.ingest.checksums import Checksums
from corpus_assets.stages.ingest.division import (
    FileLayout,
    divided,
    layouts_of,
    missing_copy,
    restore_copy,
    write_layouts,
)
from corpus_assets.stages.ingest.pieces import Piece, pieces_of, spans_of, within_limit
from corpus_assets.stages.ingest.pilot_spans import pilot_spans
from corpus_assets.stages.ingest.source_files import ListedSource


class RawSources:
    """The pieces of a recipe's input files, and the checksums of those files."""

    def __init__(self, context: Context, inputs: Inputs) -> None:
        self._context, self._inputs = context, inputs
        self.checksums = Checksums(context.recipe.work_folder)
        self.damaged = DamagedFiles(context, inputs)

    @cached_property
    def pieces(self) -> list[Piece]:
        """List every source's pieces. Large files are scanned or unpacked to divide them, unless that is cached."""
        return [piece for source in self._inputs.sources for piece in self._pieces_of(source, may_read=True)]

    def known_pieces(self) -> list[Piece]:
        """List the pieces without dividing any file: a large file that no earlier build divided stays one piece."""
        return [piece for source in self._inputs.sources for piece in self._pieces_of(source, may_read=False)]

    def _pieces_of(self, source: ListedSource, may_read: bool) -> Iterable[Piece]:
        """Cut a source into pieces, and only then leave out its damaged files, so that no other piece changes."""
        whole = list(pieces_of(source, self._spans_of(source, may_read)))
        if not (damaged := self.damaged.of(source)):
            return whole
        return [rest for piece in whole if (rest := piece.without(damaged)).spans]

    def _spans_of(self, source: ListedSource, may_read: bool) -> list[Span]:
        context, spans = self._context, spans_of(source)
        if pilot := context.recipe.pilot:
            share = min(pilot.share / source.seen_share, 1)
            return pilot_spans(source.settings, self._within_limit(source, spans), share, context.recipe.seed)
        layouts = layouts_of(context.store, source, spans, pieces.PIECE_BYTES)
        if may_read:
            self._write_layouts(source, layouts)
            spans = self._within_limit(source, spans)
        return list(divided(context.store, spans, layouts)) if layouts else spans

    def _within_limit(self, source: ListedSource, spans: list[Span]) -> list[Span]:
        if not source.settings.max_documents:
            return spans
        damaged = self.damaged.of(source)
        return within_limit(self._context, source, [span for span in spans if span.file.name not in damaged])

    def _write_layouts(self, source: ListedSource, layouts: dict[InputFile, FileLayout]) -> None:
        while True:
            damaged = self.damaged.of(source)
            due = {file: layout for file, layout in layouts.items() if file.name not in damaged}
            for file, damage in write_layouts(self._context, due, source.settings, pieces.PIECE_BYTES).items():
                self.damaged.suspect(source, [Span(file)], damage)
            if not self.damaged.settle():
                return

    def suspect(self, piece: Piece, damage: DamagedFile) -> None:
        """Note that reading the piece met damage. Call `leave_out_damaged` after the other pieces."""
        self.damaged.suspect(self._inputs.sources[piece.code], piece.spans, damage)

    def leave_out_damaged(self) -> bool:
        """Examine the suspects, and cut the pieces anew. Return False if there was no suspect."""
        if had_suspects := self.damaged.settle():
            vars(self).pop("pieces", None)
            vars(self).pop("contents", None)
        return had_suspects

    def unpack(self, due: list[Piece]) -> None:
        """Restore the missing unpacked copies that these pieces are read from, unpacking each file once."""
        tasks = {missing_copy(piece.spans[0]): (piece.spans[0], piece.source) for piece in due}
        self._context.run("Unpacking", restore_copy, [task for folder, task in tasks.items() if folder])

    def partition(self, piece: Piece) -> int:
        return piece.partition(self._context.recipe.partitions)

    def pieces_in(self, keys: set[int]) -> list[Piece]:
        return [piece for piece in self.pieces if self.partition(piece) in keys]

    def checksum(self, keys: set[int]) -> None:
        """Checksum the files of the partitions `keys` that are new or have changed since their last checksum."""
        while True:
            spans = [(span, piece) for piece in self.pieces_in(keys) for span in piece.spans]
            failed = self.checksums.compute(self._context, [(span.file, piece.source) for span, piece in spans])
            for span, piece in spans if failed else ():
                if damage := failed.get(span.file) or (span.file.index and failed.get(span.file.index)):
                    self.suspect(replace(piece, spans=(span,)), damage)
            if not self.leave_out_damaged():
                return

    def content(self, piece: Piece) -> list[list[str] | None] | None:
        """Return the checksums of the piece's files, or None until all are known."""
        checksums = [self.checksums.of_content(span.file) for span in piece.spans]
        return checksums if all(checksums) else None

    @cached_property
    def contents(self) -> list[tuple[int, str, list[str] | None]]:
        """List each file's source number, name and checksums. The checksums are None if they are not known yet."""
        files = dict.fromkeys((piece.code, span.file) for piece in self.pieces for span in piece.spans)
        return [(code, file.name, self.checksums.of_content(file)) for code, file in files]

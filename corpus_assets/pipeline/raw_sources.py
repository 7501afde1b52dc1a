"""Cuts a recipe's input files into pieces, assigns those to partitions, and checksums their content."""

from collections.abc import Iterator
from functools import cached_property

from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest import pieces
from corpus_assets.stages.ingest.checksums import Checksums
from corpus_assets.stages.ingest.division import divided, layouts_of, missing_copy, restore_copy, write_layouts
from corpus_assets.stages.ingest.pieces import Piece, pieces_of, spans_of, within_limit
from corpus_assets.stages.ingest.pilot_spans import pilot_spans
from corpus_assets.stages.ingest.source_files import ListedSource


class RawSources:
    """The pieces of a recipe's input files, and the checksums of those files."""

    def __init__(self, context: Context, inputs: Inputs) -> None:
        self._context, self._inputs = context, inputs
        self.checksums = Checksums(context.recipe.work_folder)

    @cached_property
    def pieces(self) -> list[Piece]:
        """List every source's pieces. Large files are scanned or unpacked to divide them, unless that is cached."""
        return [piece for source in self._inputs.sources for piece in self._pieces_of(source, may_read=True)]

    def known_pieces(self) -> list[Piece]:
        """List the pieces without dividing any file: a large file that no earlier build divided stays one piece."""
        return [piece for source in self._inputs.sources for piece in self._pieces_of(source, may_read=False)]

    def _pieces_of(self, source: ListedSource, may_read: bool) -> Iterator[Piece]:
        context, spans = self._context, spans_of(source)
        if pilot := context.recipe.pilot:
            spans = within_limit(context, source, spans)
            return pieces_of(source, pilot_spans(source.settings, spans, pilot.share, context.recipe.seed))
        layouts = layouts_of(context.store, source, spans, pieces.PIECE_BYTES)
        if may_read:
            write_layouts(context, layouts, source.settings, pieces.PIECE_BYTES)
            spans = within_limit(context, source, spans)
        return pieces_of(source, list(divided(context.store, spans, layouts)))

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
        wanted = [(span.file, piece.source) for piece in self.pieces_in(keys) for span in piece.spans]
        self.checksums.compute(self._context, wanted)

    def content(self, piece: Piece) -> list[list[str] | None] | None:
        """Return the checksums of the piece's files, or None until all are known."""
        checksums = [self.checksums.of_content(span.file) for span in piece.spans]
        return checksums if all(checksums) else None

    @cached_property
    def contents(self) -> list[tuple[int, str, list[str] | None]]:
        """List each file's source number, name and checksums. The checksums are None if they are not known yet."""
        files = dict.fromkeys((piece.code, span.file) for piece in self.pieces for span in piece.spans)
        return [(code, file.name, self.checksums.of_content(file)) for code, file in files]

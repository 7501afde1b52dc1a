"""A recipe's input files as pieces: which partition has each, and the checksums of their content."""

from functools import cached_property

from corpus_assets.context import Context
from corpus_assets.ingest.checksums import Checksums
from corpus_assets.ingest.pieces import Piece, pieces_of, spans_of, within_limit
from corpus_assets.pipeline.inputs import Inputs


class RawSources:
    def __init__(self, context: Context, inputs: Inputs) -> None:
        self._context, self._inputs = context, inputs
        self.checksums = Checksums(context.recipe.work_folder)

    @cached_property
    def pieces(self) -> list[Piece]:
        sources = self._inputs.sources
        return [piece for one in sources for piece in pieces_of(one, within_limit(self._context, one, spans_of(one)))]

    def partition(self, piece: Piece | None) -> int:
        """Frozen heldouts, which are no piece, belong to the first partition."""
        return piece.partition(self._context.recipe.partitions) if piece else 0

    def pieces_in(self, keys: set[int]) -> list[Piece]:
        return [piece for piece in self.pieces if self.partition(piece) in keys]

    def checksum(self, keys: set[int]) -> None:
        """Reads the files of these partitions that were touched since their last checksum."""
        wanted = [(span.file, piece.source) for piece in self.pieces_in(keys) for span in piece.spans]
        self.checksums.compute(self._context, wanted)

    def content(self, piece: Piece) -> list[list[str] | None] | None:
        """The checksums of the piece's files, or None until all are known."""
        checksums = [self.checksums.of_content(span.file) for span in piece.spans]
        return checksums if all(checksums) else None

    @cached_property
    def contents(self) -> list[tuple[int, str, list[str] | None]]:
        """Each file's source, name and checksums; None in the place of those that are not known yet."""
        files = dict.fromkeys((piece.code, span.file) for piece in self.pieces for span in piece.spans)
        return [(code, file.name, self.checksums.of_content(file)) for code, file in files]

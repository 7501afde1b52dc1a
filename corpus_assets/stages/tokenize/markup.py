"""Puts marker tokens into a source's documents, for its chat template or for `repositories` and `fim`."""

import numpy as np

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.runtime.info import Info
from corpus_assets.stages.tokenize.infilling import rearranged
from corpus_assets.steps.encoding.fim import Fim
from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets.tokenizer.marked_encoder import AFTER_NOTHING, AFTER_SPACE, NO_MARKER, Stretches
from corpus_assets.tokenizer.repository_format import RepositoryFormat
from corpus_assets.tokenizer.spellings import spellings_of


class Markup(Info):
    """The settings that put markers into one source's documents: `chat` alone, or `repository`, `fim` or both."""

    chat: ChatFormat | None = None
    bos: str | None = None  # the framing's first token, which a template need not give again
    repository: RepositoryFormat | None = None
    fim: Fim | None = None  # with its tokens named
    fim_version: int = Fim.version  # frozen heldouts keep the one that they were released with
    seed: int = 0

    def stretches(self, texts: Ragged, ids: dict[str, int]) -> Stretches:
        """Split the texts into stretches of plain text, each with the marker before it. `ids` maps markers to ids."""
        if self.repository:
            return self._of_repositories(texts, self.repository, ids)
        if self.fim:
            return self._rearranged(texts, self.fim, ids)
        assert self.chat
        spellings = spellings_of(self.chat.markers)
        stretches, markers, counts = list[str](), list[int](), list[int]()
        for text in texts.strings().to_pylist():
            plain, between = spellings.split(text)
            text_markers = [NO_MARKER, *map(ids.__getitem__, between)]
            if not plain[0] and between[:1] == [self.bos]:
                text_markers[1] = NO_MARKER
            stretches += plain
            markers += text_markers
            counts.append(len(text_markers))
        return Stretches(Ragged.from_texts(stretches), np.array(markers, np.int64), offsets_from(counts))

    def _rearranged(self, texts: Ragged, fim: Fim, ids: dict[str, int]) -> Stretches:
        stretches = rearranged(texts, fim, [ids[token] for token in fim.tokens or ()], self.seed)
        # Version 1 encoded every part as the start of a text.
        return stretches if self.fim_version > 1 else stretches._replace(seams=None)

    def _of_repositories(self, texts: Ragged, format: RepositoryFormat, ids: dict[str, int]) -> Stretches:
        """Split joined repositories at their markers, and apply any `fim` to each file's content but not its path."""
        documents = list(map(format.parts, texts.strings().to_pylist()))
        parts, edges = [part for document in documents for part in document], offsets_from(list(map(len, documents)))
        markers = np.array([ids[part.marker] if part.marker else NO_MARKER for part in parts], np.int64)
        if not self.fim:
            return Stretches(Ragged.from_texts([part.heading + part.content for part in parts]), markers, edges)
        inner = self._rearranged(Ragged.from_texts([part.content for part in parts]), self.fim, ids)
        starts, headings = inner.edges[:-1], Ragged.from_texts([part.heading for part in parts])
        order = np.insert(np.arange(len(inner.texts)), starts, len(inner.texts) + np.arange(len(parts)))
        mixed, markers = Ragged.joined([inner.texts, headings]).take(order), np.insert(inner.markers, starts, markers)
        # A file that `fim` left whole forms one stretch with its path, as it does without `fim`.
        whole, apart = inner.markers[starts] == NO_MARKER, np.ones(len(order) + 1, bool)
        apart[(starts + np.arange(1, len(parts) + 1))[whole]] = False
        counts = np.diff(inner.edges) + ~whole
        seams = inner.seams
        if seams is not None:  # a file's content follows the line break after its path
            seams = np.insert(np.where(seams == AFTER_NOTHING, AFTER_SPACE, seams), starts, AFTER_NOTHING)[apart[:-1]]
        joined = Ragged(mixed.values, mixed.offsets[apart])
        return Stretches(joined, markers[apart[:-1]], offsets_from(counts)[edges], seams)

"""What puts markers into a source's documents: its chat template, or `fim`."""

import numpy as np

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.operators.mappers.fim import Fim
from corpus_assets.runtime.info import Info
from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets.tokenizer.marked_encoder import NO_MARKER, Stretches
from corpus_assets.tokenizer.spellings import spellings_of
from corpus_assets.tokens.infilling import rearranged


class Markup(Info):
    """It has either `chat` or `fim`."""

    chat: ChatFormat | None = None
    bos: str | None = None  # the framing's first token, which a template need not give again
    fim: Fim | None = None  # with its tokens named
    seed: int = 0

    def stretches(self, texts: Ragged, ids: dict[str, int]) -> Stretches:
        """`ids` has each marker's id by its spelling."""
        if self.fim:
            return rearranged(texts, self.fim, [ids[token] for token in self.fim.tokens or ()], self.seed)
        assert self.chat
        spellings = spellings_of(self.chat.markers)
        stretches, markers, counts = list[str](), list[int](), list[int]()
        for text in texts.strings().to_pylist():
            plain, between = spellings.split(text)
            own = [NO_MARKER, *map(ids.__getitem__, between)]
            if not plain[0] and between[:1] == [self.bos]:
                own[1] = NO_MARKER
            stretches += plain
            markers += own
            counts.append(len(own))
        return Stretches(Ragged.from_texts(stretches), np.array(markers, np.int64), offsets_from(counts))

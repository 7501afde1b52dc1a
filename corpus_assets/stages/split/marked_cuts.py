"""Finds the same place in a chat's or a repository's text and in its token ids, where the budget cuts it short.

The text spells the markers and quotes their look-alikes, so the place is counted from the last marker before it.
"""

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.tokenizer.spellings import quoted_start, spellings_of


class MarkedCuts:
    """Converts between the lengths of a marked document's start in bytes and in tokens."""

    def __init__(self, markup: Markup, tokenizer: Tokenizer) -> None:
        markers = markup.chat.markers if markup.chat else tuple(markup.repository or ())
        self._spellings = spellings_of(markers)
        self._marker_ids = list(map(tokenizer.token_to_id, markers))
        self._tokenizer, self._bos = tokenizer, markup.bos

    @classmethod
    def of(cls, markup: Markup | None, tokenizer: Tokenizer | None) -> "MarkedCuts | None":
        """Return the converter for a source with this markup, or None if its text spells no markers."""
        return cls(markup, tokenizer) if tokenizer and markup and (markup.chat or markup.repository) else None

    def bytes_of(self, text: str, ids: np.ndarray) -> int:
        """Return the size of the start of `text` that `ids`, its first tokens, stand for."""
        stretches, markers = self._spellings.split(text)
        places = np.flatnonzero(np.isin(ids, self._marker_ids))
        passed = min(len(places) + self._opens_with_bos(stretches, markers), len(markers))
        decoded = self._tokenizer.decode(ids[places[-1] + 1 if len(places) else 0 :].tolist())
        before = sum(map(len, stretches[:passed])) + sum(map(len, markers[:passed]))
        return len(quoted_start(text, before + _characters_in(decoded, stretches[passed])).encode())

    def tokens_of(self, start: str, ids: np.ndarray) -> int:
        """Return how many of a document's `ids` stand for `start`, the start of its text."""
        stretches, markers = self._spellings.split(start)
        places = np.flatnonzero(np.isin(ids, self._marker_ids))
        places = places[: len(markers) - self._opens_with_bos(stretches, markers)]
        rest = self._tokenizer.encode(stretches[-1], add_special_tokens=False)
        return (int(places[-1]) + 1 if len(places) else 0) + len(rest.ids)

    def _opens_with_bos(self, stretches: list[str], markers: list[str]) -> bool:
        """Tell whether the text's first marker is one that the framing gives, and that the ids therefore lack."""
        return not stretches[0] and markers[:1] == [self._bos]


def _characters_in(decoded: str, stretch: str) -> int:
    """Count the whole characters of `stretch` in its `decoded` start, whose leading spaces a decoder may change."""
    if not stretch.startswith(decoded):
        decoded = decoded.rstrip("\ufffd")
    spaces = len(stretch) - len(stretch.lstrip())
    return min(spaces + len(decoded.lstrip()), len(stretch)) if decoded.strip() else min(len(decoded), spaces)

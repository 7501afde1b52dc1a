"""Finds the tokens that spans of a text were encoded to. A token belongs to a span if any part of it does."""

import json
import re

import numpy as np

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.tokenizer.vocabulary import Vocabulary

# A byte-level vocabulary spells these bytes as themselves, and the others as the characters from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {0x100 + number: byte for number, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}
_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")


class TokenBytes:
    """Locates tokens by their own bytes, which is many times faster than asking `tokenizers` for offsets."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        byte_level = '"ByteLevel"' in json.dumps(json.loads(vocabulary.definition)["pre_tokenizer"])
        spellings = {id: _bytes_of(token, byte_level) for token, id in vocabulary.tokenizer.get_vocab().items()}
        spellings |= {token["id"]: token["content"].encode() for token in vocabulary.added_tokens}
        pieces = [spellings.get(id, b"") for id in range(max(spellings) + 1)]
        self._pieces = Ragged(np.frombuffer(b"".join(pieces), np.uint8), offsets_from(list(map(len, pieces))))

    def ranges(self, ids: np.ndarray, text: bytes) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the byte at which each token starts and stops, or None unless the tokens spell exactly `text`."""
        pieces = self._pieces.take(ids.astype(np.int64))
        return (pieces.offsets[:-1], pieces.offsets[1:]) if pieces.values.tobytes() == text else None


def _bytes_of(token: str, byte_level: bool) -> bytes:
    if byte_level:
        return token.translate(_BYTES).encode("latin-1", "replace")
    return bytes.fromhex(byte[1]) if (byte := _BYTE_TOKEN.fullmatch(token)) else token.replace("\u2581", " ").encode()


def tokens_in(bounds: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return a mask of the tokens that overlap a span. `bounds` has each span's start and stop in turn."""
    mask = np.zeros(len(starts), np.uint8)
    firsts, lasts = np.searchsorted(stops, bounds[::2], "right"), np.searchsorted(starts, bounds[1::2])
    for first, last, size in zip(firsts.tolist(), lasts.tolist(), np.diff(bounds)[::2].tolist(), strict=True):
        mask[first:last] |= size > 0
    return mask

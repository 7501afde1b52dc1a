"""Turns token ids back into text by table lookup, which is many times faster than decoding with `tokenizers`."""

import re

import numpy as np
from tokenizers import Tokenizer, decoders

from corpus_assets.kernels.ragged import Ragged, offsets_from

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
# A byte-level vocabulary spells a printable byte as itself, and the others from U+0100 on.
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + n): byte for n, byte in enumerate(_UNPRINTABLE)}


class Decoder:
    """Decodes as `tokenizers` does, but for spaces: it keeps one that starts a text or precedes punctuation."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        vocabulary, added = tokenizer.get_vocab(), tokenizer.get_added_tokens_decoder()
        pieces = [b""] * (max(vocabulary.values()) + 2)  # the last stands for any id outside the vocabulary
        byte_level, decoder = isinstance(tokenizer.decoder, decoders.ByteLevel), tokenizer.decoder
        for token, id in vocabulary.items():
            if id in added:
                pieces[id] = added[id].content.encode()
            elif byte_level:
                pieces[id] = bytes(_BYTE_OF.get(character, 0x3F) for character in token)
            elif re.fullmatch(r"<0x[0-9A-F]{2}>", token):
                pieces[id] = bytes.fromhex(token[3:5])
            else:  # what the token adds to a text that has begun
                pieces[id] = (decoder.decode(["a", token]).removeprefix("a") if decoder else f" {token}").encode()
        self._pieces = Ragged(np.frombuffer(b"".join(pieces), np.uint8), offsets_from(list(map(len, pieces))))

    def decode(self, ids: Ragged) -> Ragged:
        """Return the bytes of each row of ids. They are not valid UTF-8 where a row ends inside a character."""
        pieces = self._pieces.take(np.minimum(ids.values.astype(np.uint32), len(self._pieces) - 1).astype(np.int64))
        return Ragged(pieces.values, pieces.offsets[ids.offsets])

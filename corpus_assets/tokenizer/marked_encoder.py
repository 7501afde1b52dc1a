"""Encodes documents that are stretches of plain text with markers between them."""

import json
import secrets
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from tokenizers import AddedToken, Tokenizer

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.tokenizer.vocabulary import Vocabulary

NO_MARKER = -1


class Stretches(NamedTuple):
    texts: Ragged
    markers: np.ndarray  # per stretch, the id before it or NO_MARKER
    edges: np.ndarray  # the offsets of each document's stretches


class MarkedEncoder:
    """Gives the ids that `tokenizers` gives where it takes the markers, and nothing else, for control tokens."""

    def __init__(self, vocabulary: Vocabulary, encode_plain: Callable[[Ragged], Ragged]) -> None:
        self._vocabulary, self._encode_plain = vocabulary, encode_plain
        self._added = {token["id"]: token for token in self._vocabulary.added_tokens}
        self.ids = {token["content"]: id for id, token in self._added.items()}
        definition = json.loads(self._vocabulary.definition)
        self._normalizes = definition["normalizer"] is not None
        self._treats_the_first_apart = '"prepend_scheme": "first"' in json.dumps(definition["pre_tokenizer"])
        self._stand_ins: dict[int, str] = {}

    def encode(self, stretches: Stretches) -> Ragged:
        texts, markers, edges = stretches
        marked = markers != NO_MARKER
        used = np.unique(markers[marked]).tolist()
        if self._treats_the_first_apart or any(map(self._affects_neighbours, used)):
            return self._in_context(stretches, used)
        ids = self._encode_plain(texts)
        values = np.insert(ids.values.astype(np.uint32), ids.offsets[:-1][marked], markers[marked])
        return Ragged(values, (ids.offsets + offsets_from(marked))[edges])

    def _affects_neighbours(self, id: int) -> bool:
        token = self._added[id]
        return bool(token["lstrip"] or token["rstrip"] or (token["normalized"] and self._normalizes))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self._vocabulary.definition)
        tokenizer.encode_special_tokens = True
        return tokenizer

    def _in_context(self, stretches: Stretches, used: list[int]) -> Ragged:
        """Whole documents go to `tokenizers`. Each marker is spelled as a token with its flags that no text holds."""
        for id in {*used, NO_MARKER} - set(self._stand_ins):
            flags = {flag: self._added.get(id, {}).get(flag, False) for flag in ("lstrip", "rstrip", "normalized")}
            self._stand_ins[id] = f"<{secrets.token_hex(12)}>"
            self._tokenizer.add_tokens([AddedToken(self._stand_ins[id], **flags)])
        real = {self._tokenizer.token_to_id(spelling): id for id, spelling in self._stand_ins.items()}
        texts, markers, edges = stretches.texts.strings().to_pylist(), stretches.markers.tolist(), stretches.edges
        rows = []
        for first, last in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
            text = "".join(self._stand_ins[markers[at]] + texts[at] for at in range(first, last))
            encoded = self._tokenizer.encode(text.removeprefix(self._stand_ins[NO_MARKER]), add_special_tokens=False)
            ids = np.array(encoded.ids, np.int64)
            standing_in = ids >= min(real)
            ids[standing_in] = [real.get(id, id) for id in ids[standing_in].tolist()]
            rows.append(ids[ids != NO_MARKER].astype(np.uint32))
        return Ragged(np.concatenate([np.empty(0, np.uint32), *rows]), offsets_from(list(map(len, rows))))

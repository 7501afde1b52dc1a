"""Some documents are stretches of plain text with markers (control tokens) between them. They are encoded here."""

import json
import secrets
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from tokenizers import AddedToken, Tokenizer

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.tokenizer.continuations import continuing_definition
from corpus_assets.tokenizer.vocabulary import Vocabulary

NO_MARKER = -1
# What lies before a stretch in the text that it was cut from.
AFTER_NOTHING, AFTER_SPACE, AFTER_TEXT = range(3)

_Encode = Callable[[Ragged], Ragged]


class Stretches(NamedTuple):
    texts: Ragged
    markers: np.ndarray  # per stretch, the id before it or NO_MARKER
    edges: np.ndarray  # the offsets of each document's stretches
    seams: np.ndarray | None = None  # per stretch, what lay before it, if they were cut from running text


class MarkedEncoder:
    """Encodes documents as `tokenizers` would if it took the markers, and nothing else, for control tokens."""

    def __init__(
        self, vocabulary: Vocabulary, encode_plain: _Encode, encoder_of: Callable[[Vocabulary], _Encode]
    ) -> None:
        self._vocabulary, self._encode_plain, self._encoder_of = vocabulary, encode_plain, encoder_of
        self._added = {token["id"]: token for token in self._vocabulary.added_tokens}
        self.ids = {token["content"]: id for id, token in self._added.items()}
        definition = json.loads(self._vocabulary.definition)
        self._normalizes = definition["normalizer"] is not None
        self._treats_the_first_apart = '"prepend_scheme": "first"' in json.dumps(definition["pre_tokenizer"])
        self._stand_ins: dict[int, str] = {}

    def encode(self, stretches: Stretches) -> Ragged:
        """Return each document's token ids: those of its stretches, each after its marker's id."""
        texts, markers, edges, seams = stretches
        marked = markers != NO_MARKER
        used = np.unique(markers[marked]).tolist()
        if seams is not None:
            ids = self._cut_parts(stretches, seams)
        elif self._treats_the_first_apart or any(map(self._affects_neighbours, used)):
            return self._in_context(stretches, used)
        else:
            ids = self._encode_plain(texts)
        values = np.insert(ids.values.astype(np.uint32), ids.offsets[:-1][marked], markers[marked])
        return Ragged(values, (ids.offsets + offsets_from(marked))[edges])

    def _cut_parts(self, stretches: Stretches, seams: np.ndarray) -> Ragged:
        """Encode each stretch alone, so that a cut neither adds a space nor loses one."""
        texts, markers, edges, _ = stretches
        if not self._encode_continuing:
            return self._encode_plain(texts)
        # Where the space before a cut is stripped, the one that the tokenizer prepends stands for it.
        continuing = (seams == AFTER_TEXT) | ((seams == AFTER_SPACE) & (not self._strips_final_spaces))
        if self._treats_the_first_apart:
            opens_document = np.isin(np.arange(len(texts)), edges) & (markers == NO_MARKER)
            continuing |= (seams == AFTER_NOTHING) & ~opens_document
        order = np.argsort(continuing, kind="stable")
        usual, continued = np.split(order, [int((~continuing).sum())])
        parts = [self._encode_plain(texts.take(usual)), self._encode_continuing(texts.take(continued))]
        return Ragged.joined([Ragged(part.values.astype(np.uint32), part.offsets) for part in parts]).take(
            np.argsort(order)
        )

    @cached_property
    def _encode_continuing(self) -> _Encode | None:
        definition = continuing_definition(json.loads(self._vocabulary.definition))
        return self._encoder_of(Vocabulary(json.dumps(definition), {})) if definition else None

    @cached_property
    def _strips_final_spaces(self) -> bool:
        bare, spaced = (self._vocabulary.tokenizer.encode(text, add_special_tokens=False) for text in ("a", "a "))
        return bool(bare.ids == spaced.ids)

    def _affects_neighbours(self, id: int) -> bool:
        token = self._added[id]
        return bool(token["lstrip"] or token["rstrip"] or (token["normalized"] and self._normalizes))

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self._vocabulary.definition)
        tokenizer.encode_special_tokens = True
        return tokenizer

    def _add_stand_ins(self, used: list[int]) -> None:
        for id in {*used, NO_MARKER} - set(self._stand_ins):
            flags = {flag: self._added.get(id, {}).get(flag, False) for flag in ("lstrip", "rstrip", "normalized")}
            self._stand_ins[id] = f"<{secrets.token_hex(12)}>"
            self._tokenizer.add_tokens([AddedToken(self._stand_ins[id], **flags)])

    def character_ranges(self, stretches: Stretches) -> tuple[np.ndarray, np.ndarray]:
        """Return the character at which each token of one chat starts and stops. A marker counts as one character."""
        texts, markers = stretches.texts.strings().to_pylist(), stretches.markers.tolist()
        self._add_stand_ins(markers)
        spelled = ["", *(self._stand_ins[marker] for marker in markers[1:])]
        parts = [part for pair in zip(spelled, texts, strict=True) for part in pair]
        encoded = self._tokenizer.encode("".join(parts), add_special_tokens=False)
        kept = np.array(encoded.ids) != self._tokenizer.token_to_id(self._stand_ins[NO_MARKER])
        widths = np.ones(sum(map(len, parts)), np.int64)
        edges = offsets_from(list(map(len, parts)))
        for start, stop in zip(edges[2:-1:2].tolist(), edges[3::2].tolist(), strict=True):
            widths[start + 1 : stop] = 0
        starts, stops = offsets_from(widths)[np.array(encoded.offsets, np.int64).reshape(-1, 2)[kept]].T
        return starts, stops

    def _in_context(self, stretches: Stretches, used: list[int]) -> Ragged:
        """Encode whole documents with `tokenizers`, for markers that affect how the text around them is encoded.

        Each marker is spelled as a random stand-in token, which has the marker's flags and occurs in no text.
        """
        self._add_stand_ins(used)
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

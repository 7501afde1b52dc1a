"""Text is encoded here by the fastest engine that gives the same ids as `tokenizers`."""

import itertools
import json
import os
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import pyarrow.compute as pc

from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.release.layout import Json
from corpus_assets.runtime.memory import held_for_round
from corpus_assets.tokenizer.disputed_characters import DisputedCharacters
from corpus_assets.tokenizer.marked_encoder import MarkedEncoder
from corpus_assets.tokenizer.plain_words import PlainWords
from corpus_assets.tokenizer.token_spans import TokenBytes
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets.tokenizer.word_cuts import word_cuts
from corpus_assets.tokenizer.words import WordEncoder

_REFERENCE_BATCH = 250_000  # tokenizers needs about 100 bytes per byte of text
_CHECKED_SHARE = 1 / 1000
_LEAST_CHECKED_BYTES = 4000
_POSSESSIVE_COUNT = "{1,3}+"  # in tiktoken's pattern; to tokenizers it means any number of groups of three
_MOST_ADDED_TOKENS = 2000
_PROBES = [
    "Hello, world!  It's 1234567 o'clock.\r\n\tI'LL  go \n\n   x",
    " leading and trailing ",
    "Caf\u00e9 cafe\u0301 \ufb01n \uff21\u00a0b \u4e2d\u6587 \U0001f600 \u0661\u0662\u0663\u0664 ``q'' \x00\x1f\x85",
]

_Encode = Callable[[Ragged], Ragged]


class Encoder:
    """Encodes text with gigatoken, a word cache or `tokenizers`: the fastest that suits the tokenizer."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._tokenizer = vocabulary, vocabulary.tokenizer
        self.template_length = self._tokenizer.num_special_tokens_to_add(False)
        self.engine, self._fast = self._fastest()
        spellings = " ".join(token.content for token in self._tokenizer.get_added_tokens_decoder().values())
        probes = Ragged.from_texts([*_PROBES, f"a {spellings[:2000]}b"])
        if self._fast and not _same(self._fast(probes), self.reference(probes)):
            self.engine, self._fast = "tokenizers", None

    def _fastest(self) -> tuple[str, _Encode | None]:
        # Use the definition as `tokenizers` holds it: it rounds Unigram scores, and the last bit can decide a tie.
        definition = json.loads(self._tokenizer.to_str())
        if definition["model"]["type"] == "BPE" and (fast := self._gigatoken(definition)):
            return "gigatoken", fast
        if fast := self.by_distinct_words(definition):
            return "distinct words", fast
        return "tokenizers", None

    def _gigatoken(self, definition: Json) -> _Encode | None:
        """Return an encode function that uses gigatoken, or None if gigatoken cannot match this tokenizer."""
        if _POSSESSIVE_COUNT in json.dumps(definition["pre_tokenizer"]):
            return None
        if any(token["single_word"] for token in definition["added_tokens"]):  # it finds them inside words too
            return None
        import gigatoken

        # gigatoken treats a control token's spelling as plain text only if the token is not in its definition.
        ordinary = [token for token in definition["added_tokens"] if not token["special"]]
        try:
            fast = gigatoken.Tokenizer.from_json(json.dumps(definition | {"added_tokens": ordinary}))
        except Exception:  # its way of refusing a model or pattern that it does not know
            return None
        import awkward as ak

        def encode(texts: Ragged) -> Ragged:
            characters = ak.contents.NumpyArray(texts.values, parameters={"__array__": "char"})
            layout = ak.contents.ListOffsetArray(
                ak.index.Index64(texts.offsets), characters, parameters={"__array__": "string"}
            )
            ids = fast.encode_batch(ak.Array(layout), parallel=False).layout
            return Ragged(ids.content.data, ids.offsets.data)

        # With the word cache, only the words that hold a disputed character go to `tokenizers`, not their whole texts.
        careful = cache(lambda: self.by_distinct_words(definition) or self.reference)
        disputed = DisputedCharacters(normalized=definition["normalizer"] is not None)
        return _except_for(disputed.rows_in, encode, lambda texts: careful()(texts))

    def by_distinct_words(self, definition: Json) -> _Encode | None:
        """Return an encode function that caches each distinct word's ids.

        Return None unless the tokenizer is known to encode a word the same way whatever its neighbours are.
        """
        ordinary = [token for token in definition["added_tokens"] if not token["special"]]
        if len(ordinary) > _MOST_ADDED_TOKENS or (definition["normalizer"] and any(t["normalized"] for t in ordinary)):
            return None
        if not (cuts := word_cuts(definition, self._tokenizer)):
            return None
        encode = WordEncoder(cuts, PlainWords(definition, self._tokenizer, cuts.plain), self.reference)
        if not ordinary:
            return encode
        # A cut could fall inside an added token.
        pattern = "|".join("".join(f"\\x{{{ord(char):x}}}" for char in token["content"]) for token in ordinary)
        return _except_for(
            lambda texts: pc.match_substring_regex(texts.strings(), pattern).to_numpy(zero_copy_only=False),
            encode,
            self.reference,
        )

    @cached_property
    def marked(self) -> MarkedEncoder:
        """Return the encoder for documents that have markers between their stretches of text."""
        return MarkedEncoder(self._vocabulary, self.encode, lambda vocabulary: Encoder(vocabulary).encode)

    @cached_property
    def token_bytes(self) -> TokenBytes:
        return TokenBytes(self._vocabulary)

    def character_ranges(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the character at which each token of a text without markers starts and stops."""
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        starts, stops = np.array(offsets, np.int64).reshape(-1, 2).T
        return starts, stops

    def reference(self, texts: Ragged) -> Ragged:
        """Encode texts with `tokenizers` itself, which the fast engines must match."""
        values, lengths = [np.empty(0, np.uint32)], list[int]()
        for first, last in itertools.pairwise(chunk_edges(texts.offsets, _REFERENCE_BATCH)):
            batch = texts.slice(first, last).strings().to_pylist()
            ids = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(batch, add_special_tokens=False)]
            lengths += map(len, ids)
            values.append(np.fromiter(itertools.chain.from_iterable(ids), np.uint32))
        return Ragged(np.concatenate(values), offsets_from(lengths))

    def encode(self, texts: Ragged) -> Ragged:
        """Encode texts to token ids, without adding special tokens.

        A sample of each batch is compared with `tokenizers`, which takes over for good if they ever differ.
        """
        if self._fast is None or not len(texts.values):
            return self.reference(texts)
        ids = self._fast(texts)
        allowance = max(len(texts.values) * _CHECKED_SHARE, _LEAST_CHECKED_BYTES)
        lengths = texts.lengths
        rows = np.flatnonzero((lengths > 0) & (lengths <= allowance))
        rows = rows[np.argsort(scramble(rows, len(texts.values)))]
        rows = rows[np.cumsum(lengths[rows]) <= allowance]
        if len(rows):
            agrees = _same(ids.take(rows), self.reference(texts.take(rows)))
        else:  # every document is long
            start = Ragged.from_texts([texts.values[: int(allowance)].tobytes().decode(errors="ignore")])
            agrees = _same(self._fast(start), self.reference(start))
        if not agrees:
            self.engine, self._fast = "tokenizers, after the fast encoder disagreed with it", None
            return self.reference(texts)
        return ids


def _except_for(unsafe: Callable[[Ragged], np.ndarray], fast: _Encode, otherwise: _Encode) -> _Encode:
    """Return an encode function that uses `fast`, except that the texts which `unsafe` flags go to `otherwise`."""

    def encode(texts: Ragged) -> Ragged:
        ids, rows = fast(texts), np.flatnonzero(unsafe(texts))
        if not len(rows):
            return ids
        chosen = np.arange(len(texts))
        chosen[rows] = len(texts) + np.arange(len(rows))
        return Ragged.joined([ids, otherwise(texts.take(rows))]).take(chosen)

    return encode


def _same(left: Ragged, right: Ragged) -> bool:
    return np.array_equal(left.offsets, right.offsets) and np.array_equal(left.values, right.values)


def encoder_for(key: str, load: Callable[[], Vocabulary]) -> Encoder:
    """Return the encoder for the tokenizer that `load` returns, cached under `key` between tasks of one kind."""
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # each worker has one core
    return held_for_round(key, lambda: Encoder(load()))

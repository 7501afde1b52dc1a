"""Uncached words of plain ASCII are encoded in kernels, since `tokenizers` takes about twenty times as long."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from corpus_assets.kernels import subwords
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.layout import Json

_PRINTED = "".join(map(chr, range(33, 127)))
_LONGEST = 100  # merging takes the square of a word's length
_OPENING = " "  # stands in the trie for the prefix that marks a word's first piece, or its later ones
_UNKNOWN_PENALTY = 10.0

_Model = Callable[[pa.Array], tuple[np.ndarray, np.ndarray]]


class PlainWords:
    """Encodes plain ASCII words without `tokenizers`. `pattern` matches the words that are a single pre-token."""

    def __init__(self, definition: Json, tokenizer: Tokenizer, pattern: str) -> None:
        model, self._pattern = definition["model"], f"^(?:{pattern})$"
        self._longest = min(_LONGEST, model.get("max_input_chars_per_word", _LONGEST))
        normalized = tokenizer.normalizer.normalize_str(_PRINTED) if tokenizer.normalizer else _PRINTED
        self._lowers = normalized == _PRINTED.lower()
        opening = tokenizer.pre_tokenizer.pre_tokenize_str(" a")[0][0].removesuffix("a")
        make = {("BPE", "\u0120"): _bpe, ("WordPiece", ""): _wordpiece, ("Unigram", "\u2581"): _unigram}.get(
            (model["type"], opening)
        )
        self._model = make(model) if make and (self._lowers or normalized == _PRINTED) else None

    def among(self, words: pa.Array) -> np.ndarray:
        """Return a mask of the words that `encode` can take.

        Words with doubled quotes are left out, since some normalizers replace those.
        """
        if not self._model:
            return np.zeros(len(words), bool)
        plain = pc.and_not(pc.match_substring_regex(words, self._pattern), pc.match_substring_regex(words, "``|''"))
        return pc.and_(plain, pc.less_equal(pc.binary_length(words), self._longest)).to_numpy(zero_copy_only=False)

    def encode(self, words: pa.Array) -> Ragged:
        """Return the token ids of each word. Pass only words that `among` accepts."""
        if not self._model or not len(words):
            return Ragged(np.empty(0, np.uint32), np.zeros(1))
        ids, offsets = self._model(pc.ascii_lower(words) if self._lowers else words)
        return Ragged(ids.astype(np.uint32), offsets)


def _trie(entries: dict[str, int], prefix: str) -> tuple[np.ndarray, np.ndarray]:
    """Build a trie of the vocabulary entries that a plain word can hold, with `prefix` replaced by `_OPENING`."""
    spelled = pa.array(list(entries), pa.large_string())
    opens = pc.starts_with(spelled, prefix)
    usable = pc.invert(pc.match_substring(spelled, _OPENING))
    spelled = pc.if_else(opens, pc.utf8_replace_slice(spelled, 0, len(prefix), _OPENING), spelled)
    usable = pc.and_(usable, pc.string_is_ascii(spelled)).to_numpy(zero_copy_only=False)
    rows, ids = Ragged.from_strings(spelled.filter(usable)), np.array(list(entries.values()), np.int64)[usable]
    edges = subwords.new_table(len(rows.values))
    return edges, subwords.fill_trie(edges, rows.values, rows.offsets, ids)


def _arrays(words: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    rows = Ragged.from_strings(words)
    return rows.values, rows.offsets


def _bpe(model: Json) -> _Model | None:
    entries = model["vocab"]
    characters = {character: entries.get(character) for character in _PRINTED + "\u0120"}
    if model["continuing_subword_prefix"] or model["end_of_word_suffix"] or None in characters.values():
        return None
    trie = _trie(entries if model["ignore_merges"] else characters, "\u0120")
    merges = np.array([(entries[a] << 32 | entries[b], entries[a + b]) for a, b in model["merges"]], np.int64)
    pairs, merged = np.ascontiguousarray(merges.reshape(-1, 2).T)
    ranks = subwords.new_table(len(pairs))
    subwords.fill_table(ranks, pairs)
    return lambda words: subwords.bpe(*_arrays(words), *trie, ranks, merged)


def _wordpiece(model: Json) -> _Model | None:
    if model["continuing_subword_prefix"] != "##" or model["unk_token"] not in model["vocab"]:
        return None
    trie, unknown = _trie(model["vocab"], "##"), model["vocab"][model["unk_token"]]
    return lambda words: subwords.wordpiece(*_arrays(pc.ascii_ltrim_whitespace(words)), *trie, ord(_OPENING), unknown)


def _unigram(model: Json) -> _Model | None:
    if model["byte_fallback"] or model["unk_id"] is None:
        return None
    trie = _trie({piece: id for id, (piece, _) in enumerate(model["vocab"])}, "\u2581")
    scores = np.array([score for _, score in model["vocab"]], np.float64)
    unknown = model["unk_id"], float(scores.min()) - _UNKNOWN_PENALTY

    def encode(words: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        opened = pc.binary_replace_slice(pc.ascii_ltrim_whitespace(words), 0, 0, _OPENING)
        return subwords.unigram(*_arrays(opened), *trie, scores, *unknown)

    return encode

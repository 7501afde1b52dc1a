"""Uncached words that are plain are encoded in kernels, since `tokenizers` takes about twenty times as long."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from corpus_assets.kernels import subwords
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.layout import Json
from corpus_assets.tokenizer.character_classes import CharacterClasses

_PRINTED = "".join(map(chr, range(33, 127)))
_LONGEST_MERGED = 300  # bytes; merging takes the square of a word's length
_WIDE_BYTES = [*range(0x80, 0xC0), *range(0xC2, 0xF0)]  # those of the characters that a plain word can have
_OPENING = " "  # stands in the trie for the prefix that marks a word's first piece, or its later ones
_UNKNOWN_PENALTY = 10.0


class _Model(NamedTuple):
    encode: Callable[[pa.Array], tuple[np.ndarray, np.ndarray]]  # takes normalized words
    longest: int = 2**31  # in bytes
    takes_wide: bool = True


class PlainWords:
    """Encodes plain words without `tokenizers`. `pattern` matches the shapes of those that are a single pre-token."""

    def __init__(self, definition: Json, tokenizer: Tokenizer, pattern: str) -> None:
        self.characters, self._pattern = CharacterClasses(tokenizer), f"^(?:{pattern})$"
        normalized = tokenizer.normalizer.normalize_str(_PRINTED) if tokenizer.normalizer else _PRINTED
        opening, model = tokenizer.pre_tokenizer.pre_tokenize_str(" a")[0][0].removesuffix("a"), definition["model"]
        make = {("BPE", "\u0120"): _bpe, ("WordPiece", ""): _wordpiece, ("Unigram", "\u2581"): _unigram}.get(
            (model["type"], opening)
        )
        self._model = make(model) if make and normalized in (_PRINTED, _PRINTED.lower()) else None

    def encode(self, words: Ragged) -> tuple[np.ndarray, Ragged]:
        """Return a mask of the words that are plain, and the token ids of each of those.

        Words with doubled quotes are left out, since some normalizers replace those.
        """
        is_plain, ids = np.zeros(len(words), bool), Ragged(np.empty(0, np.uint32), np.zeros(1))
        if model := self._model:
            shapes, normalized = self.characters.spelled_out(words)
            matches = (pc.match_substring_regex(shapes.strings(), pattern) for pattern in (self._pattern, "``|''"))
            is_plain = pc.and_not(*matches).to_numpy(zero_copy_only=False) & (normalized.lengths <= model.longest)
            is_plain &= model.takes_wide | (shapes.lengths == words.lengths)
            if is_plain.any():
                values, offsets = model.encode(normalized.strings().filter(is_plain))
                ids = Ragged(values.astype(np.uint32), offsets)
        return is_plain, ids


def _trie(spelled: pa.Array, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = pc.sort_indices(spelled).to_numpy()
    rows = Ragged.from_strings(spelled.take(order))
    edges = subwords.new_table(subwords.count_prefixes(rows.values, rows.offsets))
    return edges, subwords.fill_trie(edges, rows.values, rows.offsets, ids[order])


def _trie_of_pieces(pieces: list[str], ids: np.ndarray, prefix: str) -> tuple[np.ndarray, np.ndarray]:
    """Build a trie of the vocabulary entries that a plain word can hold, with `prefix` replaced by `_OPENING`."""
    spelled = pa.array(pieces, pa.large_string())
    usable = pc.invert(pc.match_substring(spelled, _OPENING)).to_numpy(zero_copy_only=False)
    opened = pc.utf8_replace_slice(spelled, 0, len(prefix), _OPENING)
    return _trie(pc.if_else(pc.starts_with(spelled, prefix), opened, spelled).filter(usable), ids[usable])


def _arrays(words: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    rows = Ragged.from_strings(words)
    return rows.values, rows.offsets


def _byte_spellings() -> dict[str, int]:
    """Return the byte that each character of a byte-level vocabulary stands for."""
    printed = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    shifted = [byte for byte in range(0x100) if byte not in printed]
    return {chr(byte): byte for byte in printed} | {chr(0x100 + number): byte for number, byte in enumerate(shifted)}


def _bpe(model: Json) -> _Model | None:
    entries, spellings = model["vocab"], _byte_spellings()
    known = {byte for character, byte in spellings.items() if character in entries}
    if model["continuing_subword_prefix"] or model["end_of_word_suffix"] or not known >= set(range(0x20, 0x7F)):
        return None
    listed = entries if model["ignore_merges"] else spellings.keys() & entries.keys()
    usable = [entry for entry in listed if spellings.keys() >= set(entry)]
    spelled = pa.array([bytes(map(spellings.__getitem__, entry)) for entry in usable], pa.large_binary())
    trie = _trie(spelled, np.array([entries[entry] for entry in usable], np.int64))
    merges = np.array([(entries[a] << 32 | entries[b], entries[a + b]) for a, b in model["merges"]], np.int64)
    pairs, merged = np.ascontiguousarray(merges.reshape(-1, 2).T)
    ranks = subwords.new_table(len(pairs))
    subwords.fill_table(ranks, pairs)
    return _Model(
        lambda words: subwords.bpe(*_arrays(words), *trie, ranks, merged), _LONGEST_MERGED, known >= set(_WIDE_BYTES)
    )


def _wordpiece(model: Json) -> _Model | None:
    entries = model["vocab"]
    if model["continuing_subword_prefix"] != "##" or model["unk_token"] not in entries:
        return None
    trie = _trie_of_pieces(list(entries), np.array(list(entries.values()), np.int64), "##")

    def encode(words: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        bare = _arrays(pc.ascii_ltrim_whitespace(words))
        return subwords.wordpiece(*bare, *trie, ord(_OPENING), entries[model["unk_token"]])

    return _Model(encode, model["max_input_chars_per_word"])


def _unigram(model: Json) -> _Model | None:
    if model["byte_fallback"] or model["unk_id"] is None:
        return None
    pieces, scores = zip(*model["vocab"], strict=True)
    trie = _trie_of_pieces(list(pieces), np.arange(len(pieces)), "\u2581")
    scored = np.array(scores, np.float64), model["unk_id"], min(scores) - _UNKNOWN_PENALTY

    def encode(words: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        opened = pc.binary_replace_slice(pc.ascii_ltrim_whitespace(words), 0, 0, _OPENING)
        return subwords.unigram(*_arrays(opened), *trie, *scored)

    return _Model(encode)

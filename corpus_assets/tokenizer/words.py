"""WordPiece encodes each word alone, so a text's ids can be gathered from those of its distinct words."""

import string
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer, pre_tokenizers

from corpus_assets.kernels.boundaries import word_starts
from corpus_assets.kernels.ragged import Ragged, read_only

_MAX_REMEMBERED_WORDS = 400_000
_LINE_WORDS = 500
_LOCAL_NORMALIZERS = {"BertNormalizer", "NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"}
_LOCAL_REPLACEMENTS = [("``", '"'), ("''", '"'), (" {2,}", " "), (r"[^\x00-\x7F]+", "")]


def _split_table() -> np.ndarray:
    """Byte pairs that every supported pre-tokenizer splits: before whitespace, and between a letter and a mark."""
    solid = list((string.ascii_letters + string.digits).encode())
    marks = list(string.punctuation.replace("_", "").encode())
    table = np.zeros((256, 256), np.uint8)
    table[np.ix_(solid, marks)] = table[np.ix_(marks, solid)] = 1
    table[:, list(b" \n\t")] = 1
    table[np.ix_(list(b" \n\t"), list(b" \n\t"))] = 0
    return read_only(table)


_SPLITS = _split_table()


def split_words(texts: Ragged) -> tuple[Ragged, np.ndarray]:
    """Stretches of text that encode independently, and the offsets of each text's stretches."""
    starts, edges = word_starts(texts.values, texts.offsets, _SPLITS)
    return Ragged(texts.values, starts), edges


def encodes_by_word(definition: dict[str, Any]) -> bool:
    return (
        definition["model"]["type"] == "WordPiece"
        and definition["model"]["continuing_subword_prefix"] == "##"
        and (definition["pre_tokenizer"] or {}).get("type") in ("Whitespace", "BertPreTokenizer")
        and all(token["special"] for token in definition["added_tokens"])
        and _is_local(definition["normalizer"])
    )


def _is_local(normalizer: dict[str, Any] | None) -> bool:
    if normalizer is None or normalizer["type"] in _LOCAL_NORMALIZERS:
        return True
    if normalizer["type"] == "Replace":
        return (*normalizer["pattern"].values(), normalizer["content"]) in _LOCAL_REPLACEMENTS
    return normalizer["type"] == "Sequence" and all(map(_is_local, normalizer["normalizers"]))


class WordEncoder:
    def __init__(self, tokenizer: Tokenizer, reference: Callable[[Ragged], Ragged]) -> None:
        self._reference = reference
        self._model = Tokenizer(tokenizer.model)
        self._model.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        self._lowers = tokenizer.normalizer is not None and tokenizer.normalizer.normalize_str("A") == "a"
        self._plain = r"^\w+$" if len(tokenizer.pre_tokenizer.pre_tokenize_str("a_b")) == 1 else "^[A-Za-z0-9]+$"
        prefix, entries = tokenizer.model.continuing_subword_prefix, tokenizer.get_vocab()
        self._opens_word = np.ones(max(entries.values()) + 1, bool)
        self._opens_word[[id for token, id in entries.items() if token.startswith(prefix)]] = False
        self._forget()

    def _encode_words(self, words: pa.Array) -> Ragged:
        """Plain ASCII words need no normalizer, and go to the model in long lines, which is several times faster."""
        plain = pc.match_substring_regex(words, self._plain).to_numpy(zero_copy_only=False)
        simple = (pc.ascii_lower(words) if self._lowers else words).filter(plain).to_pylist()
        lines = [" ".join(simple[at : at + _LINE_WORDS]) for at in range(0, len(simple), _LINE_WORDS)]
        ids = np.concatenate([[], *(line.ids for line in self._model.encode_batch_fast(lines))]).astype(np.uint32)
        quick = Ragged(ids, np.append(np.flatnonzero(self._opens_word[ids]), len(ids)))
        others = self._reference(Ragged.from_strings(words.filter(~plain)))
        return Ragged.joined([quick, others]).take(np.argsort(np.argsort(~plain, kind="stable")))

    def _forget(self) -> None:
        self._words = pa.array([], pa.large_string())
        self._ids = Ragged(np.empty(0, np.uint32), np.zeros(1))

    def __call__(self, texts: Ragged) -> Ragged:
        if len(self._words) > _MAX_REMEMBERED_WORDS:
            self._forget()
        words, edges = split_words(texts)
        coded = words.strings().dictionary_encode()
        # Leading whitespace gives no ids, and without it many more words are already known.
        distinct = pc.ascii_ltrim(coded.dictionary, " \n\t")
        known = pa.concat_arrays([self._words, distinct]).dictionary_encode()
        fresh = self._encode_words(known.dictionary[len(self._words) :])
        offsets = np.append(self._ids.offsets, fresh.offsets[1:] + self._ids.offsets[-1])
        numbers = known.indices.to_numpy()[len(self._words) :]
        self._words, self._ids = known.dictionary, Ragged(np.append(self._ids.values, fresh.values), offsets)
        gathered = self._ids.take(numbers[coded.indices.to_numpy()])
        return Ragged(gathered.values, gathered.offsets[edges])

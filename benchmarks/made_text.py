"""Larger and harder inputs, made from the real corpus."""

import json
import string
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.real_text import files_of, texts_of
from corpus_assets.kernels.compiler import kernel
from corpus_assets.kernels.ragged import Ragged, offsets_from, read_only

_IN_WORD = np.isin(np.arange(256), list((string.ascii_letters + string.digits).encode()))
_SPLITS = read_only((_IN_WORD[:, None] != _IN_WORD[None, :]).astype(np.uint8))
_NEIGHBOURS = 16


@kernel
def _word_starts(values: np.ndarray, offsets: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cuts texts between the bytes a and b where `splits[a, b]`. Gives the words' offsets and each text's words."""
    starts = np.empty(len(values) + 1, np.int64)
    edges = np.zeros(len(offsets), np.int64)
    count = np.uint64(0)
    for row in range(len(offsets) - 1):
        text = values[offsets[row] : offsets[row + 1]]
        if len(text):
            starts[count] = offsets[row]
            count += np.uint64(1)
        for at in range(1, len(text)):
            starts[count] = offsets[row] + at
            count += np.uint64(splits[text[at - 1], text[at]])
        edges[row + 1] = count
    starts[count] = len(values)
    return starts[: np.int64(count) + 1], edges


def _runs(texts: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray]:
    """Texts as alternating runs of word characters and of others."""
    rows = Ragged.from_strings(texts)
    starts, edges = _word_starts(rows.values, rows.offsets, _SPLITS)
    return Ragged(rows.values, starts).strings().dictionary_encode(), edges


def words_by_rank(corpus: Path) -> tuple[pa.Array, np.ndarray]:
    parts = [(runs.dictionary, np.bincount(runs.indices)) for runs, _ in map(_runs, texts_of(corpus))]
    table = pa.concat_tables(pa.table({"word": words, "count": counts}) for words, counts in parts)
    table = table.filter(pc.ascii_is_alnum(table["word"])).group_by("word").aggregate([("count", "sum")])
    table = table.sort_by([("count_sum", "descending"), ("word", "ascending")])
    return table["word"].combine_chunks(), table["count_sum"].to_numpy()


def multiply(corpus: Path, folder: Path, copies: int) -> None:
    """Copy k swaps each word for the one k places on among 16 of about its frequency, and respells the rarest words.

    So each copy has the real corpus's duplicates within it and next to none with the others, words keep their
    frequencies, and the vocabulary grows with the text.
    """
    words, counts = words_by_rank(corpus)
    ranks = np.arange(len(words))
    spellings = []
    for copy in range(copies):
        swapped = words.take(np.minimum(ranks - ranks % _NEIGHBOURS + (ranks + copy) % _NEIGHBOURS, len(words) - 1))
        respelled = pc.binary_join_element_wise(
            swapped, *(pa.scalar(s, words.type) for s in (string.ascii_lowercase[copy], ""))
        )
        spellings.append(pc.if_else((counts <= 2) & (copy > 0), respelled, swapped))
    for file, _ in files_of(corpus):
        table = pq.read_table(file)
        split = {
            name: _runs(table[name].combine_chunks().cast(words.type)) for name in table.column_names if name != "url"
        }
        ranked = {name: pc.index_in(runs.dictionary, words) for name, (runs, _) in split.items()}
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        for copy, spelling in enumerate(spellings):
            columns = (
                {"url": pc.replace_substring(table["url"], "://", f"://c{copy}.")}
                if "url" in table.column_names
                else {}
            )
            for name, (runs, edges) in split.items():
                new = Ragged.from_strings(pc.coalesce(spelling.take(ranked[name]), runs.dictionary).take(runs.indices))
                columns[name] = Ragged(new.values, new.offsets[edges]).strings()
            pq.write_table(
                pa.table(columns),
                folder / file.parent.name / f"{copy}-{file.name}",
                row_group_size=1000,
                compression="zstd",
            )


class Prose:
    """Draws words by their frequency in the real corpus."""

    def __init__(self, corpus: Path) -> None:
        words, counts = words_by_rank(corpus)
        spaced = pc.binary_join_element_wise(words[:200_000], *(pa.scalar(s, words.type) for s in (" ", "")))
        self._words, self._shares = Ragged.from_strings(spaced), np.cumsum(counts[:200_000]) / counts[:200_000].sum()
        self.random = np.random.default_rng(1)

    def draw(self, *shape: int) -> np.ndarray:
        return np.searchsorted(self._shares, self.random.random(shape) * 0.999999)

    def texts(self, words: np.ndarray) -> pa.Array:
        spelled = self._words.take(words.ravel())
        return Ragged(spelled.values, spelled.offsets[:: words.shape[1]]).strings()

    def short(self, count: int) -> np.ndarray:
        """20 words each; one in 25 is an exact copy, and one in 25 a near copy."""
        words = self.draw(count, 20)
        words[1::25], words[2::25, :-1] = words[:-1:25], words[3::25, :-1]
        return words

    def templated(self, template: np.ndarray, count: int) -> np.ndarray:
        """Any two have a similarity of about 0.75."""
        return np.concatenate([np.tile(template, (count, 1)), self.draw(count, len(template) // 6)], axis=1)

    def near_copies(self, original: np.ndarray, count: int) -> np.ndarray:
        words = np.tile(original, (count, 1))
        for _ in range(2):
            words[np.arange(count), self.random.integers(len(original), size=count)] = self.draw(count)
        return words


def write_parts(folder: Path, parts: Iterator[pa.Array]) -> None:
    folder.mkdir(parents=True)
    for number, texts in enumerate(parts):
        pq.write_table(
            pa.table({"text": texts}), folder / f"{number:04d}.parquet", row_group_size=20_000, compression="zstd"
        )


def write_jsonl(corpus: Path, folder: Path, files: int) -> None:
    lines = [json.dumps({"text": text}) + "\n" for texts in texts_of(corpus) for text in texts.to_pylist()]
    folder.mkdir(parents=True)
    for number in range(files):
        (folder / f"{number:05d}.jsonl").write_text("".join(lines[number::files]))


def write_zstd_jsonl(corpus: Path, folder: Path, files: int, size: int) -> None:
    """The first `size` bytes of the corpus as JSON Lines, in `files` files of one zstd frame each."""
    lines = (json.dumps({"text": text}).encode() + b"\n" for texts in texts_of(corpus) for text in texts.to_pylist())
    folder.mkdir(parents=True)
    written = 0
    for number in range(files):
        with pa.CompressedOutputStream(str(folder / f"{number:02d}.jsonl.zst"), "zstd") as stream:
            while written < size * (number + 1) // files:
                written += stream.write(next(lines))


def write_text_file(corpus: Path, file: Path, size: int) -> None:
    """A paragraph per line."""
    with file.open("wb") as stream:
        for texts in texts_of(corpus):
            paragraphs = pc.replace_substring(pc.split_pattern(texts, "\n\n").flatten(), "\n", " ")
            lines = pc.binary_join_element_wise(paragraphs, *(pa.scalar(s, texts.type) for s in ("\n", "")))
            stream.write(Ragged.from_strings(lines).values.data)
            if stream.tell() >= size:
                return


def write_token_rows(folder: Path, files: int, tokens: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    for number in range(files):
        offsets = offsets_from(random.integers(50, 950, tokens // files // 500))
        ids = (50_000 ** random.random(offsets[-1], np.float32)).astype(np.int32)
        table = pa.table({"input_ids": pa.ListArray.from_arrays(offsets, ids)})
        pq.write_table(table, folder / f"{number}.parquet", row_group_size=10_000)

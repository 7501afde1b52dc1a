"""Pairs the documents of two releases, and counts them by source and by their fate in each.

The tables are read a row group at a time, into a few numbers for each document.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import first_equal, positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.tables import kept_tables, read_batches, to_numpy
from corpus_assets.release.upgrade import uids_identify_records

ABSENT = "absent"  # the fate of a document that a release does not list at all
KEPT, NOT_KEPT = "kept", "not kept"  # each stands for several fates
_ABSENT = len(release.SPLITS)  # its code. The splits' are below it, and the reasons' above
_STRETCH = 1 << 20
_EXAMPLES = 3


@dataclass(frozen=True)
class Move:
    """Counts a source's documents that went from one fate to another. A fate is a split, a reason, or ABSENT."""

    source: str
    before: str
    after: str
    edited: bool  # kept in both, with another text
    documents: int
    tokens: int  # gained or lost, with each document counted once
    uids: list[int]  # a few of them, as the later release has them if it does


@dataclass(frozen=True)
class DocumentChanges:
    """Counts the kept documents that two releases differ in, and lists every change of fate."""

    added: int
    dropped: int
    edited: int
    unchanged: int  # in their text; they may have moved to another split
    renamed: int  # those of `added` that have the text of one of `dropped`
    moves: list[Move]


class _Codes(dict[object, int]):
    """Numbers the names that either release has."""

    def __missing__(self, name: object) -> int:
        return self.setdefault(name, len(self))

    def of(self, names: pa.ChunkedArray) -> np.ndarray:
        encoded = names.combine_chunks().dictionary_encode()
        return np.array([self[name] for name in encoded.dictionary.to_pylist()])[encoded.indices.to_numpy()]


class _Side:
    """Holds one release's documents as arrays, with the kept ones first."""

    def __init__(self, opened: ReleaseFolder, sources: _Codes, fates: _Codes, with_tokens: bool) -> None:
        self.opened = opened
        self.codes = np.array([sources[name] for name in opened.source_names], np.int16)
        uid, source, fate, length, text, version = ([np.empty(0, kind)] for kind in "qhhiQQ")
        for batch in self.batches(["uid", "source", "split", "length", "digest", "bytes", "checksum", "reason"]):
            uid.append(to_numpy(batch["uid"]))
            source.append(self.codes[to_numpy(batch["source"])])
            if "reason" in batch.column_names:
                fate.append(fates.of(batch["reason"]).astype(np.int16))
                continue
            fate.append(to_numpy(batch["split"]).astype(np.int16))
            length.append(to_numpy(batch["length"]))
            text.append(to_numpy(batch["digest"])[:, 0].copy())
            # The digest ignores whitespace and cuts, which the size and the tokens show.
            marks = to_numpy(batch["bytes"]).astype(np.int64) << 32 | to_numpy(batch["checksum"]) * with_tokens
            version.append(scramble(marks, text[-1]))
        self.uid, self.source, self.fate = _joined(uid), _joined(source), _joined(fate)
        self.length, self.text, self.version = _joined(length), _joined(text), _joined(version)
        self.kept = len(self.length)

    def batches(self, columns: list[str]) -> Iterator[pa.Table]:
        for file in [*kept_tables(self.opened.folder), self.opened.folder / release.REMOVED]:
            try:
                yield from read_batches(file, columns)
            except (OSError, pa.ArrowException):
                raise CorpusError(f"{file}: it is missing or damaged; copy the release again") from None

    def places(self, files: _Codes, unchanged: set[tuple[str, str]]) -> np.ndarray:
        """Return a key for each document that does not depend on its uid.

        The key hashes its file with its row if the file is unchanged, and otherwise with its text.
        """
        file_codes, names = _Codes(), self.opened.source_names
        lasting = {(entry.source, entry.file): entry.key for entry in self.opened.manifest.inputs}
        keys, first = np.empty(len(self.uid), np.uint64), 0
        for batch in self.batches(["source", "file", "row"]):
            pairs, inverse = np.unique(
                file_codes.of(batch["file"]) << 16 | to_numpy(batch["source"]), return_inverse=True
            )
            known = list(map(str, file_codes))
            named = [(names[pair & 0xFFFF], known[pair >> 16]) for pair in pairs.tolist()]
            named = [(source, lasting.get((source, file), file)) for source, file in named]
            rows = slice(first, first := first + len(batch))
            marks = self.text[rows] if rows.start < self.kept else self.uid[rows].view(np.uint64)
            by_row = np.array([name in unchanged for name in named])[inverse]
            seeds = scramble(np.array([files[name] for name in named]), 0)[inverse]
            keys[rows] = scramble(np.where(by_row, to_numpy(batch["row"]).view(np.uint64), marks), seeds)
        return keys


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate arrays, and empty the list to free their memory."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole


class Selection(NamedTuple):
    """Selects paired documents. A fate is as in a `Move`, KEPT or NOT_KEPT. A field that is None matches any."""

    source: str | None = None
    before: str | None = None
    after: str | None = None
    edited: bool | None = None


class _Pairs(NamedTuple):
    """Holds a stretch of documents, each with its fate's code in either release."""

    uid: np.ndarray
    source: np.ndarray
    before: np.ndarray
    after: np.ndarray
    edited: np.ndarray
    gain: np.ndarray  # in tokens


class Pairing:
    """Pairs the documents of two releases by uid. `same_tokens` says that equal texts have equal ids in both."""

    def __init__(self, before: ReleaseFolder, after: ReleaseFolder, same_tokens: bool) -> None:
        self._sources = _Codes()
        self._fates = _Codes({name: code for code, name in enumerate([*release.SPLITS, ABSENT])})
        old, new = (_Side(folder, self._sources, self._fates, same_tokens) for folder in (before, after))
        old_rows = positions_in(old.uid, new.uid)  # for each new document, the old one that it is, or -1
        if not uids_identify_records(before.manifest, after.manifest):
            _pair_by_place(old, new, old_rows)
        self._old, self._new, self._old_rows = old, new, old_rows
        self._both = np.flatnonzero((old_rows[: new.kept] >= 0) & (old_rows[: new.kept] < old.kept))
        self._edited = np.zeros(len(old_rows), bool)
        self._edited[self._both] = old.version[old_rows[self._both]] != new.version[self._both]

    def changes(self) -> DocumentChanges:
        """Count the documents that were added, dropped, edited and moved."""
        old, new = self._old, self._new
        added, dropped = np.ones(new.kept, bool), np.ones(old.kept, bool)
        added[self._both], dropped[self._old_rows[self._both]] = False, False
        return DocumentChanges(
            added=int(added.sum()),
            dropped=int(dropped.sum()),
            edited=int(self._edited.sum()),
            unchanged=new.kept - int(added.sum() + self._edited.sum()),
            renamed=int((positions_in(old.text[dropped], new.text[added]) >= 0).sum()),
            moves=self._moves(),
        )

    def uids(self, selection: Selection) -> np.ndarray:
        """Return the uids of all selected documents, as the later release has them if it does."""

        def has_fate(codes: np.ndarray, fate: str) -> np.ndarray:
            if fate in (KEPT, NOT_KEPT):
                return (codes < _ABSENT) == (fate == KEPT)
            return codes == self._fates.get(fate, -1)

        found = []
        for pairs in self._stretches():
            chosen = np.ones(len(pairs.uid), bool)
            if selection.source is not None:
                chosen &= pairs.source == self._sources.get(selection.source, -1)
            if selection.edited is not None:
                chosen &= pairs.edited == selection.edited
            for codes, fate in [(pairs.before, selection.before), (pairs.after, selection.after)]:
                if fate is not None:
                    chosen &= has_fate(codes, fate)
            found.append(pairs.uid[chosen])
        return _joined(found)

    def _stretches(self) -> Iterator[_Pairs]:
        old, new, gone = self._old, self._new, _unpaired(self._old, self._old_rows)

        def paired(side: _Side, rows: np.ndarray, olds: np.ndarray, news: np.ndarray, edited: np.ndarray) -> _Pairs:
            before, after = _at(old.fate, olds, _ABSENT), _at(new.fate, news, _ABSENT)
            gain = _at(new.length, news, 0) - _at(old.length, olds, 0)
            return _Pairs(side.uid[rows], side.source[rows], before, after, edited, gain)

        for start in range(0, len(new.uid), _STRETCH):
            rows = np.arange(start, min(start + _STRETCH, len(new.uid)))
            yield paired(new, rows, self._old_rows[rows], rows, self._edited[rows])
        for start in range(0, len(gone), _STRETCH):
            rows = gone[start : start + _STRETCH]
            yield paired(old, rows, rows, np.full(len(rows), -1), np.zeros(len(rows), bool))

    def _moves(self) -> list[Move]:
        documents, tokens, uids = Counter[int](), Counter[int](), dict[int, list[int]]()
        sources, fates = list(map(str, self._sources)), list(map(str, self._fates))
        shape = (len(sources), len(fates), len(fates), 2)
        for pairs in self._stretches():
            rows = np.flatnonzero((pairs.before != pairs.after) | pairs.edited)
            moved = _Pairs(*(column[rows] for column in pairs))
            keys = np.ravel_multi_index((moved.source, moved.before, moved.after, moved.edited), shape)
            for key in np.unique(keys).tolist():
                in_move = keys == key
                documents[key] += int(in_move.sum())
                tokens[key] += int(moved.gain[in_move].sum())
                uids[key] = [*uids.get(key, []), *moved.uid[in_move][:_EXAMPLES].tolist()][:_EXAMPLES]
        moves = []
        for key in sorted(documents):
            source, before, after, edit = np.unravel_index(key, shape)
            moves.append(
                Move(sources[source], fates[before], fates[after], bool(edit), documents[key], tokens[key], uids[key])
            )
        return moves


def _unpaired(old: _Side, old_rows: np.ndarray) -> np.ndarray:
    free = np.ones(len(old.uid), bool)
    free[old_rows[old_rows >= 0]] = False
    return np.flatnonzero(free)


def _pair_by_place(old: _Side, new: _Side, old_rows: np.ndarray) -> None:
    """Pair the still unpaired documents by file and row or text, updating `old_rows`.

    Format 1 derived uids from row numbers, so the same document has another uid in later formats.
    """
    earlier = {(entry.source, entry.key): entry for entry in old.opened.manifest.inputs}
    unchanged = {
        (entry.source, entry.key)
        for entry in new.opened.manifest.inputs
        if (twin := earlier.get((entry.source, entry.key))) and entry.same_content(twin)
    }
    files, olds, news = _Codes(), _unpaired(old, old_rows), np.flatnonzero(old_rows < 0)
    known, wanted = (_distinct(side.places(files, unchanged)[rows]) for side, rows in [(old, olds), (new, news)])
    found = positions_in(known, wanted)
    old_rows[news[found >= 0]] = olds[found[found >= 0]]


def _distinct(keys: np.ndarray) -> np.ndarray:
    """Make keys unique in place, by mixing into each repeat the number of equal keys before it."""
    first = first_equal(keys)
    repeats = np.flatnonzero(first != np.arange(len(keys), dtype=np.int32))
    repeats = repeats[np.argsort(first[repeats], kind="stable")]
    before = np.arange(len(repeats)) - np.searchsorted(first[repeats], first[repeats])
    keys[repeats] = scramble(before, keys[repeats])
    return keys


def _at(values: np.ndarray, rows: np.ndarray, otherwise: int) -> np.ndarray:
    """Return `values[rows]`, with `otherwise` for the rows that are out of range."""
    found, inside = np.full(len(rows), otherwise, np.int64), (rows >= 0) & (rows < len(values))
    found[inside] = values[rows[inside]]
    return found

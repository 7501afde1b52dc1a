"""Precision and recall of a dedup against exact Jaccard similarity, computed with none of the product's code."""

import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

from benchmarks.real_text import files_of
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import DOCUMENTS, REMOVED

_TOKEN = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+|\S")
_THRESHOLD = 0.8


def similar_pairs(corpus: Path) -> list[tuple[str, str]]:
    """Every pair of records with equal words, or with 5-token shingles at the threshold."""
    names, sets = [], []
    for file, column in files_of(corpus):
        for row, text in enumerate(pq.read_table(file, columns=[column])[column].to_pylist()):
            if tokens := _TOKEN.findall(text):
                shingles = _shingles(tokens) or {hash(tuple(tokens))}
                names.append(f"{file.parent.name}/{file.name}:{row}")
                sets.append(np.sort(np.fromiter(shingles, np.int64)))
    _, columns, counts = np.unique(np.concatenate(sets), return_inverse=True, return_counts=True)
    # Two sets at the threshold share one of the rarest fifth of the shingles of each.
    rarest = [
        own[np.argsort(counts[own], kind="stable")[: len(own) // 5 + 1]]
        for own in np.split(columns, np.cumsum(list(map(len, sets)))[:-1])
    ]
    edges = np.cumsum([0, *map(len, rarest)])
    holds = sparse.csr_matrix((np.ones(edges[-1], np.int32), np.concatenate(rarest), edges))
    pairs = []
    for a, b in zip(*sparse.triu(holds @ holds.T, 1).nonzero(), strict=True):
        if min(len(sets[a]), len(sets[b])) >= _THRESHOLD * max(len(sets[a]), len(sets[b])):
            shared = len(np.intersect1d(sets[a], sets[b], assume_unique=True))
            if shared / (len(sets[a]) + len(sets[b]) - shared) >= _THRESHOLD:
                pairs.append((names[a], names[b]))
    return pairs


def quality(pairs: list[tuple[str, str]], removed: set[str]) -> str:
    """A removal is right if the document is in some pair. A pair is found if at most one of its two survives."""
    right = len(removed & {name for pair in pairs for name in pair})
    found = sum(a in removed or b in removed for a, b in pairs)
    precision = f"precision {right / len(removed):.2%} of {len(removed):,} removals"
    return f"{precision}, recall {found / len(pairs):.2%} of {len(pairs):,} pairs"


def spot_check(files: Path, release: ReleaseFolder, size: int = 600) -> str:
    """For crowds too large to compare in full: a sample of the removals, and all pairs in a sample of the survivors."""
    texts = pq.read_table(files)["text"]
    kept, removed = (pq.read_table(release.folder / name) for name in (DOCUMENTS, REMOVED))
    starts = np.cumsum([0] + [one.records for one in release.manifest.inputs])
    first_row = {one.file: int(start) for one, start in zip(release.manifest.inputs, starts, strict=False)}
    survivors = {row["uid"]: row for row in kept.select(["uid", "file", "row"]).to_pylist()}

    def shingles(row: dict[str, Any]) -> set[int]:
        return _shingles(_TOKEN.findall(texts[first_row[row["file"]] + row["row"]].as_py()))

    near = [row for row in removed.to_pylist() if row["reason"] == "near_duplicate"]
    near = near[:: len(near) // size + 1]
    pairs = [(shingles(row), shingles(survivors[row["kept_uid"]])) for row in near]
    unproven = sum(len(a & b) / len(a | b) < _THRESHOLD for a, b in pairs)
    sample = list(map(shingles, list(survivors.values())[:: len(survivors) // size + 1]))
    missed = sum(len(a & b) / len(a | b) >= _THRESHOLD for a, b in itertools.combinations(sample, 2))
    return f"{unproven} of {len(near)} removals unproven, {missed} similar pairs among {len(sample)} survivors"


def _shingles(tokens: list[str]) -> set[int]:
    return set(map(hash, zip(*(tokens[at:] for at in range(5)), strict=False)))

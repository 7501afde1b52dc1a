"""Compares `semantic_dedup` with a brute-force search among 100,000 real documents.

python -m benchmarks.selection.semantic_recall CORPUS FOLDER    # CORPUS is what benchmarks/real_text.py gathers
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.selection.semantic_inputs import build_with, by_origin, drawn, passages, write_source
from corpus_assets.steps.registry import parse_corpus_step
from corpus_assets.steps.support.embeddings.embedder import vectors_in

_DOCUMENTS, _SECTION_CHARS, _BATCH = 100_000, 1000, 1000
_THRESHOLDS = (0.95, 0.9)


def documents(corpus: Path) -> list[str]:
    """Return all news, Python files and functions, and as many sections of the manuals as are still needed."""
    whole, sections = [], []
    for origin, texts in by_origin(corpus).items():
        if origin.endswith("manual"):
            sections += [section for text in texts for section in passages(text, _SECTION_CHARS)]
        else:
            whole += texts
    return drawn(whole + drawn(sections, _DOCUMENTS - len(set(whole))), _DOCUMENTS)


def all_pairs(texts: list[str], threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return every pair of an earlier and a later text that reaches the threshold, by the later one, and its cosine."""
    embedder = parse_corpus_step("semantic_dedup").featurizer()
    batches = (pa.array(texts[start : start + _BATCH], pa.large_string()) for start in range(0, len(texts), _BATCH))
    vectors = np.concatenate([vectors_in(embedder.features(batch)) for batch in batches]).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)
    pairs, cosines = [], []
    for start in range(0, len(vectors), _BATCH):
        products = vectors[start : start + _BATCH] @ vectors[: start + _BATCH].T
        later, earlier = np.divmod(np.flatnonzero(products >= threshold), products.shape[1])
        ordered = earlier < start + later
        pairs.append(np.stack([earlier, start + later], axis=1)[ordered])
        cosines.append(products[later, earlier][ordered])
    return np.concatenate(pairs), np.concatenate(cosines)


def removed_by(folder: Path, count: int, keep: bool, **settings: float) -> np.ndarray:
    _, release = build_with(folder, [{"semantic_dedup": settings}], keep)
    removed = pl.read_parquet(release.folder / "provenance/removed.parquet")
    first_rows = removed["file"].str.extract(r"(\d+)\.parquet").cast(pl.Int64)
    return np.isin(np.arange(count), (first_rows + removed["row"]).to_numpy())


def main(corpus: Path, folder: Path) -> None:
    texts = documents(corpus)
    print(f"{len(texts):,} documents, {sum(map(len, texts)) / 1e6:.0f} M characters")
    write_source(folder, {"text": texts})
    candidates, cosines = all_pairs(texts, min(_THRESHOLDS))
    for threshold in _THRESHOLDS:
        pairs, greedy = candidates[cosines >= threshold], np.zeros(len(texts), bool)
        for earlier, later in pairs.tolist():
            greedy[later] |= not greedy[earlier]
        removed = removed_by(folder, len(texts), threshold != _THRESHOLDS[0], threshold=threshold, shared_words=0)
        found = removed[pairs].any(axis=1)
        # Neither document of a lone pair has another match, so only finding that very pair removes one.
        lone = (np.bincount(pairs.ravel(), minlength=len(texts))[pairs] == 1).all(axis=1)
        barely = lone & (cosines[cosines >= threshold] < threshold + 0.005)
        print(f"threshold {threshold}: {removed.sum():,} removed, and {greedy.sum():,} by brute force")
        for name, chosen in [("pairs", np.ones(len(pairs), bool)), ("lone pairs", lone), ("barely over", barely)]:
            print(f"    {name}: {found[chosen].mean():.2%} of {chosen.sum():,}")
    print(f"with the default shared_words: {removed_by(folder, len(texts), True).sum():,} removed at 0.95")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))

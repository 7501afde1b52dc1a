"""Measures how well `topics` recovers the origins of a real mixed corpus.

python -m benchmarks.selection.topics CORPUS FOLDER    # CORPUS is what benchmarks/real_text.py gathers
"""

import sys
from pathlib import Path

import polars as pl
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.selection.semantic_inputs import build_with, by_origin, drawn, write_source

_PER_ORIGIN = 1000


def main(corpus: Path, folder: Path) -> None:
    origins = {name: drawn(texts, _PER_ORIGIN) for name, texts in by_origin(corpus).items()}
    del origins["python functions"]  # they are cut from the Python files
    print({name: len(texts) for name, texts in origins.items()})
    rows = [(text, name) for name, texts in origins.items() for text in texts]
    write_source(folder, {"text": [text for text, _ in rows], "origin": [name for _, name in rows]})
    counts = [len(origins), 16, 64]
    _, release = build_with(folder, [{"topics": {"clusters": count, "column": f"of_{count}"}} for count in counts])
    columns = pl.read_parquet(release.folder / "provenance/columns.parquet")
    for count, step in zip(counts, release.manifest.corpus_steps, strict=True):
        labels = columns["origin"], columns[f"of_{count}"]
        purity = contingency_matrix(*labels).max(axis=0).sum() / len(columns)
        nmi, ari = normalized_mutual_info_score(*labels), adjusted_rand_score(*labels)
        print(f"{count} clusters: NMI {nmi:.2f}, ARI {ari:.2f}, purity {purity:.2f}")
        for row in step.summary[:16]:
            print("   ", *row.values())


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))

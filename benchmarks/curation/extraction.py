"""The step `html` on real pages: F1 against their marked main text, and pages per CPU second."""

import argparse
import re
import statistics
import time
from collections import Counter
from pathlib import Path

from benchmarks.curation.documents import read_rows
from corpus_assets.operators.support.main_text import EXTRACTORS


def _shingles(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(len(words) - 3, bool(words))))


def scores(extracted: list[str], marked: list[str]) -> str:
    """Precision and recall of 4-word shingles, each averaged by page, as Zyte's article extraction benchmark does."""
    precisions, recalls = [], []
    for found, wanted in zip(map(_shingles, extracted), map(_shingles, marked), strict=True):
        right = (found & wanted).total()
        precisions += [right / found.total()] if found else []
        recalls += [right / wanted.total()] if wanted else []
    precision, recall = statistics.mean(precisions), statistics.mean(recalls)
    return f"F1 {statistics.harmonic_mean([precision, recall]):.3f}  precision {precision:.3f}  recall {recall:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.extraction", description=__doc__)
    parser.add_argument("pages", type=Path, help="JSON Lines of url, html and main_text")
    pages = read_rows(parser.parse_args().pages)
    for name, load in EXTRACTORS.items():
        extract = load()
        extract(pages[0]["html"].encode())
        started = time.process_time()
        texts = [extract(page["html"].encode()) for page in pages]
        speed = len(pages) / (time.process_time() - started)
        print(f"{name:8} {scores(texts, [page['main_text'] for page in pages])}  {speed:.0f} pages/s")


if __name__ == "__main__":
    main()

"""The four quality filters beside datatrove's: how often the verdicts agree, and the speed on one core."""

import argparse
import statistics
import subprocess
import time
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.curation import documents
from benchmarks.curation.environment import datatrove_python
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.protocol import REMOVAL, TEXT, Operator
from corpus_assets.steps.registry import parse_step
from corpus_assets.steps.support.text_counts import text_counts

NAMES = ["gopher_repetition", "gopher_quality", "c4_quality", "fineweb_quality"]
_JOB = ["-m", "benchmarks.curation.datatrove_filters"]
_TIMED, _WARM_UP = 1000, 200  # documents; the first make about one batch of a build


def batches_of(texts: list[str]) -> list[pa.RecordBatch]:
    array = pa.array(texts, pa.large_string())
    return [pa.record_batch({TEXT: array[rows]}) for rows in chunks(Ragged.from_strings(array).lengths, 4_000_000)]


def agreement(rows: list[dict[str, str]], theirs: list[dict[str, Any]]) -> None:
    batches = batches_of([row["text"] for row in rows])
    kinds = np.array([row["kind"] for row in rows])
    unspaced = np.concatenate([text_counts(Ragged.from_strings(batch[TEXT])).unspaced for batch in batches])
    print(f"{len(rows):,} documents: {dict(Counter(kinds.tolist()))}; {unspaced.sum()} in scripts without spaces")
    for name in NAMES:
        result = pa.Table.from_batches(map(parse_step(name).apply, batches))
        details = result[REMOVAL].to_pylist()
        we_drop, they_drop = result[REMOVAL].is_valid().to_numpy(), np.array([bool(row[name]) for row in theirs])
        same, dropped = we_drop == they_drop, we_drop | they_drop
        by_kind = ", ".join(f"{kind} {same[kinds == kind].mean():.2%}" for kind in np.unique(kinds))
        print(f"{name}: {same.mean():.2%} ({by_kind}); of the {dropped.sum():,} dropped, {same[dropped].mean():.2%}")
        causes = Counter(
            "no spaces" if unspaced[row] else theirs[row][name] or "ours: " + details[row].split()[0]
            for row in np.flatnonzero(~same)
        )
        print(f"    the {(~same).sum()} others: {dict(causes.most_common())}")
        if name == "c4_quality":
            pairs = zip(result[TEXT].to_pylist(), theirs, strict=True)
            equal = np.array([zlib.crc32(text.encode()) == row["c4_text"] for text, row in pairs])
            print(f"    the same text in {equal[~dropped].mean():.2%} of those that both keep")


def our_seconds(steps: list[Operator], texts: list[str]) -> float:
    batches, runs = batches_of(texts), []
    for _ in range(7):
        text_counts(Ragged.from_texts(["so that no run finds the last one's words"]))
        started = time.process_time()
        for batch in batches:
            for step in steps:
                result = step.apply(batch)
                batch = result.filter(result[REMOVAL].is_null()).select([TEXT])
        runs.append(time.process_time() - started)
    return statistics.median(runs)


def speed(label: str, rows: list[dict[str, str]], folder: Path) -> None:
    """In FineWeb's order and settings, so a filter sees what the one before it kept."""
    files = [folder / "warm-up.jsonl", folder / "timed.jsonl"]
    documents.write_rows(files[0], rows[-_WARM_UP:])
    documents.write_rows(files[1], rows[:_TIMED])
    texts = [row["text"] for row in rows[:_TIMED]]
    size = sum(len(text.encode()) for text in texts) / 1e6
    steps = list(map(parse_step, [*NAMES[:2], {"c4_quality": False}, NAMES[3]]))
    print(f"{label}: {len(texts)} documents, {size:.1f} MB; MB per CPU second")
    for words in ("spacy", "split"):
        theirs = float(subprocess.check_output([datatrove_python(folder), *_JOB, "speed", *files, words]))
        ours = our_seconds(steps, texts)
        print(f"    ours {size / ours:.1f}, datatrove with {words} {size / theirs:.2f}: {theirs / ours:.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.quality_filters", description=__doc__)
    parser.add_argument("measure", choices=["agreement", "speed"])
    parser.add_argument("folder", type=Path, help="for inputs and results")
    parser.add_argument("--corpus", type=Path, required=True, help="the corpus that `python -m benchmarks` gathers")
    parser.add_argument("--pages", type=Path, required=True, help="JSON Lines of url, html and main_text")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    file, verdicts = options.folder / "documents.jsonl", options.folder / "verdicts.jsonl"
    if not file.exists():
        documents.write_rows(file, documents.mixed(options.corpus, options.pages))
    rows = documents.read_rows(file)
    if options.measure == "agreement":
        subprocess.run([datatrove_python(options.folder), *_JOB, "verdicts", file, verdicts], check=True)
        agreement(rows, documents.read_rows(verdicts))
    else:
        speed("News and web", [row for row in rows if row["kind"] in ("news", "web")], options.folder)
        speed("All kinds", rows, options.folder)


if __name__ == "__main__":
    main()

"""`classify.train` beside fastText with bigrams: the AUC on unseen real documents, and the speed on one core."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fasttext
import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from benchmarks.curation.documents import write_rows
from benchmarks.measure import build
from benchmarks.selection.classifier_targets import Target, targets
from corpus_assets.steps.registry import parse_step

# fastText gets the best of these on the test itself, since its defaults underfit small sets.
_FASTTEXT_SETTINGS = [{"lr": 0.1, "epoch": 5}, {"lr": 0.5, "epoch": 25}, {"lr": 1.0, "epoch": 50}]
_TIMED_BYTES = 10_000_000

Scorer = Callable[[], np.ndarray]


def _ours(target: Target, folder: Path, texts: list[str]) -> Scorer:
    """Train in a real build, against the negatives as its source."""
    for name, rows in [("positive", target.positive), ("source", target.negative)]:
        write_rows(folder / f"{name}.jsonl", [{"text": text} for text in rows])
    source = {
        "name": "a",
        "files": "../source.jsonl",
        "steps": [{"classify": {"train": {"positive": "../positive.jsonl"}}}],
    }
    _, release = build(folder / "ours", {"partitions": 1, "sources": [source], "outputs": [{"format": "documents"}]})
    step = parse_step({"classify": str(release.folder / release.manifest.classifiers[0].file)})
    batch = pa.record_batch({"text": pa.array(texts, pa.large_string())})
    return lambda: step.measure(batch)["score"]


def _fasttext(target: Target, folder: Path, texts: list[str], settings: dict[str, float]) -> Scorer:
    """Train with balanced classes, and with spaces between Han characters, which fastText needs."""

    def line(text: str) -> str:
        return " ".join("".join(f" {c} " if "\u3400" <= c <= "\u9fff" else c for c in text).split())

    positives = target.positive * (len(target.negative) // len(target.positive))
    lines = [
        f"__label__{label} {line(text)}" for label, rows in [(1, positives), (0, target.negative)] for text in rows
    ]
    np.random.default_rng(0).shuffle(lines)
    (folder / "train.txt").write_text("\n".join(lines) + "\n")
    model = fasttext.train_supervised(str(folder / "train.txt"), wordNgrams=2, thread=1, verbose=0, **settings)
    prepared = list(map(line, texts))

    def scores() -> np.ndarray:
        answers = zip(*model.predict(prepared, k=2), strict=True)
        return np.array([chances[labels.index("__label__1")] for labels, chances in answers])

    return scores


def _speed(scorer: Scorer, size: int) -> float:
    """Return the MB per CPU second of the best of three runs."""
    runs, seconds = max(_TIMED_BYTES // size, 1), []
    for _ in range(3):
        started = time.process_time()
        for _ in range(runs):
            scorer()
        seconds.append(time.process_time() - started)
    return size * runs / min(seconds) / 1e6


def compare(name: str, target: Target, folder: Path) -> None:
    texts = target.test_positive + target.test_negative
    truth, size = np.arange(len(texts)) < len(target.test_positive), sum(len(text.encode()) for text in texts)
    ours, their_aucs = _ours(target, folder, texts), []
    for settings in _FASTTEXT_SETTINGS:
        theirs = _fasttext(target, folder, texts, settings)
        their_aucs.append(roc_auc_score(truth, theirs()))
    auc, speed, their_speed = roc_auc_score(truth, ours()), _speed(ours, size), _speed(theirs, size)
    print(
        f"{name} ({len(target.positive)} + {len(target.negative)} examples): "
        f"AUC {auc:.3f} against {max(their_aucs):.3f}; "
        f"{speed:.0f} against {their_speed:.1f} MB/s, {speed / their_speed:.0f}x",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that `python -m benchmarks` gathers")
    for target_name, found in targets(parser.parse_args().corpus).items():
        with tempfile.TemporaryDirectory() as scratch:
            compare(target_name, found, Path(scratch))

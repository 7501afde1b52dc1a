"""What `thresholds: fineweb2` removes of the Debian handbook, and what `keep_marks` gains on Debian's messages."""

import argparse
import contextlib
import gettext
import os
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.curation.documents import write_rows
from benchmarks.curation.environment import datatrove_python
from corpus_assets.extraction.media_types import HTML, MEDIA_TYPE
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.steps import Batch, run_once
from corpus_assets.steps.registry import operators_among, parse_step
from corpus_assets.steps.support.fineweb2 import thresholds_for
from corpus_assets.steps.support.unmarked_text import unmarked_text
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import train_vocabulary
from corpus_assets.tokenizer.vocabulary import Vocabulary

_FILTERS = ["gopher_repetition", "gopher_quality", "fineweb_quality"]
_NOT_COMPARED = ["en", "ja", "ko", "vi", "zh"]  # English has no figures, and the others need further word splitters
_LOCALES = ["ta", "hi", "bn", "th", "ru", "de"]
_TAMIL = "தமிழ் ஒரு பழமையான மொழி"


def _after(steps: list[Any], texts: pa.Array, columns: dict[str, pa.Array]) -> Batch:
    return run_once(operators_among(map(parse_step, steps)), texts, columns)


def _pages_after(steps: list[Any], files: list[Path]) -> pa.RecordBatch:
    pages = pa.array([file.read_text("utf-8") for file in files], pa.large_string())
    return _after(steps, pages, {MEDIA_TYPE: pa.repeat(HTML, len(files))}).live()


def filters(handbook: Path, folder: Path | None) -> None:
    """Many pages are not translated, so a page counts only if it is identified as its folder's language."""
    files = sorted(handbook.glob("*/*.html"))
    read = _pages_after(["html", "language"], files)
    folders = np.array([file.parent.name[:2].replace("nb", "no") for file in files])[read["_row"]]
    read = read.filter((folders == read["language"].to_pylist()) & (read["language_score"].to_numpy() >= 0.65))
    languages, removed = np.array(read["language"].to_pylist()), {}
    for name, settings in [("defaults", {}), ("fineweb2", {"thresholds": "fineweb2"})]:
        columns, started = {key: read[key] for key in (MEDIA_TYPE, "language")}, time.process_time()
        removed[name] = _after([{step: settings} for step in _FILTERS], read["text"], columns).reasons != Reason.KEPT
        print(f"{name}: removes {removed[name].sum()} of {len(read)} in {time.process_time() - started:.2f} CPU s")
    for language in np.unique(languages):
        rows = languages == language
        print(language, rows.sum(), {name: int(verdicts[rows].sum()) for name, verdicts in removed.items()})
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        rows, texts = np.flatnonzero(~np.isin(languages, _NOT_COMPARED)), unmarked_text(read).to_pylist()
        given = [{"text": texts[row], **thresholds_for(languages[row])[0]._asdict()} for row in rows]
        write_rows(folder / "handbook.jsonl", given)
        job = ["-m", "benchmarks.curation.datatrove_filters", "fineweb2", folder / "handbook.jsonl"]
        theirs = np.array(subprocess.check_output([datatrove_python(folder), *job]).split()) == b"1"
        ours = removed["fineweb2"][rows]
        print(f"datatrove: of {len(rows)}, only we remove {(ours & ~theirs).sum()}, only it {(theirs & ~ours).sum()}")
        print("only we:", Counter(languages[rows][ours & ~theirs].tolist()))
        print("datatrove removes:", Counter(languages[rows][theirs].tolist()))


def _messages(locale: str) -> list[str]:
    messages = set()
    for file in Path(f"/usr/share/locale/{locale}/LC_MESSAGES").glob("*.mo"):
        if not file.name.startswith("iso_"):  # lists of names
            with file.open("rb") as catalog, contextlib.suppress(UnicodeDecodeError):  # a header in Latin-1
                messages |= {text for key, text in gettext.GNUTranslations(catalog)._catalog.items() if key}
    return sorted(messages)


def _speed(vocabulary: Vocabulary, texts: Ragged) -> float:
    """Return the MB per CPU second of the best of three runs, each with an empty cache."""
    seconds = []
    for _ in range(3):
        encoder, started = Encoder(vocabulary), time.process_time()
        encoder.encode(texts)
        seconds.append(time.process_time() - started)
    return len(texts.values) / 1e6 / min(seconds)


def marks(handbook: Path) -> None:
    """One tokenizer is trained on four fifths of each language's messages, and measured on the rest."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    messages = {locale: _messages(locale) for locale in _LOCALES}
    sample = [Ragged.from_texts([text for at, text in enumerate(texts) if at % 5]) for texts in messages.values()]
    timed = {
        "handbook": Ragged.from_strings(_pages_after(["html"], sorted(handbook.glob("*/*.html")))["text"]),
        "messages with marks": Ragged.from_texts([text for locale in _LOCALES[:4] for text in messages[locale]]),
    }
    print("MB to train on:", [round(len(texts.values) / 1e6, 2) for texts in sample])
    for settings in ({}, {"keep_marks": True}, {"keep_marks": True, "split_digits": True}):
        vocabulary = train_vocabulary(TokenizerSettings(train="bpe", **settings), lambda: sample)
        encoder, ratios = Encoder(vocabulary), {}
        for locale, texts in messages.items():
            unseen = Ragged.from_texts(texts[::5])
            ids = encoder.encode(unseen)
            assert np.array_equal(ids.values, encoder.reference(unseen).values)
            ratios[locale] = round(len(unseen.values) / len(ids.values), 2)
        print(settings, encoder.engine, "bytes per token:", ratios)
        print(f"  pieces of four Tamil words: {len(vocabulary.tokenizer.pre_tokenizer.pre_tokenize_str(_TAMIL))}")
        for name, texts in timed.items():
            print(f"  {name}, {len(texts.values) / 1e6:.1f} MB: {_speed(vocabulary, texts):.0f} MB/s")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.languages", description=__doc__)
    parser.add_argument("measure", choices=["filters", "marks"])
    parser.add_argument("--handbook", type=Path, default=Path("/usr/share/doc/debian-handbook/html"))
    parser.add_argument("--datatrove", type=Path, help="compare with datatrove, installed into this folder")
    options = parser.parse_args()
    if options.measure == "filters":
        filters(options.handbook, options.datatrove)
    else:
        marks(options.handbook)


if __name__ == "__main__":
    main()

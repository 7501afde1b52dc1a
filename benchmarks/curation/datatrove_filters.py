"""datatrove's four quality filters, over a JSON Lines file. Runs in an environment of its own. Its arguments:

verdicts DOCUMENTS OUT [SECONDS]     appends a line for each document that OUT lacks
fineweb2 DOCUMENTS                   prints whether FineWeb-2's filters remove each, by its `language` and `limits`
speed WARM_UP DOCUMENTS spacy|split   prints the CPU seconds of the four in a row
"""

import itertools
import json
import sys
import time
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from datatrove.data import Document
from datatrove.pipeline import filters
from datatrove.utils.word_tokenizers import WordTokenizer, load_word_tokenizer

from benchmarks.datatrove_job import SplitWords

FILTERS = {
    "gopher_repetition": filters.GopherRepetitionFilter,
    "gopher_quality": filters.GopherQualityFilter,
    "c4_quality": filters.C4QualityFilter,
    "fineweb_quality": filters.FineWebQualityFilter,
}


class RememberedWords(WordTokenizer):
    """datatrove's default tokenizer, which splits a text once for all filters. For verdicts, never for timing."""

    def __init__(self) -> None:
        self.default = load_word_tokenizer("eng")
        self.words = lru_cache(1)(self.default.word_tokenize)

    def word_tokenize(self, text: str) -> list[str]:
        return self.words(text)

    def sent_tokenize(self, text: str) -> list[str]:
        return self.default.sent_tokenize(text)

    def span_tokenize(self, text: str) -> list[tuple[int, int]]:
        return self.default.span_tokenize(text)


def texts_in(file: str) -> Iterator[str]:
    with open(file) as lines:
        yield from (json.loads(line)["text"] for line in lines)


def verdicts(documents: str, out: str, seconds: str = "inf") -> None:
    """A verdict is null for a document that stays, and else the rule. `c4_text` is the CRC of what C4 leaves."""
    words, deadline = RememberedWords(), time.monotonic() + float(seconds)
    steps = {name: kind(language=words) for name, kind in FILTERS.items()}
    done = len(Path(out).read_text().splitlines()) if Path(out).exists() else 0
    with open(out, "a") as lines:
        for text in itertools.islice(texts_in(documents), done, None):
            row: dict[str, Any] = {}
            for name, step in steps.items():
                result = step.filter(document := Document(text, ""))
                row[name] = None if result is True else result[1]
                if name == "c4_quality":
                    row["c4_text"] = zlib.crc32(document.text.encode())
            print(json.dumps(row), file=lines)
            if time.monotonic() > deadline:
                break


def fineweb2(documents: str) -> None:
    """The filters and settings of FineWeb-2's pipeline, with each language's own word splitter."""
    for line in Path(documents).read_text().splitlines():
        row = json.loads(line)
        limits, language = row["limits"], row["language"]
        repetition = filters.GopherRepetitionFilter(
            **dict.fromkeys(["dup_para_frac", "dup_line_char_frac", "dup_para_char_frac"], 0),
            dup_line_frac=limits["max_repeated_lines"],
            top_n_grams=[(n, limits[f"max_top_{n}gram_chars"]) for n in range(2, 5)],
            dup_n_grams=[(n, limits[f"max_repeated_{n}gram_chars"]) for n in range(5, 11)],
            language=language,
        )
        quality = filters.GopherQualityFilter(
            min_avg_word_length=limits["min_mean_word_length"],
            max_avg_word_length=limits["max_mean_word_length"],
            max_non_alpha_words_ratio=limits["min_alphabetic_words"],
            stop_words=row["stop_words"],
            language=language,
        )
        lines = filters.FineWebQualityFilter(
            line_punct_thr=limits["min_punctuated_lines"],
            short_line_thr=999,
            char_duplicates_ratio=0.1,
            new_line_ratio=limits["max_newlines_per_word"],
            language=language,
        )
        print(int(any(step.filter(Document(row["text"], "")) is not True for step in (quality, lines, repetition))))


def speed(warm_up: str, documents: str, words: str) -> None:
    """spaCy remembers words, so it is warmed up on other documents than those that are timed."""
    settings = {"language": SplitWords()} if words == "split" else {}
    own = {"c4_quality": {"filter_no_terminal_punct": False}}
    steps = [kind(**settings, **own.get(name, {})) for name, kind in FILTERS.items()]
    for file in (warm_up, documents):
        texts, started = list(texts_in(file)), time.process_time()
        for text in texts:
            document = Document(text, "")
            all(step.filter(document) is True for step in steps)
    print(time.process_time() - started)


if __name__ == "__main__":
    {"verdicts": verdicts, "fineweb2": fineweb2, "speed": speed}[sys.argv[1]](*sys.argv[2:])

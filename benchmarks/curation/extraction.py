"""The step `html` beside trafilatura's defaults on real pages: F1 against their marked main text, and speed."""

import argparse
import gc
import pkgutil
import re
import statistics
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import trafilatura

from benchmarks.curation.documents import read_rows
from corpus_assets.steps.mappers.html import EXTRACTORS

HALVES = ("tuning", "held out")


def half_of(page: dict[str, str]) -> str:
    """Divide by host, so that no site's template is in both halves."""
    return HALVES[zlib.crc32((urlsplit(page["url"]).hostname or "").encode()) % 2]


def word_f1(extracted: str, marked: str) -> float:
    """Score lower-cased words, as WCXB does."""
    found, wanted = (Counter(re.findall(r"\w+", text.lower())) for text in (extracted, marked))
    return 2 * (found & wanted).total() / max(found.total() + wanted.total(), 1)


def extractor_named(name: str) -> Callable[[str], str]:
    extract = pkgutil.resolve_name(EXTRACTORS[name])
    return lambda html: extract(html).text


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.extraction", description=__doc__)
    parser.add_argument("pages", type=Path, help="JSON Lines of url, html, main_text and optionally kind")
    pages = read_rows(parser.parse_args().pages)
    extractors = {"trafilatura": lambda html: trafilatura.extract(html) or ""}
    extractors |= {name: extractor_named(name) for name in EXTRACTORS}
    for extract in extractors.values():
        extract(pages[0]["html"])
    gc.freeze()  # or each collection would walk all the loaded pages, which a build never holds
    seconds, scores = defaultdict(float), defaultdict(list)
    for page in pages:  # in turns, so that a change in the machine's speed meets all alike
        for name, extract in extractors.items():
            started = time.process_time()
            text = extract(page["html"])
            seconds[name] += time.process_time() - started
            for half in (half_of(page), "both"):
                for kind in {"all", page.get("kind", "all")}:
                    scores[half, kind, name].append(word_f1(text, page["main_text"]))
    print(f"{'':24} {'pages':>5}", *(f"{name:>12}" for name in extractors))
    for half, kind in sorted({key[:2] for key in scores}):
        means = (f"{statistics.mean(scores[half, kind, name]):12.3f}" for name in extractors)
        print(f"{half:9} {kind:14} {len(scores[half, kind, 'fast']):5}", *means)
    print(f"{'pages per CPU second':30}", *(f"{len(pages) / seconds[name]:12.0f}" for name in extractors))
    print(f"{'times trafilatura':30}", *(f"{seconds['trafilatura'] / seconds[name]:12.1f}" for name in extractors))


if __name__ == "__main__":
    main()

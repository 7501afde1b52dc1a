"""Real documents with a known answer, for training classifiers and testing them on documents that they never saw."""

import random
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
from resiliparse.extract.html2text import extract_plain_text

from benchmarks.curation.documents import news_rows


class Target(NamedTuple):
    """The training examples, and as many again for the test."""

    positive: list[str]
    negative: list[str]
    test_positive: list[str]
    test_negative: list[str]


def _halved(documents: list[tuple[bool, str]]) -> Target:
    """Split the distinct documents in halves, and keep 300 of the training half's positives."""
    distinct = sorted({text: wanted for wanted, text in documents if text.strip()}.items())
    random.Random(1).shuffle(distinct)
    halves = distinct[::2], distinct[1::2]
    parts = [[text for text, wanted in half if wanted == label] for half in halves for label in (True, False)]
    return Target(parts[0][:300], *parts[1:])


def _handbook_paragraphs(language: str) -> list[tuple[str, str]]:
    """The translated paragraphs of the Debian Administrator's Handbook, each with the number of its chapter."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            "apt-get download -qq debian-handbook && dpkg-deb -x *.deb .", shell=True, cwd=folder, check=True
        )
        files = sorted(Path(folder).glob(f"usr/share/doc/debian-handbook/html/{language}/*.html"))
        pages = [file.read_text() for file in files]
    paragraphs = []
    for page in pages:
        if chapter := re.search(r"<title[^>]*>\D{0,8}(\d+)", page):
            texts = map(extract_plain_text, re.findall(r'(?s)<div class="para">(.*?)</div>', page))
            paragraphs += [(chapter[1], text) for text in texts if len(text.encode()) - len(text) > 60]
    return paragraphs


def targets(corpus: Path) -> dict[str, Target]:
    linux = [row for row in pq.read_table(corpus / "english").to_pylist() if ".linux-doc" in row["url"]]
    found = {
        "one outlet among news": [("bbc.co" in row["article_source_link"], row["text"]) for row in news_rows()],
        "networking among Linux manuals": [("//networking." in row["url"], row["text"]) for row in linux],
    }
    for name, language in [("Russian", "ru-RU"), ("Chinese", "zh-CN")]:
        paragraphs = _handbook_paragraphs(language)
        found[f"network chapters, {name}"] = [(chapter in ("10", "11"), text) for chapter, text in paragraphs]
    return {name: _halved(documents) for name, documents in found.items()}

"""Real documents for the benchmarks of `topics` and `semantic_dedup`, and a build that runs only those steps."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.curation.documents import news
from benchmarks.measure import Usage, build
from benchmarks.real_text import files_of
from corpus_assets.release.folder import ReleaseFolder

_FILE_ROWS = 25_000


def by_origin(corpus: Path) -> dict[str, list[str]]:
    """Return the distinct texts of the news, of each manual, and of the Python files and functions."""
    found = {"news": news()}
    for file, column in files_of(corpus):
        for row in pq.read_table(file).to_pylist():
            origin = {"l2": "python files", "l3": "python functions"}.get(file.parent.name)
            origin = origin or re.search(r"([a-z]+)[\d.]*-doc[-\d.]*\.example/", row["url"])[1] + " manual"
            found.setdefault(origin, []).append(row[column])
    return {origin: sorted({text for text in texts if text.strip()}) for origin, texts in found.items()}


def passages(text: str, least: int) -> Iterator[str]:
    """Cut a text at line ends into passages of at least `least` characters."""
    return (match[0] for match in re.finditer(rf"(?s).{{{least}}}[^\n]*\n?", text) if match[0].strip())


def drawn(texts: list[str], count: int) -> list[str]:
    distinct = sorted(set(texts))
    return random.Random(1).sample(distinct, min(count, len(distinct)))


def write_source(folder: Path, columns: dict[str, list[str]]) -> None:
    (folder / "in").mkdir(parents=True, exist_ok=True)
    table = pa.table(columns)
    for start in range(0, len(table), _FILE_ROWS):
        pq.write_table(table[start : start + _FILE_ROWS], folder / f"in/{start:08d}.parquet", row_group_size=1000)


def build_with(folder: Path, steps: list[Any], keep: bool = False) -> tuple[Usage, ReleaseFolder]:
    """Build the source in `folder` with one worker and 1 GB. With `keep`, the stored embeddings are used again."""
    recipe = {
        "sources": [{"name": "all", "files": "in/*.parquet", "keep": "all"}],
        "corpus_steps": steps,
        "outputs": [{"format": "documents"}],
        "partitions": 1,
        "memory": "1GB",
    }
    return build(folder, recipe, keep, arguments=["--workers", "1", "--fresh"])

"""Gathers a real corpus of three sources on a Debian machine, and describes how it is built."""

import gzip
import html
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.demo.local_text import documented_functions

TEXT_COLUMNS = {"english": "text", "l2": "content", "l3": "content"}
_MANUALS = ["linux-doc-6.1", "python3.11-doc", "postgresql-doc-15", "perl-doc", "git-doc"]
_FILE_BYTES = 16_000_000


def gather(folder: Path) -> None:
    code = list(_code())
    functions = list(documented_functions([file for file in code if len(file["content"]) < 30_000]))
    for name, rows in {"l2": code, "l3": functions, "english": list(_manual_pages())}.items():
        table = pa.Table.from_pylist(rows)
        (folder / name).mkdir(parents=True)
        count = table[TEXT_COLUMNS[name]].nbytes // _FILE_BYTES + 1
        for number in range(count):
            share = table.take(list(range(number, len(table), count)))
            pq.write_table(share, folder / name / f"part-{number:05d}.parquet", row_group_size=1000, compression="zstd")


def _code() -> Iterator[dict[str, str]]:
    """The installed packages, and up to three releases of the standard library, which are near copies."""
    libraries = sorted(Path(sys.base_prefix).parent.glob("*/lib/python3.*[0-9]"))[:3]
    packages = [Path(sysconfig.get_path("purelib", vars={"base": base})) for base in (sys.prefix, sys.base_prefix)]
    for root in dict.fromkeys([*libraries, *packages]):
        for file in sorted(root.rglob("*.py")):
            top = file.relative_to(root).parts[0]
            if top != "site-packages" and file.is_file():
                yield {"repo_name": f"{root.name}/{top}", "content": file.read_text("utf-8", "replace")}


def _manual_pages() -> Iterator[dict[str, str]]:
    for package in _MANUALS:
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(
                f"apt-get download -qq {package} && dpkg-deb -x *.deb .", shell=True, cwd=scratch, check=True
            )
            wanted = ["*.rst.gz"] if package.startswith("linux") else ["*.html", "*.txt", "*.pod"]
            for file in sorted(file for pattern in wanted for file in Path(scratch).rglob(pattern) if file.is_file()):
                text = (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes()).decode(errors="replace")
                text = html.unescape(re.sub(r"<[^>]*>", "", text)) if file.suffix == ".html" else text
                yield {"url": f"https://{file.parent.name}.{package}.example/{file.name}", "text": text}


def files_of(corpus: Path) -> list[tuple[Path, str]]:
    return [
        (file, column) for name, column in TEXT_COLUMNS.items() for file in sorted((corpus / name).glob("*.parquet"))
    ]


def texts_of(corpus: Path) -> Iterator[pa.Array]:
    for file, column in files_of(corpus):
        yield pq.read_table(file, columns=[column])[column].combine_chunks().cast(pa.large_string())


def text_bytes(corpus: Path) -> int:
    return sum(pc.sum(pc.binary_length(texts)).as_py() for texts in texts_of(corpus))


def recipe_for(corpus: Path, tokenizer: Path | None, screen: Path | None, scale: int = 1) -> dict[str, Any]:
    """The published 50B corpus's method, with smaller heldouts."""
    l3 = {"text": "content", "solution": "solution", "group": {"digest": "raw_content"}, "derived_from": "raw_content"}
    sources = {
        "english": {"group": {"host": "url"}},
        "l2": {"text": "content", "group": {"field": "repo_name"}},
        "l3": l3,
    }
    return {
        "sources": [{"name": name, "files": f"{corpus}/{name}/*.parquet"} | own for name, own in sources.items()],
        "screen": [{"files": str(screen), "fields": ["prompt", "canonical_solution"]}] if screen else [],
        "dedup": {"exact": True, "near": True},
        "tokenizer": {"load": str(tokenizer)} if tokenizer else {"train": "bpe", "vocab_size": 32768, "reserved": 64},
        "split": {
            "seed": 2,
            "validation": 2_000_000 * scale,
            "test": 500_000 * scale,
            "validation_small": 200_000 * scale,
        },
        "outputs": [{"format": "megatron", "shards": 32}],
    }

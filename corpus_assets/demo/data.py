"""Writes the demo's input files."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.demo.local_text import code_files, descriptions, documented_functions
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.files import unfinished_name
from corpus_assets.tokenizer.settings import TokenizerSettings

_FILES_PER_SOURCE = 4


def write_once(folder: Path, write: Callable[[Path], None]) -> None:
    """Create `folder` atomically by calling `write` on a temporary one, unless it already exists."""
    if not folder.exists():
        temporary = unfinished_name(folder)
        temporary.mkdir()
        try:
            write(temporary)
            temporary.rename(folder)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)


def write_text_sources(folder: Path) -> None:
    code = list(code_files())
    sources = {"code": code, "functions": list(documented_functions(code)), "english": list(descriptions())}
    for name, rows in sources.items():
        (folder / name).mkdir()
        for part in range(_FILES_PER_SOURCE):
            table = pa.Table.from_pylist(rows[part::_FILES_PER_SOURCE])
            pq.write_table(table, folder / name / f"part-{part}.parquet", compression="zstd")
    paragraphs = (" ".join(paragraph.split()) for row in sources["english"] for paragraph in row["text"].split("\n\n"))
    (folder / "dataset.txt").write_text("\n".join(paragraphs) + "\n", "utf-8")


def write_token_sources(folder: Path) -> None:
    from corpus_assets.tokenizer.encoder import Encoder
    from corpus_assets.tokenizer.trainer import train_vocabulary

    def texts(source: str, column: str) -> Ragged:
        table = pq.read_table(folder.parent / source, columns=[column])
        return Ragged.from_strings(table[column].combine_chunks().cast(pa.large_string()))

    def sample() -> Iterator[Ragged]:
        yield texts("english", "text")
        yield texts("functions", "content")

    vocabulary = train_vocabulary(TokenizerSettings(train="bpe", vocab_size=4096), sample)
    vocabulary.write(folder / "tokenizer")
    encoder = Encoder(vocabulary)
    pq.write_table(pa.table({"input_ids": encoder.encode(texts("code", "content")).lists()}), folder / "code.parquet")
    rows = encoder.encode(texts("english", "text")).lists().to_pylist()
    (folder / "english.jsonl").write_text("".join(json.dumps({"input_ids": row}) + "\n" for row in rows))

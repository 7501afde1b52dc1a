"""Files in the shapes that data sets are published in, and a way to read them without a build."""

import io
import json
import random
import tarfile
import zipfile
from contextlib import chdir
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.commands.init.source_draft import draft_sources
from corpus_assets.extraction.media_types import MEDIA_TYPE
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.raw_sources import RawSources
from corpus_assets.runtime.progress import Observer
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.documents import ReadSummary, read_documents
from corpus_assets_tests.support.project import thread_workers
from corpus_assets_tests.support.text import documents

TEXTS = [f"{text}." for text in documents(48, 7, (20, 40))]
ROWS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
PICTURE = b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(500)


def _bytes(data):
    return data.encode() if isinstance(data, str) else data


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def parquet(rows):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), stream)
    return stream.getvalue()


def tar(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(_bytes(data))
            archive.addfile(header, io.BytesIO(_bytes(data)))
    return stream.getvalue()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


class Read(NamedTuple):
    texts: list  # or lists of ids
    columns: list[dict]  # of the same documents
    others: list[str]  # why each other record is no document
    pieces: int


def read(project):
    """The documents of the project's sources, from the pieces that a build would make."""
    recipe = project.configure()
    pieces = RawSources(Context.of(recipe, thread_workers(), Observer()), Inputs(recipe)).pieces
    found = Read([], [], [], len(pieces))
    for piece in pieces:
        for batch in read_documents(piece, 2**32 - 1, 100_000, ReadSummary()):
            batch.columns.pop(MEDIA_TYPE, None)
            causes = batch.problems | batch.skipped
            found.others.extend(causes[row] for row in sorted(causes))
            for row in (row for row in range(len(batch.payload)) if row not in causes):
                values = batch.payload[row]
                found.texts.append(values.tolist() if piece.source.pretokenized else values.tobytes().decode())
                found.columns.append({name: column[row].as_py() for name, column in batch.columns.items()})
    return found


def read_as_drafted(project, files, **options):
    """Writes `files` into a folder, and reads the sources that `corpus init` drafts for it."""
    for name, content in files.items():
        project.write(f"in/{name}", content)
    with chdir(project.folder):
        project.configure(sources=[source.settings for source in draft_sources(["in"], **options).sources])
    return read(project)

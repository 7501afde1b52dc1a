"""Reads Arrow IPC in its stream and file forms, as `datasets` and Feather write it."""

import contextlib
import json
import posixpath
from collections.abc import Callable, Iterator
from functools import cache

import pyarrow as pa

from corpus_assets.readers.arrow_columns import FieldProjection
from corpus_assets.readers.files import InputFile
from corpus_assets.readers.protocol import Reader, Records, Request

_FILE_MAGIC = b"ARROW1\0\0"


class Arrow(Reader):
    version = 2
    suffixes = (".arrow", ".feather", ".ipc")
    binary = True

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        return head.startswith(_FILE_MAGIC) or (head.startswith(b"\xff\xff\xff\xff") and head[7:8] == b"\0")

    def read(self, request: Request) -> Iterator[Records]:
        stream = request.content.open_bytes()
        if stream.peek(8).startswith(_FILE_MAGIC):
            reader = pa.ipc.open_file(request.content.open_seekable())
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pa.ipc.open_stream(stream)
        projection = FieldProjection(reader.schema, request)
        for batch in batches:
            rows = max(request.batch_bytes * len(batch) // max(batch.nbytes, 1), 1)
            for first in range(0, len(batch), rows):
                yield projection.records(batch.slice(first, rows))

    @classmethod
    def arrange(
        cls, files: list[InputFile], find: Callable[[str], InputFile | None], load: Callable[[InputFile], bytes]
    ) -> list[InputFile]:
        """Keep the files that `save_to_disk` listed in state.json. The others are caches or older shards."""

        @cache
        def listed_in(folder: str) -> set[str] | None:
            if state := find(posixpath.join(folder, "state.json")):
                with contextlib.suppress(ValueError, KeyError, TypeError):  # then it is some other state.json
                    return {entry["filename"] for entry in json.loads(load(state))["_data_files"]}
            return None

        def current(file: InputFile) -> bool:
            folder, name = posixpath.split(file.name)
            return (listed := listed_in(folder)) is None or name in listed

        return list(filter(current, files)) or files

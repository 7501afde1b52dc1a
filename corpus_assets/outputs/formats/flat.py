"""The output format `flat` holds each split as one array of token ids."""

import gzip
import hashlib
import json
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.protocol import TokenOutput, own_manifest_head, write_blocks
from corpus_assets.outputs.settings import Arrangement
from corpus_assets.release.layout import Json, json_bytes
from corpus_assets.release.manifest import Manifest, OutputEntry
from corpus_assets.release.verification import Findings

_METADATA = "metadata.json"
_MEMBER_BYTES = 4 << 20
_GZIP = 31

_CARD = """\
```python
import numpy as np

tokens = np.memmap("{{ first }}", dtype="{{ output.dtype }}", mode="r")
```
"""


class FlatOutput(TokenOutput):
    """Writes train.bin, val.bin and test.bin, with a metadata.json. `gzip` adds a compressed copy of each split."""

    version = 1
    card = _CARD
    dtypes = ("uint16", "int32")
    source_format = "flat"
    source_rank = 3
    why_not_appendable = "train is one file"

    # Off by default, since a flat file is sampled at random offsets, where neighbouring lines are useful context.
    shuffle: bool | None = None
    """Whether train is shuffled; by default it keeps the order of the inputs."""
    gzip: bool = False
    """Also writes a gzipped copy of each split."""

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shuffled=bool(self.shuffle))

    def bytes_per_token(self, plain: float, compressed: float) -> float:
        return plain + compressed if self.gzip else plain

    def heldout_settings(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"gzip"})

    def manifest_keys(self) -> Json:
        return {"gzip": True} if self.gzip else {}

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        yield group.as_part(f"{group.short_split}.bin")

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        write_blocks(file, content.tokens(part.start, part.stop))
        return [write_blocks(file.with_suffix(".bin.gz"), _gzip_members(file, content.threads))] if self.gzip else []

    def write_own_manifest(
        self, folder: Path, entry: OutputEntry, manifest: Manifest, checksums: dict[str, str]
    ) -> None:
        splits = {
            Path(part.file).stem: {"file": Path(part.file).name, "documents": part.rows, "tokens": part.tokens}
            for part in entry.parts
        }
        described = own_manifest_head(entry, manifest) | {"splits": splits}
        (folder / entry.path / _METADATA).write_bytes(json_bytes(described))

    def check_output(self, findings: Findings, folder: Path, entry: OutputEntry, checksums: dict[str, str]) -> None:
        file = f"{entry.path}/{_METADATA}"
        with findings.reading("structure", file):
            described = json.loads((folder / file).read_bytes())
            stated = [split["tokens"] for split in described["splits"].values()]
            agrees = described["dtype"] == entry.dtype and stated == [part.tokens for part in entry.parts]
            findings.expect(agrees, "structure", file, "it does not describe the token files beside it")
        for part in entry.parts if self.gzip else []:
            file = f"{part.file}.gz"
            with findings.reading("structure", file), gzip.open(folder / file) as unpacked:
                checksum = hashlib.file_digest(unpacked, "sha256").hexdigest()  # type: ignore[arg-type]
                same = checksum == checksums.get(part.file)
                findings.expect(same, "structure", file, f"it does not unpack to {part.file}")


def _gzip_members(file: Path, threads: int) -> Iterator[bytes]:
    """Compress a file on several threads, and yield its gzip members in order. gunzip joins consecutive members."""
    with file.open("rb") as stream, ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[bytes]] = deque()
        while block := stream.read(_MEMBER_BYTES):
            waiting.append(pool.submit(zlib.compress, block, 1, _GZIP))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        for member in waiting:
            yield member.result()

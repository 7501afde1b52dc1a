"""An example output format. Copied into corpus_assets/outputs/formats, it makes `{format: npy, shards: 4}` work."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.protocol import TokenOutput, write_blocks
from corpus_assets.outputs.settings import Arrangement, Shards
from corpus_assets.outputs.streams import Layout
from corpus_assets.release.manifest import OutputEntry, PartEntry
from corpus_assets.release.verification import Findings


class Npy(TokenOutput):
    """A NumPy array of token ids for each of `shards` train shards, and for each heldout split."""

    version = 1
    card = 'Map a file with `np.load("{{ first }}", mmap_mode="r")`.'
    dtypes = ("uint16", "uint32")
    header_bytes = 128  # the inherited reader skips them

    shards: Shards = 1

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shards=self.shards)

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        yield group.as_part(f"{group.stem(number, self.shards)}.npy")

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        header = io.BytesIO()
        fields = {"descr": np.dtype(content.dtype).str, "fortran_order": False, "shape": (part.tokens,)}
        np.lib.format.write_array_header_1_0(header, fields)
        write_blocks(file, itertools.chain([header.getvalue()], content.tokens(part.start, part.stop)))
        return []  # no sidecars

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        super().check_part(findings, folder, entry, part, layout)
        array = np.load(folder / part.file, mmap_mode="r")
        agrees = array.dtype == entry.dtype and array.shape == (part.tokens,)
        findings.expect(agrees, "structure", part.file, "its header is wrong")

"""The output format `nanotron` holds the .ds files that datatrove and nanotron read."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.protocol import AppendableOutput, write_blocks
from corpus_assets.outputs.settings import Arrangement, Shards
from corpus_assets.outputs.streams import Layout
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import Manifest, OutputEntry, PartEntry
from corpus_assets.release.verification import Findings
from corpus_assets.settings import Text


class Nanotron(AppendableOutput):
    """Writes a .ds, a .ds.index and a .ds.metadata for each of `shards` train shards, and for each heldout split."""

    version = 1
    card = (
        "Give nanotron, or datatrove's `DatatroveFolderDataset`, the folder `{{ first.rpartition('/')[0] | safe }}`.\n"
    )
    dtypes = ("uint16", "uint32")
    source_format = "flat"
    source_rank = 4

    shards: Shards = 1
    """The number of train shards."""
    tokenizer_name: Text | None = None
    """The name in the metadata, which must equal that in nanotron's configuration; by default the Hub id, or
    `tokenizer`.
    """

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(shards=self.shards, append=self.append)

    def heldout_settings(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"shards", "append"})

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterator[Part]:
        yield group.as_part(f"{group.split}/{group.stem(number, self.shards)}.ds")

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        write_blocks(file, content.tokens(part.start, part.stop))
        metadata = _metadata(self.tokenizer_name or content.tokenizer_name, content.dtype, part.tokens)
        return [
            write_blocks(file.with_suffix(".ds.index"), [_index(content.offsets(part))]),
            write_blocks(file.with_suffix(".ds.metadata"), [metadata]),
        ]

    def warnings(self, entry: OutputEntry, manifest: Manifest) -> list[str]:
        """Warn if nanotron cannot load the tokenizer.

        It passes the metadata's name to `AutoTokenizer` with no revision.
        """
        hub_name = manifest.ingredients["tokenizer"]
        if self.tokenizer_name or (isinstance(hub_name, str) and "@" not in hub_name):
            return []
        if isinstance(hub_name, str):
            problem = f"cannot load {hub_name}, since it takes no revision"
        elif manifest.tokenizer:
            problem = "finds the tokenizer only if it is started in the release's folder"
        else:
            problem = "needs a tokenizer, and the release has none"
        return [f"nanotron {problem}; set the output's tokenizer_name to a Hub id or a path that it can load"]

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        super().check_part(findings, folder, entry, part, layout)
        first = np.searchsorted(layout.offsets, part.offset)
        file, expected = f"{part.file}.index", _index(layout.offsets[first : first + part.rows + 1] - part.offset)
        findings.expect((folder / file).read_bytes() == expected, "structure", file, "its document ends are wrong")
        file = f"{part.file}.metadata"
        metadata = (folder / file).read_bytes()
        expected = _metadata(metadata.decode().rpartition("|")[0], entry.dtype, part.tokens)
        findings.expect(metadata == expected, "structure", file, "its token size or count is wrong")


def _index(offsets: np.ndarray) -> bytes:
    return offsets[1:].astype("<u8").tobytes()


def _metadata(tokenizer: str, dtype: str, tokens: int) -> bytes:
    power = min((len(str(tokens)) - 1) // 3, 4)
    short = f"{tokens / 1000**power:.2f} {['', 'k', 'M', 'G', 'T'][power]}T"
    return f"{tokenizer}|{np.dtype(dtype).itemsize}\n{tokens}\n{short}".encode()

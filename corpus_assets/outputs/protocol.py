"""What an output format is. Each is one module in `outputs/formats`, whose name is its name in recipes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from pydantic import model_validator

from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.settings import LARGEST_ID, Arrangement, Folder
from corpus_assets.outputs.streams import Fragments, Layout, TokenStream
from corpus_assets.release.layout import FORMAT_VERSION, SPLITS, Json
from corpus_assets.release.manifest import Manifest, OutputEntry, PartEntry
from corpus_assets.release.verification import Findings
from corpus_assets.runtime.files import replacing
from corpus_assets.runtime.npy import mapped
from corpus_assets.settings import Section

_CHUNK_TOKENS = 2_000_000


class Output(Section):
    """What every format has, whatever its files hold. Its fields are its keys in the recipe.

    In the methods, `folder` is the release's, and `entry` is what the manifest says of this output.
    """

    version: ClassVar[int] = 1  # raise it when the same settings give other bytes
    # Its part of the dataset card: a Jinja template that gets `output` (the entry), `first` (its first file's path)
    # and `config` (its name in `datasets.load_dataset`, if it has one).
    card: ClassVar[str] = ""
    row_heading: ClassVar[str] = "Documents"  # in the card's table of files
    uids_beside_parts: ClassVar[bool] = False  # otherwise they are written to provenance/order, a file per split

    format: str
    path: Folder | None = None

    @property
    def folder(self) -> str:
        """Inside the release. Empty for the release's own top."""
        return self.path or self.format

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement()

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterable[Part]:
        """Cuts the output's group `number` into parts, with paths inside `self.folder`.

        `name` is the recipe's, and `offsets` has each document's first token. Train's groups come first.
        """
        raise NotImplementedError

    def manifest_keys(self) -> Json:
        """The format's own keys in its entry."""
        return {}

    def warnings(self, entry: OutputEntry, manifest: Manifest) -> list[str]:
        """Why the programs that read this format may refuse these files. The build and the card show them."""
        return []

    def write_own_manifest(
        self, folder: Path, entry: OutputEntry, manifest: Manifest, checksums: dict[str, str]
    ) -> None:
        """Writes any file that describes the output as a whole, once all of its parts are written."""

    def check_output(self, findings: Findings, folder: Path, entry: OutputEntry, checksums: dict[str, str]) -> None:
        """Checks the output as a whole, such as its own manifest. `checksums` are the release's, by file."""

    def dataset_info(self, folder: Path, entry: OutputEntry) -> tuple[list[Json], Json] | None:
        """The `data_files` and `dataset_info` of the card's front matter, if `datasets` can load the files."""
        return None

    def heldout_settings(self) -> Json:
        """The settings that shape the heldout files. While they stay the same, so must frozen heldouts' bytes."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def repeats_heldouts(self, renamed: bool) -> bool:
        """Whether a later release has the same heldout files. `renamed` says that the recipe's name has changed."""
        return True

    def stream_start(self, part: PartEntry) -> int:
        """Where the part's first token lies in its stream."""
        return part.offset

    def streams(self, entry: OutputEntry, splits: Iterable[str]) -> list[TokenStream]:
        """The output's streams in these splits. By default each split is one."""
        return [_split_stream(entry, split) for split in splits if split in SPLITS]

    def stream_of(self, entry: OutputEntry, part: PartEntry) -> TokenStream:
        return _split_stream(entry, part.split)

    def layout_file(self, part: PartEntry) -> str:
        """The file that verification names if the part's layout cannot be read."""
        return part.file

    def read_layout(self, folder: Path, entry: OutputEntry, stream: TokenStream) -> Layout:
        """Raises ValueError if the files that describe the stream disagree with each other."""
        stem = folder / stream.uid_file.removesuffix(".ids.npy")
        rows = mapped(f"{stem}.rows.npy") if entry.pack else None
        fragments = Fragments(*mapped(f"{stem}.fragments.npy")) if entry.pack and entry.pack.best_fit else None
        return Layout(mapped(f"{stem}.ids.npy"), mapped(f"{stem}.offsets.npy"), rows, fragments)


class TextOutput(Output):
    """A format that holds each document's text and columns, as rows under the schema of `text_rows`."""

    def write_rows(self, file: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        """Writes a part. How its rows are cut into `tables` does not depend on the machine. Runs in a worker."""
        raise NotImplementedError

    def read_rows(self, file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
        """A part's rows, under `schema` or in its JSON types. Raises ValueError if it has other columns."""
        raise NotImplementedError

    def repeats_heldouts(self, renamed: bool) -> bool:
        return False  # their columns follow the recipe, and their cluster sizes the inputs


class TokenOutput(Output):
    """A format that holds token ids. By default a part is an array of `dtype` after a header of `header_bytes`."""

    dtypes: ClassVar[tuple[str, ...]]  # without `dtype`, the first of them that holds the largest id is used
    header_bytes: ClassVar[int] = 0
    marks_rows: ClassVar[bool] = False  # a file shows where its rows end, so documents need no end token
    splits_documents: ClassVar[bool] = False  # a document may run from one part into the next
    indexed_dataset: ClassVar[bool] = False  # Megatron-LM, NeMo and `corpus_assets.loader` read it
    # The input format that reads its parts when the release is a source. Of several outputs, the lowest rank is read.
    source_format: ClassVar[str | None] = None
    source_rank: ClassVar[int] = 100

    dtype: str | None = None

    @model_validator(mode="after")
    def _known_dtype(self) -> Self:
        if self.dtype is not None and self.dtype not in self.dtypes:
            raise ValueError(f"{self.format} has no dtype {self.dtype[:40]}; use {' or '.join(self.dtypes)}")
        return self

    @property
    def needs_eos(self) -> bool:
        return not self.marks_rows or self.arrangement.pack is not None

    @property
    def largest_id(self) -> int:
        return max(LARGEST_ID[dtype] for dtype in ([self.dtype] if self.dtype else self.dtypes))

    def dtype_for(self, largest_id: int) -> str:
        return self.dtype or next(dtype for dtype in self.dtypes if largest_id <= LARGEST_ID[dtype])

    def bytes_per_token(self, plain: float, compressed: float) -> float:
        """An estimate of its size on disk, given what a token takes in a plain and in a compressed array."""
        return plain

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        """Writes the part to `file`, and gives the paths of the sidecars that it wrote too. Runs in a worker."""
        write_blocks(file, content.tokens(part.start, part.stop))
        return []

    def read_part(self, file: Path, dtype: str) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """All of a part's tokens in chunks, each with the lengths of its rows if the format `marks_rows`."""
        with file.open("rb") as stream:
            stream.seek(self.header_bytes)
            while len(tokens := np.fromfile(stream, dtype, _CHUNK_TOKENS)):
                yield tokens, None

    def read_tokens(self, file: Path, dtype: str, start: int, stop: int) -> np.ndarray:
        """A range of a part's tokens."""
        return np.fromfile(file, dtype, stop - start, offset=self.header_bytes + start * np.dtype(dtype).itemsize)

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        """Checks the part's size, header and sidecars. Verification checks its tokens, through `read_part`."""
        expected = self.header_bytes + part.tokens * np.dtype(entry.dtype).itemsize
        size = (folder / part.file).stat().st_size
        findings.expect(size == expected, "structure", part.file, f"it has {size:,} bytes, not {expected:,}")


def _split_stream(entry: OutputEntry, split: str) -> TokenStream:
    return TokenStream(f"{entry.order}/{split}.ids.npy", split, entry.parts_in(split))


def write_blocks(file: Path, blocks: Iterable[Any]) -> Path:
    """Writes bytes or arrays in a row. The file appears whole or not at all."""
    with replacing(file) as temporary, temporary.open("wb") as stream:
        stream.writelines(blocks)
    return file


def own_manifest_head(entry: OutputEntry, manifest: Manifest) -> Json:
    """The keys with which a token format's own manifest starts."""
    largest_id = manifest.tokenizer.largest_id if manifest.tokenizer else manifest.largest_id
    return {
        "format_version": FORMAT_VERSION,
        "dtype": entry.dtype,
        "vocab_size": largest_id + 1,
        "eos_id": manifest.framing.eos,
    }

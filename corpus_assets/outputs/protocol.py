"""These are the base classes of output formats. A format is a module in `outputs/formats`, named as in recipes."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from pydantic import model_validator

from corpus_assets.outputs.parts import Content, Group, Part
from corpus_assets.outputs.settings import LARGEST_ID, Arrangement, Folder
from corpus_assets.outputs.streams import Fragments, Layout, TokenStream
from corpus_assets.release.layout import FORMAT_VERSION, MASK_SUFFIX, PHASES_FOLDER, SPLITS, Json
from corpus_assets.release.manifest import Manifest, OutputEntry, PartEntry
from corpus_assets.release.verification import Findings
from corpus_assets.runtime.files import write_hashed
from corpus_assets.runtime.npy import mapped
from corpus_assets.settings import Section

_CHUNK_TOKENS = 2_000_000


class Output(Section):
    """The base class of every output format. A format's fields are its keys in the recipe.

    In the methods, `folder` is the release's folder, and `entry` is this output's entry in the manifest.
    """

    version: ClassVar[int] = 1  # raise it when the same settings give other bytes
    # Its part of the dataset card: a Jinja template that gets `output` (the entry), `first` (its first file's path)
    # and `config` (its name in `datasets.load_dataset`, if it has one).
    card: ClassVar[str] = ""
    row_heading: ClassVar[str] = "Documents"  # in the card's table of files
    uids_beside_parts: ClassVar[bool] = False  # otherwise they are written to provenance/order, a file per split
    why_not_appendable: ClassVar[str] = "its files cannot be kept one by one"  # if it has no key `append`

    format: str
    """The output format."""
    path: Folder | None = None
    """The output's folder within the release, so that one format can be written twice."""

    @property
    def folder(self) -> str:
        """Return the output's folder inside the release, or an empty string for the release's top level."""
        return self.path or self.format

    def in_phase(self, phase: str | None) -> Self:
        """Return this output with its folder moved into that of the phase, if one is given."""
        return self.model_copy(update={"path": f"{PHASES_FOLDER}/{phase}/{self.folder}".rstrip("/")}) if phase else self

    @property
    def arrangement(self) -> Arrangement:
        """Return how the documents must be ordered and grouped for this format."""
        return Arrangement()

    def plan(self, name: str, group: Group, number: int, offsets: np.ndarray) -> Iterable[Part]:
        """Cut a group of documents into parts, with paths inside `self.folder`.

        `number` counts the output's groups, train's first. `name` is the recipe's name, and `offsets` holds the
        position of each document's first token.
        """
        raise NotImplementedError

    def manifest_keys(self) -> Json:
        """Return the extra keys that this format adds to its entry in the manifest."""
        return {}

    def warnings(self, entry: OutputEntry, manifest: Manifest) -> list[str]:
        """Return reasons why this format's readers may refuse the files. The build and the dataset card show them."""
        return []

    def write_own_manifest(
        self, folder: Path, entry: OutputEntry, manifest: Manifest, checksums: dict[str, str]
    ) -> None:
        """Write any file that describes the output as a whole. This is called once all of its parts are written.

        For a release in an object store, `folder` is a draft that lacks the parts.
        """

    def check_output(self, findings: Findings, folder: Path, entry: OutputEntry, checksums: dict[str, str]) -> None:
        """Verify the output as a whole, such as its own manifest. `checksums` maps the release's files to SHA-256."""

    def dataset_info(self, folder: Path, entry: OutputEntry) -> tuple[list[Json], Json] | None:
        """Return the card's `data_files` and `dataset_info`, or None if `datasets` cannot load these files."""
        return None

    def heldout_settings(self) -> Json:
        """Return the settings that shape the heldout files.

        While these stay the same, so must frozen heldouts' bytes.
        """
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"append"})

    def repeats_heldouts(self, renamed: bool) -> bool:
        """Tell whether a later release must have byte-identical heldout files.

        `renamed` says whether the recipe's name has changed.
        """
        return True

    def stream_start(self, part: PartEntry) -> int:
        """Return the position of the part's first token in its stream."""
        return part.offset

    def streams(self, entry: OutputEntry, splits: Iterable[str]) -> list[TokenStream]:
        """Return the output's streams in these splits. By default there is one per split."""
        return [_split_stream(entry, split) for split in splits if split in SPLITS]

    def stream_of(self, entry: OutputEntry, part: PartEntry) -> TokenStream:
        """Return the stream that a part belongs to."""
        return _split_stream(entry, part.split)

    def layout_file(self, part: PartEntry) -> str:
        """Return the file that verification names if the part's layout cannot be read."""
        return part.file

    def read_layout(self, folder: Path, entry: OutputEntry, stream: TokenStream) -> Layout:
        """Read a stream's uids and document offsets. Raise ValueError if the files that describe it disagree."""
        stem = folder / stream.uid_file.removesuffix(".ids.npy")
        rows = mapped(stem.with_name(f"{stem.name}.rows.npy")) if entry.pack else None
        fragments = (
            Fragments(*mapped(stem.with_name(f"{stem.name}.fragments.npy")))
            if entry.pack and entry.pack.best_fit
            else None
        )
        return Layout(
            mapped(stem.with_name(f"{stem.name}.ids.npy")),
            mapped(stem.with_name(f"{stem.name}.offsets.npy")),
            rows,
            fragments,
        )


class TextOutput(Output):
    """A format that holds each document's text and columns, as rows under the schema of `text_rows`."""

    def write_rows(self, file: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        """Write a part's rows to `file`, on a worker. The rows' division into `tables` is the same on every machine."""
        raise NotImplementedError

    def read_rows(self, file: Path, schema: pa.Schema) -> Iterator[pa.Table]:
        """Yield a part's rows, under `schema` or in its JSON types. Raise ValueError if the file has other columns."""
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
    holds_masks: ClassVar[bool] = False  # it writes the loss masks of a release that has any
    # The input format that reads its parts when the release is a source. Of several outputs, the lowest rank is read.
    source_format: ClassVar[str | None] = None
    source_rank: ClassVar[int] = 100

    dtype: str | None = None
    """The integer type of the ids; by default the first of this format's types that holds the largest id."""

    @model_validator(mode="after")
    def _known_dtype(self) -> Self:
        if self.dtype is not None and self.dtype not in self.dtypes:
            raise ValueError(f"{self.format} has no dtype {self.dtype[:40]}; use {' or '.join(self.dtypes)}")
        return self

    @property
    def needs_eos(self) -> bool:
        """Tell whether each document needs an end token, because nothing else in the files shows where it ends."""
        return not self.marks_rows or self.arrangement.pack is not None

    @property
    def largest_id(self) -> int:
        """Return the largest token id that this output can store."""
        return max(LARGEST_ID[dtype] for dtype in ([self.dtype] if self.dtype else self.dtypes))

    def dtype_for(self, largest_id: int) -> str:
        """Return the recipe's `dtype`, or else the first of the format's dtypes that holds `largest_id`."""
        return self.dtype or next(dtype for dtype in self.dtypes if largest_id <= LARGEST_ID[dtype])

    def bytes_per_token(self, plain: float, compressed: float) -> float:
        """Estimate the output's bytes on disk per token, given those of a plain and of a compressed array."""
        return plain

    def write(self, file: Path, part: Part, content: Content) -> list[Path]:
        """Write a part to `file`, on a worker, and return the paths of any sidecars written with it."""
        write_blocks(file, content.tokens(part.start, part.stop))
        return []

    def read_part(self, file: Path, dtype: str) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield all of a part's tokens in chunks, each with its rows' lengths if the format `marks_rows`."""
        with file.open("rb") as stream:
            stream.seek(self.header_bytes)
            while len(tokens := np.fromfile(stream, dtype, _CHUNK_TOKENS)):
                yield tokens, None

    def mask_file(self, file: str) -> str:
        """Return the file that holds the loss mask of the part `file`, if the format `holds_masks`."""
        return str(PurePosixPath(file).with_suffix(MASK_SUFFIX))

    def read_mask(self, file: Path) -> Iterator[np.ndarray]:
        """Yield the values of a `mask_file` in chunks, which hold whole rows if the output is packed."""
        with file.open("rb") as stream:
            while len(mask := np.fromfile(stream, np.uint8, _CHUNK_TOKENS)):
                yield mask

    def read_tokens(self, file: Path, dtype: str, start: int, stop: int) -> np.ndarray:
        """Read a part's tokens from `start` up to `stop`."""
        return np.fromfile(file, dtype, stop - start, offset=self.header_bytes + start * np.dtype(dtype).itemsize)

    def check_part(self, findings: Findings, folder: Path, entry: OutputEntry, part: PartEntry, layout: Layout) -> None:
        """Check the part's size, header and sidecars.

        Verification checks its tokens separately, through `read_part`.
        """
        expected = self.header_bytes + part.tokens * np.dtype(entry.dtype).itemsize
        size = (folder / part.file).stat().st_size
        findings.expect(size == expected, "structure", part.file, f"it has {size:,} bytes, not {expected:,}")


class AppendableOutput(TokenOutput):
    """A format in which a part's bytes follow from its own documents alone, so that a refresh can keep it."""

    append: bool = False
    """Makes a refresh link the files of the previous release, and write new documents into further ones. Only a file
    that loses a document is written again.
    """


def _split_stream(entry: OutputEntry, split: str) -> TokenStream:
    return TokenStream(f"{entry.order}/{split}.ids.npy", split, entry.parts_in(split))


def write_blocks(file: Path, blocks: Iterable[Any]) -> Path:
    """Write bytes or arrays one after another to `file`, atomically, and return its path."""
    write_hashed(file, blocks)
    return file


def own_manifest_head(entry: OutputEntry, manifest: Manifest) -> Json:
    """Return the keys that a token format's own manifest starts with."""
    largest_id = manifest.tokenizer.largest_id if manifest.tokenizer else manifest.largest_id
    return {
        "format_version": FORMAT_VERSION,
        "dtype": entry.dtype,
        "vocab_size": largest_id + 1,
        "eos_id": manifest.framing.eos,
    }

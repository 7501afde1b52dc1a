"""The `outputs` section: which token files a release holds."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Section, Text, named

Ordering = Literal[
    "randomized",
    "sentence-length-curriculum",
    "fragment-curriculum",
    "word-length-curriculum",
    "unigram-curriculum",
    "reverse-unigram-curriculum",
]
Folder = Annotated[str, named(r"[A-Za-z0-9][\w-]*(/[A-Za-z0-9][\w-]*)*", "use a relative path of letters and digits")]

LARGEST_ID = {"uint16": 2**16 - 1, "int32": 2**31 - 1, "uint32": 2**32 - 1}
# Each format's dtypes, narrowest first: the default is the first that holds the largest id.
DTYPES = {
    "megatron": ("uint16", "int32"),
    "parquet": ("uint32", "uint16", "int32"),
    "flat": ("uint16", "int32"),
    "llmc": ("uint16", "uint32"),
    "nanotron": ("uint16", "uint32"),
}
_FOLDERS = {"megatron": "", "parquet": "data", "flat": "flat", "llmc": "llmc", "nanotron": "nanotron"}
_OWN_KEYS = {
    "megatron": {"shards"},
    "parquet": {"rows_per_shard", "pack", "shuffle"},
    "flat": {"gzip", "shuffle"},
    "llmc": {"tokens_per_shard", "shuffle"},
    "nanotron": {"shards", "tokenizer_name"},
}


class Pack(Section):
    length: Annotated[Count, Field(le=2**24)]
    order: Ordering = "randomized"
    max_rows: Count | None = None


class Output(Section):
    format: Literal["megatron", "parquet", "flat", "llmc", "nanotron"]
    path: Folder | None = None
    dtype: Literal["uint16", "int32", "uint32"] | None = None
    shards: Annotated[Count, Field(le=32766)] = 1
    shuffle: bool | None = None
    rows_per_shard: Count = 250_000
    pack: Pack | None = None
    gzip: bool = False
    tokens_per_shard: Annotated[Count, Field(lt=2**31)] = 100_000_000
    tokenizer_name: Text | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = set(self.model_dump(exclude_defaults=True)) - {"format", "path", "dtype"}
        if stray := sorted(given - _OWN_KEYS[self.format]):
            raise ValueError(f"{stray[0]} does not apply to format {self.format}; remove it")
        if self.dtype and self.dtype not in DTYPES[self.format]:
            raise ValueError(f"{self.format} has no dtype {self.dtype}; use {' or '.join(DTYPES[self.format])}")
        return self

    @property
    def folder(self) -> str:
        return self.path or _FOLDERS[self.format]

    @property
    def shuffled(self) -> bool:
        # A flat file is sampled at random offsets, where neighbouring lines are useful context.
        return self.format != "flat" if self.shuffle is None else self.shuffle

    @property
    def needs_eos(self) -> bool:
        return self.format != "parquet" or self.pack is not None

    @property
    def largest_id(self) -> int:
        return max(LARGEST_ID[dtype] for dtype in ([self.dtype] if self.dtype else DTYPES[self.format]))

    def dtype_for(self, largest_id: int) -> str:
        return self.dtype or next(dtype for dtype in DTYPES[self.format] if largest_id <= LARGEST_ID[dtype])

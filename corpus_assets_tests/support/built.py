"""Reads a release with none of the product's readers."""

import json
import struct
from functools import cached_property

import numpy as np
import pyarrow.parquet as pq
from tokenizers import Tokenizer


def read_prefix(index):
    raw = index.read_bytes()
    _, _, code, count, _ = struct.unpack_from("<9sQBQQ", raw)
    tokens = np.fromfile(index.with_suffix(".bin"), {8: "<u2", 4: "<i4"}[code])
    rows = np.split(tokens, np.cumsum(np.frombuffer(raw, "<i4", count, 34))[:-1])
    return dict(zip(np.load(index.with_suffix(".ids.npy")).tolist(), (row.tolist() for row in rows), strict=True))


class Built:
    def __init__(self, folder, reports=None, messages=()):
        self.folder, self._reports, self.messages = folder, reports, list(messages)
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.sums = (folder / "SHA256SUMS").read_text()

    @property
    def reports(self):
        assert self._reports, "only assets report; use `project.materialize` in the place of `project.build`"
        return self._reports

    def table(self, name):
        return pq.read_table(self.folder / f"provenance/{name}.parquet").to_pylist()

    @cached_property
    def kept(self):
        return self.table("document-splits")

    @cached_property
    def removed(self):
        return self.table("removed")

    def reasons(self, file=None):
        return {row["row"]: row["reason"] for row in self.removed if file in (None, row["file"])}

    @cached_property
    def tokenizer(self):
        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer/tokenizer.json"))
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def ids(self):
        """Of the Megatron output, by uid."""
        indexes = [index for split in ("train", "validation", "test") for index in self.folder.glob(f"{split}/*.idx")]
        return {uid: ids for index in indexes for uid, ids in read_prefix(index).items()}

    def texts(self):
        """The kept documents in input order, decoded."""
        return [self.tokenizer.decode(self.ids[row["uid"]][:-1], skip_special_tokens=False) for row in self.kept]

    def parquet_rows(self, split="train", folder="data"):
        files = sorted(self.folder.glob(f"{folder}/{split}-*.parquet"))
        return [row for file in files for row in pq.read_table(file)["input_ids"].to_pylist()]

    def files(self, *prefixes):
        return {line[66:]: line[:64] for line in self.sums.splitlines() if line[66:].startswith(prefixes)}

    def processed(self, step):
        return sum(values["pieces processed"] for values in self.reports[step].by_partition.values())

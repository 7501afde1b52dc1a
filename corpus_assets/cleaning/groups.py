"""Each document's group, as a name and a 63-bit key. The key 0 means that it has none."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import digests, scramble
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sources import Source
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.store import Draft, Entry

_URL = r"^(?P<scheme>(?:[a-z][a-z0-9+.-]*:)?//)?(?:[^/?#@]*@)?(?:www\.)?(?P<host>\[[^\]/]*\]|[^/?#:\s]*)"
_NAME_CHARS = 300
_NAMES_FILE = "groups.arrow"
_NAMES = pa.schema([("key", pa.int64()), ("name", pa.large_string())])


class Label(NamedTuple):
    """A field that is compared with its whitespace collapsed."""

    values: Ragged
    characters: np.ndarray
    digests: np.ndarray

    @classmethod
    def of(cls, raw: Ragged) -> "Label":
        values, characters = squeeze(raw)
        return cls(values, characters, digests(values))


def _hosts(urls: pa.Array) -> pa.Array:
    """Lower case, without port or `www.`. Placeholders such as "N/A" have neither scheme nor dot, and no host."""
    parts = pc.extract_regex(pc.utf8_lower(urls), _URL)
    host = pc.ascii_rtrim(parts.field("host"), ".")
    real = pc.or_(pc.not_equal(parts.field("scheme"), ""), pc.match_substring(host, "."))
    return pc.if_else(real, host, pa.scalar("", host.type))


def group_keys(label: Label, source: Source) -> tuple[np.ndarray, pa.Table]:
    """Each document's key, and a table of the distinct keys with their names."""
    if source.group and source.group.host:
        label = Label.of(Ragged.from_strings(_hosts(label.values.strings())))
    names, _, found = label
    keys = (scramble(found[:, 0], stable_number(source.name)) >> np.uint64(1)).astype(np.int64)
    keys[names.lengths == 0] = 0
    first = np.unique(keys, return_index=True)[1]
    first = first[keys[first] != 0]
    if source.group and source.group.digest:
        shown = Ragged(np.frombuffer(found[first].tobytes().hex().encode(), np.uint8), np.arange(len(first) + 1) * 32)
    else:
        shown = names.take(first)
    return keys, pa.table({"key": keys[first], "name": pc.utf8_slice_codeunits(shown.strings(), 0, _NAME_CHARS)})


def group_name_writer(draft: Draft) -> pa.ipc.RecordBatchFileWriter:
    """Takes tables of keys and names."""
    return pa.ipc.new_file(str(draft.path / _NAMES_FILE), _NAMES)


def group_names(text: Entry, keys: np.ndarray) -> pa.Array:
    with pa.OSFile(str(text.path / _NAMES_FILE)) as file:
        known = pa.ipc.open_file(file).read_all()
    return known["name"].take(pc.index_in(keys, known["key"].combine_chunks())).combine_chunks().cast(pa.string())

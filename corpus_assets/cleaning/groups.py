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

_URL = r"^(?P<scheme>(?:[a-z][a-z0-9+.-]*:)?//)?(?:[^/?#@]*@)?(?:www\.)?(?P<host>\[[^\]/]*\]|[^/?#:\s]*)"
_NAME_CHARS = 300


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

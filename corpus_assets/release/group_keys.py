"""Hashes group names to 63-bit keys. Releases store these keys, so these functions are part of the format."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import digests, scramble
from corpus_assets.kernels.lexer import squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.fingerprint import stable_number

_URL = r"^(?P<scheme>(?:[a-z][a-z0-9+.-]*:)?//)?(?:[^/?#@]*@)?(?:www\.)?(?P<host>\[[^\]/]*\]|[^/?#:\s]*)"
NAME_CHARS = 300  # a longer name is stored cut short
SHARED_SEED = 0x6A09E667F3BCC908


class Label(NamedTuple):
    """A field's values with their whitespace collapsed, and the character count and digest of each."""

    values: Ragged
    characters: np.ndarray
    digests: np.ndarray

    @classmethod
    def of(cls, raw: Ragged) -> "Label":
        values, characters = squeeze(raw)
        return cls(values, characters, digests(values))


def url_hosts(urls: pa.Array) -> pa.Array:
    """Return each URL's host in lower case, without port or `www.`. A placeholder such as "N/A" gives ""."""
    parts = pc.extract_regex(pc.utf8_lower(urls), _URL)
    host = pc.ascii_rtrim(parts.field("host"), ".")
    real = pc.or_(pc.not_equal(parts.field("scheme"), ""), pc.match_substring(host, "."))
    return pc.if_else(real, host, pa.scalar("", host.type))


def seeded_keys(values: np.ndarray, seed: int | np.ndarray) -> np.ndarray:
    """Hash values with a seed to non-negative 63-bit keys."""
    return (scramble(values, seed) >> np.uint64(1)).astype(np.int64)


def scoped_keys(shared: np.ndarray, scope: str | None) -> np.ndarray:
    """Turn shared group keys into those of a source with this `Source.group_scope`."""
    return shared if scope is None else np.where(shared == 0, 0, seeded_keys(shared, stable_number(scope)))


def digests_named(names: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Digest each group name in three ways: as a field's value, as a URL or host, and as a hexadecimal digest."""
    label = Label.of(Ragged.from_strings(names.cast(pa.large_string())))
    spelled, hexadecimal = label.values.strings(), label.digests.copy()
    rows = pc.match_substring_regex(spelled, "^[0-9a-f]{32}$").to_numpy(zero_copy_only=False)
    hexadecimal[rows] = np.frombuffer(
        bytes.fromhex(label.values.take(np.flatnonzero(rows)).values.tobytes().decode()), "<u8"
    ).reshape(-1, 2)
    return label.digests, digests(Ragged.from_strings(url_hosts(spelled))), hexadecimal


def keys_named(names: pa.Array) -> np.ndarray:
    """Return, for each group name, the three shared keys that it may stand for."""
    return np.stack([seeded_keys(found[:, 0], SHARED_SEED) for found in digests_named(names)], axis=1)

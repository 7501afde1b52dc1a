"""Reads the lists of `url_blocklist`, and holds each as sorted hashes: 8 bytes for an entry."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.lines import row_hashes
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.text_masks import edit_each, not_ascii

_BLOCK_BYTES = 8_000_000
_SHAPES = {"domains": r"^[\w-]+(\.[\w-]+)*$", "words": r"^[\pL\pM\pN]+$"}
_REMEDIES = {"domains": "a domain, such as example.org, without a path", "words": "one word, of letters and digits"}
# What published lists put around a domain: a hosts file's address, a scheme, a wildcard, or Adblock's marks.
_AROUND_DOMAIN = r"^(?:[0-9a-f]*[.:][\w.:%]*\s+|https?://|\*?\.|\|\|)|[./^]$"


def hashes_of(strings: pa.Array) -> np.ndarray:
    return row_hashes(Ragged.from_strings(strings.cast(pa.large_string())))


def is_listed(strings: pa.Array, listed: np.ndarray) -> np.ndarray:
    """Tell which strings have their hash in the sorted array `listed`."""
    hashes = hashes_of(strings)
    return listed[np.searchsorted(listed, hashes) % len(listed)] == hashes if len(listed) else hashes != hashes


def ascii_domains(domains: pa.Array) -> pa.Array:
    """Convert international domain names to their `xn--` form, where they have one."""

    def encoded(domain: str) -> str:
        with suppress(UnicodeError):
            return domain.encode("idna").decode()
        return domain

    return edit_each(domains, not_ascii(domains), encoded)


def listed_hashes(kind: str, entries: pa.Array, place: str) -> np.ndarray:
    """Return the sorted hashes of a blocklist of `kind` "domains" or "words", skipping comments and blanks."""
    entries = pc.utf8_lower(entries)
    odd = pc.invert(pc.match_substring_regex(entries, r"^[a-z0-9]+$" if kind == "words" else r"^\w[\w.-]*\w$"))
    others = pc.utf8_trim_whitespace(pc.replace_substring_regex(entries.filter(odd), r"^\x{feff}?[#!].*|\s#.*", ""))
    others = pc.utf8_ltrim(others, "\ufeff")
    others = others.filter(pc.not_equal(others, ""))
    if kind == "domains":
        others = ascii_domains(pc.replace_substring_regex(others, _AROUND_DOMAIN, ""))
    if len(wrong := others.filter(pc.invert(pc.match_substring_regex(others, _SHAPES[kind])))):
        raise CorpusError(f"{place}: {wrong[0].as_py()[:80]!r} can match nothing; each entry must be {_REMEDIES[kind]}")
    return np.sort(np.concatenate([hashes_of(entries.filter(pc.invert(odd))), hashes_of(others)]))


@lru_cache(maxsize=8)
def hashes_in_file(kind: str, file: Path, checksum: str) -> np.ndarray:
    """Return the sorted hashes of a blocklist file, which may be compressed. It is read once for each `checksum`."""
    try:
        parts = [listed_hashes(kind, lines, str(file)) for lines in _lines(file)]
    except (OSError, pa.ArrowInvalid) as error:
        raise CorpusError(f"{file}: this list cannot be read ({error}); save it as UTF-8, an entry a line") from None
    return np.sort(np.concatenate(parts))


def _lines(file: Path) -> Iterator[pa.Array]:
    rest, ended = b"", False
    with pa.input_stream(str(file)) as stream:
        while not ended:
            block = stream.read(_BLOCK_BYTES).replace(b"\r", b"\n")
            ended = not block
            whole, _, rest = (rest + (block or b"\n")).rpartition(b"\n")
            lines = pc.split_pattern(pa.array([whole], pa.large_binary()).cast(pa.large_string()), "\n").flatten()
            yield lines.filter(pc.not_equal(lines, ""))

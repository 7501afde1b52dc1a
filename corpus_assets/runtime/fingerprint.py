"""Names for results, made from everything that affects them."""

import hashlib
import json
from typing import Any

# Raise this when a change alters the store's own files. A stage's result has a version of its own, on its entry.
CACHE_VERSION = 5


def _plain(value: Any) -> Any:
    """Sections of the recipe are the only objects that are fingerprinted."""
    return value.model_dump(mode="json")


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def stable_number(*parts: Any) -> int:
    """A 64-bit number that depends on `parts` alone, for seeds and placement."""
    return int(fingerprint(*parts)[:16], 16)

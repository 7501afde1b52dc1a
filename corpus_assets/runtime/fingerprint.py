"""A fingerprint names a result by hashing everything that affects it."""

import hashlib
import json
from typing import Any

# Raise this when a change alters the store's own files. A stage's result has a version of its own, on its entry.
CACHE_VERSION = 5


def _plain(value: Any) -> Any:
    """Convert a section of the recipe for `json.dumps`. No other kind of object is fingerprinted."""
    return value.model_dump(mode="json")


def fingerprint(*parts: Any) -> str:
    """Hash JSON values and recipe sections to 32 hex digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def stable_number(*parts: Any) -> int:
    """Hash `parts` to a 64-bit number that is the same on every machine, for seeds and placement."""
    return int(fingerprint(*parts)[:16], 16)

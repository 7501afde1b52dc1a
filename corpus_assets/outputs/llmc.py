"""The header of llm.c's shards."""

import numpy as np

HEADER_BYTES = 1024
_MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}


def header(dtype: str, tokens: int) -> bytes:
    values = np.zeros(HEADER_BYTES // 4, "<i4")
    values[:3] = (*_MAGIC_AND_VERSION[dtype], tokens)
    return values.tobytes()

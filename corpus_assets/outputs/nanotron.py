"""The sidecars of a .ds file, which datatrove and nanotron read."""

import numpy as np


def index_bytes(offsets: np.ndarray) -> bytes:
    return offsets[1:].astype("<u8").tobytes()


def metadata_bytes(tokenizer: str, dtype: str, tokens: int) -> bytes:
    power = min((len(str(tokens)) - 1) // 3, 4)
    short = f"{tokens / 1000**power:.2f} {['', 'k', 'M', 'G', 'T'][power]}T"
    return f"{tokenizer}|{np.dtype(dtype).itemsize}\n{tokens}\n{short}".encode()

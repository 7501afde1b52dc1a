"""A loss mask has a byte for each token: 1 if a model is trained to predict it, and 0 if not.

On their way into the files, masks travel inside their tokens, so that no sort or packer needs to know of them. Such a
stream is of the signed type `MASKED`, and holds `~id` for a token without loss. Any other stream is unsigned.
"""

import numpy as np

from corpus_assets.kernels.hashes import scramble

MASKED = np.dtype(np.int32)
_SEED = 0x6C6F7373


def clear_loss(stream: np.ndarray, places: np.ndarray) -> None:
    """Take the loss off the tokens at these places of a `MASKED` stream."""
    stream[places] = ~stream[places]


def padding_in(stream: np.ndarray, id: int) -> int:
    """Return the value that pads this stream with the token `id`. Padding has no loss."""
    return ~id if stream.dtype == MASKED else id


def ids_of(stream: np.ndarray) -> np.ndarray:
    """Return the token ids of a stream of either type."""
    return (stream ^ (stream >> 31)).view(np.uint32) if stream.dtype == MASKED else stream


def mask_of(stream: np.ndarray) -> np.ndarray:
    """Return the loss mask of a `MASKED` stream."""
    return (stream >= 0).view(np.uint8)


def checksum_terms(positions: np.ndarray) -> np.ndarray:
    """Return what each token without loss adds to its mask's checksum, given its position in its document.

    The checksum is their sum modulo 2**32, so a mask can be checked in parts. Releases store it: it must never change.
    """
    return scramble(positions, _SEED).astype(np.uint32)

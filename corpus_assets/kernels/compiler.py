"""How every kernel is compiled."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

Index = int | np.int64  # one type to Numba; a kernel casts to it where unsigned arithmetic would give a float

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled on first use and cached on disk. The cache follows the kernel's own file, not its callees' files."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba can write neither beside the package nor under the home folder
        _warn_of_no_cache()
        return numba.njit(**_OPTIONS)(function)


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "no folder can hold the compiled kernels, so each process compiles them anew; "
        "set NUMBA_CACHE_DIR to a writable folder",
        stacklevel=1,
    )

"""Every kernel is compiled by Numba through the decorator here."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

Index = int | np.int64  # one type to Numba; a kernel casts to it where unsigned arithmetic would give a float

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function with Numba on first use, and cache the machine code on disk.

    The cache is invalidated by a change to the kernel's own file, but not to the files of its callees.
    """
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

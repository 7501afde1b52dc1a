"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled on first use and cached on disk. The cache follows the kernel's own file, not its callees' files."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)

"""The numba options, set once: every kernel releases the GIL and caches its compilation."""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile a function. numba keys its cache by the CPU, so no other CPU runs this code."""
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)

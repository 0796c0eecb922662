"""The numba options, set once: every kernel releases the GIL and caches its compilation."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from cytolake\.kernels(?:\.(\w+)| import ([\w, ]+))", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function. numba keys its cache by the CPU, so no other CPU runs this code."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # With no writable folder, each process compiles for itself.
        compiled.enable_caching()
        # numba watches only the kernel's own file, and would miss a change to what it inlines.
        compiled._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
    return compiled


def step(function: Function) -> Function:
    """Part of a kernel, which allocates nothing and which only kernels call.

    It needs neither a wrapper for Python nor reference counts, and so compiles much sooner.
    """
    return register_jitable(_nrt=False, **_OPTIONS)(function)


@cache
def _stamp(path: Path) -> str:
    """A digest of a file and of the kernel modules that it imports, directly or not."""
    source = path.read_text(encoding="utf-8")
    names = " ".join(map("".join, _IMPORT.findall(source))).replace(",", " ").split()
    imported = [_stamp(Path(__file__).with_name(f"{name}.py")) for name in names]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()

"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

from tokbench.progress import log

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Numba makes sums of unsigned numbers uint64, and a mixture of that with int64 a float. This avoids both.
signed = cast(Callable[[Any], int], np.int64)
# An index of this type can't count from the end, so Numba doesn't test for that. For the hottest loops.
unsigned = np.uint64

# Kernels work in arrays that NumPy made, so they need not count references. See docs/bpe-engine.md.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LARGE_PAGE = 2 << 20


def allocate_large_pages(size: int) -> Array:
    """Bytes that start at a multiple of 2 MB. Linux maps them in few pages, so random reads are quicker."""
    memory = np.zeros(size + 2 * _LARGE_PAGE, np.uint8)
    start = -memory.ctypes.data % _LARGE_PAGE
    return memory[start : start + size]


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It releases the GIL, and is kept on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder can be written, not even the user's cache: compile each time.
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into its callers."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


class _KernelCache(FunctionCache):
    """Numba's own cache misses a change in another file, and fails on a full disk or a damaged file."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return (*super()._index_key(signature, codegen), _hash_source(), vars(numba.config)["BOUNDSCHECK"])

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The base method first imports all that Numba can compile, SciPy too, which loading doesn't need.
            compiled = self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            compiled = None
            with suppress(OSError):
                self.flush()
        # Two processes that compile at once can file one's code under the other's signature.
        if compiled is not None and compiled.signature.args == tuple(signature):
            return compiled
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # The kernel works whether or not it can be kept.
            super().save_overload(signature, compiled)


@cache
def _hash_source() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _announce_compiling() -> None:
    log.info("Compiling kernels for this machine. That takes some seconds, and is kept for later runs.")

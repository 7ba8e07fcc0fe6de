"""How every numba kernel is compiled and cached."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath but the promise of no NaN or infinity, so that kernels can test for them.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OWN_IMPORT = re.compile(r"^from (tickwise\S*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile ``function`` to vectorised code that releases the GIL."""
    return _compile(function, fastmath=_FAST_MATH)


def exact_kernel(function: Function) -> Function:
    """Compile ``function`` with IEEE arithmetic, so that batch sizes cannot change its rounding."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Compile a scalar helper into its callers' loops, which a real call would not vectorise."""
    return _compile(function, fastmath=_FAST_MATH, forceinline=True)


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(function.__module__, users_folder)
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # No folder is writable: compile on every start.
    finally:
        numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def _cache_folder(module: str, root: str) -> str:
    # numba would keep running a stale kernel after a callee in another file has changed.
    return os.path.join(root or platformdirs.user_cache_dir("tickwise"), _fingerprint(module))


@cache
def _fingerprint(module: str) -> str:
    source = inspect.getsource(sys.modules[module])
    imported = "".join(_fingerprint(name) for name in _OWN_IMPORT.findall(source))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]

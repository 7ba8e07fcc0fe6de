"""How every numba kernel is compiled and cached."""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.ccallback import CFunc

from tickwise_streamer.sealing import SealingCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath but the promise of no NaN or infinity, so that kernels can test for them.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OPTIONS = {"error_model": "numpy"}
_OWN_IMPORT = re.compile(r"^from (tickwise\S*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile ``function`` to vectorised code that releases the GIL."""
    return _compile(function, fastmath=_FAST_MATH)


def exact_kernel(function: Function) -> Function:
    """Compile ``function`` with IEEE arithmetic, so that batch sizes cannot change its rounding."""
    return _compile(function, fastmath=False)


def inner_kernel(function: Function) -> Function:
    """A ``kernel`` that neither makes nor returns arrays, and so need not count references."""
    return _compile(function, fastmath=_FAST_MATH, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a scalar helper into its callers' loops, which a real call would not vectorise."""
    return _compile(function, fastmath=_FAST_MATH, forceinline=True)


def spliced(function: Function) -> Function:
    """Paste a part of one kernel into it. Compiled apart, all that it calls is optimised twice."""
    return _compile(function, inline="always")


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile ``function`` for kernels to call by its ``address``."""
    compiled = CFunc(function, (signature.args, signature.return_type), {}, dict(_OPTIONS))
    if function.__module__.startswith("tickwise"):
        _enable_caching(compiled, function.__module__)
    compiled.compile()
    return compiled


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(
        function,
        nogil=True,
        no_cfunc_wrapper=True,
        pipeline_class=SealingCompiler,
        **_OPTIONS,
        **options,
    )
    _enable_caching(compiled, function.__module__)
    return cast(Function, compiled)


def _enable_caching(compiled: Any, module: str) -> None:
    # numba would keep running a stale kernel after a callee in another file has changed.
    users_folder = numba.config.CACHE_DIR
    root = users_folder or platformdirs.user_cache_dir("tickwise")
    numba.config.CACHE_DIR = os.path.join(root, _fingerprint(module))
    with suppress(RuntimeError):  # No folder is writable: compile on every start.
        compiled.enable_caching()
    numba.config.CACHE_DIR = users_folder


@cache
def _fingerprint(module: str) -> str:
    source = inspect.getsource(sys.modules[module])
    imported = "".join(_fingerprint(name) for name in _OWN_IMPORT.findall(source))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]

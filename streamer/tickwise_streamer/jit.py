"""How every numba kernel is compiled and cached."""

import hashlib
import logging
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getsource, ismodule
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.ccallback import CFunc

from tickwise_streamer.sealing import SealingCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath but the promise of no NaN or infinity, so that kernels can test for them.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}
_OPTIONS = {"error_model": "numpy"}
_CONFIGURING = threading.Lock()  # numba's settings are global, and threads compile objectives.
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


@cache
def _announce() -> None:
    text = "Compiling the kernels, which takes up to a minute. Later starts find them cached."
    logging.getLogger("tickwise").warning(text)


class _Compiler(SealingCompiler):
    def compile_extra(self, function: Any) -> Any:
        _announce()
        return super().compile_extra(function)


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(
        function,
        nogil=True,
        no_cfunc_wrapper=True,
        pipeline_class=_Compiler,
        **_OPTIONS,
        **options,
    )
    _enable_caching(compiled, function.__module__)
    return cast(Function, compiled)


def _enable_caching(compiled: Any, module: str) -> None:
    # numba would keep running a stale kernel after a callee in another file has changed. So the
    # folder is named after the sources, and numba may fall back on no other.
    with _CONFIGURING:
        config = numba.config
        users = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
        root = config.CACHE_DIR or platformdirs.user_cache_dir("tickwise")
        config.CACHE_DIR = os.path.join(root, _fingerprint(module))
        config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
        with suppress(RuntimeError):  # It cannot be written: compile on every start.
            compiled.enable_caching()
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = users


@cache
def _fingerprint(module: str) -> str:
    """Of its source, and that of all that it imports from Tickwise."""
    source = getsource(sys.modules[module])
    names = _OWN_IMPORT.findall(source)
    names += [each.__name__ for each in vars(sys.modules[module]).values() if ismodule(each)]
    imported = [
        _fingerprint(name)
        for name in names
        if name.startswith("tickwise") and not hasattr(sys.modules[name], "__path__")
    ]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:16]

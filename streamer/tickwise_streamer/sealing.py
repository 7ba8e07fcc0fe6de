"""Makes a kernel call its own copies of other kernels.

numba links a copy of each callee into its caller, optimises it again, and leaves it a weak symbol.
Which copy runs then depends on what the process compiled or loaded first, and with fast math the
copies round differently: the first start would not give the results of the later ones.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# numba compiles helpers such as ``x**2`` once, with fast math or without as their first caller was.
_HELPERS: dict[bool, dict[Any, Any]] = {True: {}, False: {}}


class SealingCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.targetctx.cached_internal_func = _HELPERS[bool(self.state.flags.fastmath)]
        self.state.library = _SealedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _SealedLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        functions = self._final_module.functions
        self._copies = [each.name for each in functions if each.linkage == Linkage.linkonce_odr]
        self._link_copies(self._final_module, Linkage.internal)

    def _get_module_for_linking(self) -> Any:
        # Weak again for this kernel's callers, so that each of them keeps only one copy.
        return self._link_copies(super()._get_module_for_linking(), Linkage.linkonce_odr)

    def _link_copies(self, module: Any, linkage: Any) -> Any:
        for name in self._copies:
            module.get_function(name).linkage = linkage
        return module
